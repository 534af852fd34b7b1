//! One finding for each cause, with the clusters that share it.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::finding::{Finding, FindingId};

/// What differs from one cluster to the next while the cause stays the same.
const INCIDENTAL: [&str; 7] = [
    // The random end of a pod's name.
    r"(?:-[bcdfghjklmnpqrstvwxz2456789]{6,10})?-[bcdfghjklmnpqrstvwxz2456789]{5}\b",
    r"\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?",
    r"\b(?:for|after|in) (?:\d+(?:\.\d+)?[hms])+\b",
    r"\b\d+ (?:of \d+|nodes?|pods?|times|has|have)\b",
    r"\b[Rr]evision \d+",
    r"\bNode/\S+",
    r"\b[Nn]ode \S*[-\d]\S*",
];

static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&INCIDENTAL.join("|")).ok());

#[derive(Default)]
pub(crate) struct Causes {
    findings: Vec<Finding>,
    places: HashMap<(FindingId, String), usize>,
}

impl Causes {
    pub fn add(&mut self, cluster: &str, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            let likeness = (finding.id, essence(&finding.cause, cluster));
            let place = *self.places.entry(likeness).or_insert(self.findings.len());
            match self.findings.get_mut(place) {
                Some(known) if known.clusters.iter().any(|name| name == cluster) => {}
                Some(known) => known.clusters.push(cluster.to_owned()),
                None => self.findings.push(Finding {
                    clusters: vec![cluster.to_owned()],
                    ..finding
                }),
            }
        }
    }

    /// The cause that most clusters share comes first, and notes come last.
    pub fn into_findings(mut self) -> Vec<Finding> {
        for finding in &mut self.findings {
            // The first is the one that the evidence is from.
            if let Some(others) = finding.clusters.get_mut(1..) {
                others.sort();
            }
        }
        self.findings.sort_by_key(|finding| {
            let is_note = finding.severity == crate::finding::Severity::Note;
            (is_note, std::cmp::Reverse(finding.clusters.len()))
        });
        self.findings
    }
}

fn essence(cause: &str, cluster: &str) -> String {
    let general = match &*PATTERN {
        Some(pattern) => pattern.replace_all(cause, "#"),
        None => cause.into(),
    };
    without_name(&general, cluster)
}

/// The name counts only as a whole: the cluster `a` is in no word.
fn without_name(text: &str, name: &str) -> String {
    let mut result = String::new();
    let mut end = 0;
    for (start, _) in text.match_indices(name) {
        let before = text.get(..start).and_then(|it| it.chars().next_back());
        let after = text
            .get(start + name.len()..)
            .and_then(|it| it.chars().next());
        if !before.into_iter().chain(after).any(char::is_alphanumeric) {
            result.extend([text.get(end..start).unwrap_or_default(), "#"]);
            end = start + name.len();
        }
    }
    result + text.get(end..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_one(first: &str, second: &str) -> bool {
        let mut causes = Causes::default();
        for (cluster, cause) in [("edge-1", first), ("edge-12", second)] {
            causes.add(cluster, [Finding::certain(FindingId::CauseUnknown, cause)]);
        }
        causes.into_findings().len() == 1
    }

    #[test]
    fn names_and_counts_of_a_cluster_do_not_part_a_cause() {
        for (first, second) in [
            (
                "Pod/web-7d4b9c8f5-x2lqz exits.",
                "Pod/web-65f8d7b4c9-ph6wn exits.",
            ),
            (
                "db.edge-1.example.org is unknown.",
                "db.edge-12.example.org is unknown.",
            ),
            ("10.0.0.1:5432 refuses.", "10.9.8.7:5432 refuses."),
            (
                "1 of 3 are ready after 2m10s.",
                "0 of 2 are ready after 9.5s.",
            ),
            ("The node ip-10-1 is full.", "The node worker7 is full."),
            ("It is back at revision 3.", "It is back at revision 12."),
        ] {
            assert!(are_one(first, second), "{first}");
        }
    }

    #[test]
    fn what_needs_another_fix_is_another_cause() {
        for (first, second) in [
            ("app:1.2 does not exist.", "app:1.3 does not exist."),
            ("It exits with code 1.", "It exits with code 137."),
            (
                "Every node has the taint gpu.",
                "Every node has the taint spot.",
            ),
            ("Secret/db-admin is missing.", "Secret/db-reads is missing."),
        ] {
            assert!(!are_one(first, second), "{first}");
        }
    }
}
