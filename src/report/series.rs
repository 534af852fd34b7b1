//! Many findings that differ only in one name, drawn as one.

use crate::finding::{Finding, Series};

/// Two causes still fit on a screen in full.
const FEWEST: usize = 3;
const MOST_LISTED: usize = 20;

pub(super) fn are_alike(one: &Finding, other: &Finding) -> bool {
    one.series
        .as_ref()
        .zip(other.series.as_ref())
        .is_some_and(|(one, other)| one.sentence == other.sentence)
}

/// Each long series becomes one finding, in the place of its first member.
pub(super) fn folded<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Finding> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        match groups
            .iter_mut()
            .find(|group| group.first().is_some_and(|first| are_alike(first, finding)))
        {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups.into_iter().flat_map(drawn).collect()
}

fn drawn(group: Vec<&Finding>) -> Vec<Finding> {
    if group.len() >= FEWEST
        && let Some(first) = group.first()
        && let Some(series) = &first.series
    {
        return vec![fold(first, series, &group)];
    }
    group.into_iter().cloned().collect()
}

/// The name that sets a member apart, and who uses it.
fn line_of(member: &Finding) -> String {
    let users = crate::text::list(member.subject.iter().chain(&member.also), 1);
    let name = member.series.as_ref().map_or("", |series| &series.name);
    if users.is_empty() {
        name.to_owned()
    } else {
        format!("{name} ({users})")
    }
}

fn fold(first: &Finding, series: &Series, members: &[&Finding]) -> Finding {
    let mut folded = Finding::new(
        first.id,
        first.severity,
        format!("{} {}", members.len(), series.sentence),
    );
    folded.is_confirmed = first.is_confirmed;

    let listed = members.iter().take(MOST_LISTED);
    folded.evidence.extend(listed.map(|member| line_of(member)));
    folded.evidence.extend(
        (members.len() > MOST_LISTED).then(|| format!("and {} more", members.len() - MOST_LISTED)),
    );
    folded
        .evidence
        .push(format!("For the first: {}", series.answer));
    for consequence in members.iter().flat_map(|member| &member.consequences) {
        if !folded.consequences.contains(consequence) {
            folded.consequences.push(consequence.clone());
        }
    }
    Finding {
        fix: series.fix.map(str::to_owned).or_else(|| first.fix.clone()),
        ..folded
    }
}
