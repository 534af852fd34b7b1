//! Lists that name every object, however many there are.

use std::collections::BTreeMap;

use super::{DeleteTarget, Kept};
use crate::manifest::ObjectKey;
use crate::text;

/// Up to this many objects are listed on the heading's own line.
const SHORT_LIST: usize = 3;

/// Lines such as `delete 2: ConfigMap/a and Secret/b (no longer in the source)`, one group for each reason.
pub(crate) fn of_targets<'a>(
    verb: &str,
    targets: impl IntoIterator<Item = &'a DeleteTarget>,
) -> String {
    let mut by_reason: BTreeMap<String, Vec<&ObjectKey>> = BTreeMap::new();
    for target in targets {
        let adopted = if target.was_adopted() {
            "; only adopted, not made by hubwright"
        } else {
            ""
        };
        by_reason
            .entry(format!("{}{adopted}", target.reason()))
            .or_default()
            .push(target.key());
    }
    by_reason
        .iter()
        .map(|(reason, keys)| group(verb, reason, keys))
        .collect()
}

/// The same for objects that stay.
pub(crate) fn of_kept<'a>(verb: &str, kept: impl IntoIterator<Item = &'a Kept>) -> String {
    let mut by_reason: BTreeMap<String, Vec<&ObjectKey>> = BTreeMap::new();
    for kept in kept {
        by_reason
            .entry(kept.reason.to_string())
            .or_default()
            .push(&kept.key);
    }
    by_reason
        .iter()
        .map(|(reason, keys)| group(verb, reason, keys))
        .collect()
}

/// One such group.
pub(crate) fn group(verb: &str, reason: &str, keys: &[&ObjectKey]) -> String {
    let heading = format!("  {verb:<9} {}", keys.len());
    if keys.len() <= SHORT_LIST {
        let names = text::list(keys.iter().map(|key| key.located()), SHORT_LIST);
        return text::wrap(&format!("{heading}:"), &format!("{names} ({reason})"));
    }

    let mut by_kind: BTreeMap<(&str, Option<&str>), Vec<&str>> = BTreeMap::new();
    for key in keys {
        by_kind
            .entry((&key.kind, key.namespace.as_deref()))
            .or_default()
            .push(&key.name);
    }
    let mut lines = text::wrap(&heading, &format!("({reason}):"));
    for ((kind, namespace), names) in by_kind {
        let place = namespace
            .map(|namespace| format!(" in {namespace}"))
            .unwrap_or_default();
        lines.push_str(&text::wrap(
            &format!("    {kind}{place}:"),
            &names.join(", "),
        ));
    }
    lines
}
