//! A variable that a program needs and does not get.

use crate::diagnose::cause::Cause;
use crate::diagnose::rules::container::Container;
use crate::diagnose::rules::explanation::{Explanation, Support};
use crate::diagnose::rules::inputs::{Inputs, Setting, Source, Variable};
use crate::finding::FindingId;
use crate::text;

pub(in crate::diagnose::rules) fn sentence(container: &Container<'_>, name: &str) -> String {
    format!(
        "{} needs the environment variable {name}.",
        container.title()
    )
}

pub(super) fn missing(inputs: &Inputs<'_>, name: &str) -> Explanation {
    let explanation = match inputs.variable(name) {
        Some(variable) => already_set(inputs, variable),
        None => misnamed(inputs, name)
            .or_else(|| only_a_file(inputs, name))
            .unwrap_or_else(|| {
                Explanation::new(Support::Spec, how_to_set(&inputs.container, name))
            }),
    };
    explanation.instead(Cause::new(
        FindingId::VariableMissing,
        sentence(&inputs.container, name),
    ))
}

fn already_set(inputs: &Inputs<'_>, variable: &Variable) -> Explanation {
    let place = inputs.describe(Setting::Variable(variable));
    let fix = if variable.text().is_empty() {
        format!("Give it a value in {place}. It is listed there, but comes out empty.")
    } else {
        format!("It has a value now, in {place}. A container reads that only when it starts.")
    };
    Explanation::new(Support::Spec, fix)
}

pub(in crate::diagnose::rules) fn how_to_set(container: &Container<'_>, name: &str) -> String {
    let own = container.name();
    if name.ends_with("NAMESPACE") {
        return format!(
            "Add to the env of container {own}:\n  {{name: {name}, valueFrom: {{fieldRef: {{fieldPath: metadata.namespace}}}}}}"
        );
    }
    format!("Set {name} in the env of container {own}.")
}

fn misnamed(inputs: &Inputs<'_>, name: &str) -> Option<Explanation> {
    let near = inputs
        .own_variables()
        .find(|variable| may_stand_for(&variable.name, name))?;
    let other = &near.name;
    let rename = match &near.source {
        Source::Key { holder, key } if key == other => {
            format!("rename that key of {}", inputs.context.placed(holder))
        }
        _ => "rename that".to_owned(),
    };
    let fix = format!(
        "{} It has {other}: if that is the one, {rename}.",
        how_to_set(&inputs.container, name)
    );
    Some(Explanation::new(Support::Spec, fix))
}

/// `DB_URL`, `database-url`, `DATABSE_URL` and `APP_DATABASE_URL` may each stand for `DATABASE_URL`. `DATABASE_USER` may not.
fn may_stand_for(written: &str, wanted: &str) -> bool {
    let written = text::clip(written, 100).to_uppercase();
    let wanted = text::clip(wanted, 100).to_uppercase();
    let parts = written.rsplit(['_', '-', '.']);
    let pairs: Vec<(&str, &str)> = parts.zip(wanted.rsplit('_')).collect();

    let is_a_slip =
        strsim::damerau_levenshtein(&written.replace(['_', '-'], ""), &wanted.replace('_', ""))
            <= 1;
    let are_alike = pairs
        .iter()
        .all(|(one, other)| abbreviates(one, other) || abbreviates(other, one));
    is_a_slip || (are_alike && (pairs.len() > 1 || written.len() >= 6))
}

/// The same first letter, and all the others in order.
fn abbreviates(short: &str, long: &str) -> bool {
    let mut letters = long.chars();
    short.chars().next() == long.chars().next()
        && short
            .chars()
            .all(|wanted| letters.any(|letter| letter == wanted))
}

fn only_a_file(inputs: &Inputs<'_>, name: &str) -> Option<Explanation> {
    let file = inputs.files.iter().find(|file| file.key == name)?;
    let fix = format!(
        "{} has that key, but is only mounted as files. Add it to the envFrom of container {}.",
        file.holder,
        inputs.container.name()
    );
    Some(Explanation::new(Support::Confirmed, fix))
}

#[cfg(test)]
mod tests {
    use super::may_stand_for;

    #[test]
    fn a_near_miss_is_another_spelling_and_not_another_setting() {
        for name in ["DB_URL", "database-url", "DATABSE_URL", "APP_DATABASE_URL"] {
            assert!(may_stand_for(name, "DATABASE_URL"), "{name}");
        }
        for name in ["DATABASE_USER", "REDIS_URL", "URL"] {
            assert!(!may_stand_for(name, "DATABASE_URL"), "{name}");
        }
    }
}
