//! Bindings that name one of the stack's accounts in a namespace where the stack does not put it.

use std::collections::{BTreeSet, HashMap};

use super::Entry;
use crate::cluster::Resource;
use crate::finding::Finding;
use crate::manifest::Json;
use crate::text;

pub(super) fn misdirected(entries: &[Entry<'_>]) -> Vec<Finding> {
    let mut homes: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for entry in entries
        .iter()
        .filter(|entry| entry.object.value.kind() == "ServiceAccount")
    {
        homes
            .entry(entry.object.value.name())
            .or_default()
            .extend(entry.namespace);
    }
    let mut findings = Vec::new();
    for entry in entries
        .iter()
        .filter(|entry| entry.object.value.group() == Resource::ROLES.group)
    {
        let subjects = entry.object.value.items("subjects");
        let accounts = || {
            subjects
                .iter()
                .enumerate()
                .filter(|(_, subject)| subject.kind() == "ServiceAccount")
        };
        for (index, subject) in accounts() {
            let (name, namespace) = (subject.text("name"), subject.text("namespace"));
            let Some(homes) = homes
                .get(name)
                .filter(|_| !namespace.is_empty() && name != "default")
            else {
                continue;
            };
            if accounts().any(|(_, other)| {
                other.text("name") == name && homes.contains(other.text("namespace"))
            }) {
                continue;
            }
            let cause = format!(
                "The binding names an account in {namespace}, but the stack puts that account in {}, where it will lack these rights.",
                text::list(homes, 2)
            );
            let fix = format!(
                "Install with -n {}, or change the subject's namespace.",
                text::shell(namespace)
            );
            let finding = Finding::may_heal("binding-namespace", cause)
                .evidence(format!("ServiceAccount/{name}"))
                .fix(fix);
            findings.push(entry.pin(finding, &format!("subjects[{index}].namespace")));
        }
    }
    findings
}
