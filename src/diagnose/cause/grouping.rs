//! From causes to findings: drawing each trail, and telling the same cause once.

use std::cmp::Reverse;

use super::{Cause, Hop};
use crate::diagnose::Scope;
use crate::finding::{Finding, FindingId};
use crate::manifest::{ObjectKey, Origin};

/// Causes that read the same are one finding. The certain come first, then those that explain the most.
pub(in crate::diagnose) fn findings(
    causes: impl IntoIterator<Item = Cause>,
    scope: &Scope,
) -> Vec<Finding> {
    let mut causes: Vec<Cause> = causes.into_iter().collect();
    causes.retain(|cause| !cause.is_in_reserve);
    causes.sort_by_key(|cause| {
        let depth = Reverse(cause.trail.len());
        (cause.finding.severity, cause.is_indirect(), depth)
    });

    let mut groups: Vec<Group> = Vec::new();
    for cause in causes {
        match groups.iter_mut().find(|group| group.reads_like(&cause)) {
            Some(group) => group.add(cause, scope),
            None => groups.push(Group {
                covered: trail_keys(&cause),
                finding: into_finding(cause, scope),
            }),
        }
    }

    let mut findings: Vec<Finding> = groups.into_iter().map(|group| group.finding).collect();
    findings.sort_by_key(|finding| {
        let reach = Reverse(finding.also.len() + finding.consequences.len());
        (
            finding.severity,
            finding.id == FindingId::CauseUnknown,
            reach,
        )
    });
    findings
}

struct Group {
    finding: Finding,
    /// The objects that the finding speaks for.
    covered: Vec<ObjectKey>,
}

impl Group {
    fn reads_like(&self, cause: &Cause) -> bool {
        self.finding.id == cause.finding.id && self.finding.cause == cause.finding.cause
    }

    fn add(&mut self, cause: Cause, scope: &Scope) {
        let trail = trail_keys(&cause);
        let is_only_held_up =
            cause.is_indirect() && trail.iter().any(|key| self.covered.contains(key));
        let finding = into_finding(cause, scope);

        let subject = finding.subject.as_ref();
        let is_new = subject.is_some_and(|subject| !self.covered.contains(subject));
        if is_new && !is_only_held_up {
            self.finding.also.extend(finding.subject);
        }
        let newly_covered = trail.into_iter().filter(|key| key.kind != "Pod" || is_new);
        self.covered.extend(newly_covered);

        for consequence in finding.consequences {
            if !self.finding.consequences.contains(&consequence) {
                self.finding.consequences.push(consequence);
            }
        }
    }
}

fn trail_keys(cause: &Cause) -> Vec<ObjectKey> {
    cause.trail.iter().map(|hop| hop.key.clone()).collect()
}

/// Its subject is the deepest object on the trail that the user wrote.
fn into_finding(mut cause: Cause, scope: &Scope) -> Finding {
    cause.settle_consequence();
    let keys = trail_keys(&cause);
    let written = keys.iter().rfind(|key| scope.contains_key(key));
    let subject = written.or(keys.first()).cloned();
    let origin = written.and_then(|key| scope.get(key)?.clone());

    let mut evidence = Vec::new();
    let mut above: Option<&Hop> = None;
    for (depth, hop) in cause.trail.iter().enumerate() {
        let own_origin = if written == Some(&hop.key) {
            origin.as_ref()
        } else {
            None
        };
        evidence.extend(indented(depth, &describe(hop, above, own_origin)));
        above = Some(hop);
    }
    for fact in &cause.facts {
        evidence.extend(indented(cause.trail.len(), fact));
    }
    evidence.append(&mut cause.finding.evidence);

    Finding {
        subject,
        origin,
        evidence,
        trail: cause.trail.into_iter().map(|hop| hop.key).collect(),
        ..cause.finding
    }
}

/// `served by Deployment/operator (stack.yaml:8)`. The namespace is told where it changes.
fn describe(hop: &Hop, above: Option<&Hop>, origin: Option<&Origin>) -> String {
    let namespace_above = above.and_then(|above| above.key.namespace.as_ref());
    let mut words = if hop.key.namespace.as_ref() == namespace_above {
        hop.key.to_string()
    } else {
        hop.key.located()
    };
    if above.is_some() && !hop.link.is_empty() {
        words = format!("{} {words}", hop.link);
    }

    let mut asides = Vec::from_iter(origin.map(Origin::to_string));
    if !hop.note.is_empty() {
        asides.push(hop.note.clone());
    }
    if !asides.is_empty() {
        words += &format!(" ({})", asides.join(", "));
    }
    words
}

fn indented(depth: usize, words: &str) -> Vec<String> {
    let Some(levels_above) = depth.checked_sub(1) else {
        return words.lines().map(str::to_owned).collect();
    };
    let margin = "  ".repeat(levels_above);
    let marks = std::iter::once('└').chain(std::iter::repeat(' '));
    let lines = marks.zip(words.lines());
    lines
        .map(|(mark, line)| format!("{margin}{mark} {line}"))
        .collect()
}
