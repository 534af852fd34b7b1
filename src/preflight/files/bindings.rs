//! Bindings that name one of the stack's ServiceAccounts in a namespace where it does not go.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::entry::Entry;
use crate::cluster::Resource;
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::objects::Binding;
use crate::preflight::check::Check;
use crate::text;

pub(super) const CHECK: Check = Check::new("bindings", &[FindingId::BindingNamespace]);

/// The namespaces that the stack puts a ServiceAccount of each name in.
type Homes<'a> = HashMap<&'a str, BTreeSet<&'a str>>;

pub(super) fn check(entries: &[Entry<'_>]) -> Vec<Finding> {
    let mut homes = Homes::new();
    for entry in entries {
        let object = entry.value();
        if object.kind() == "ServiceAccount" && object.name() != "default" {
            homes
                .entry(object.name())
                .or_default()
                .extend(entry.namespace);
        }
    }

    entries
        .iter()
        .filter(|entry| entry.value().group() == Resource::ROLES.group)
        .flat_map(|entry| of_binding(entry, &homes))
        .collect()
}

fn of_binding(entry: &Entry<'_>, homes: &Homes<'_>) -> Vec<Finding> {
    let mut bound_at_home = HashSet::new();
    let mut astray = Vec::new();
    for (index, subject) in Binding(entry.value()).qualified_service_accounts() {
        let Some(homes) = homes.get(subject.name) else {
            continue;
        };

        if homes.contains(subject.namespace) {
            bound_at_home.insert(subject.name);
        } else {
            astray.push((index, subject, homes));
        }
    }

    astray.retain(|(_, subject, _)| !bound_at_home.contains(subject.name));
    let findings = astray.into_iter().map(|(index, subject, homes)| {
        let finding = finding(subject.name, subject.namespace, homes);
        entry.pin(finding, &format!("subjects[{index}].namespace"))
    });
    findings.collect()
}

fn finding(name: &str, namespace: &str, homes: &BTreeSet<&str>) -> Finding {
    let cause = format!(
        "The binding names a ServiceAccount in {namespace}, but the stack puts it in {}, \
         where it will lack these permissions.",
        text::list(homes, 2)
    );
    let fix = format!(
        "Install with -n {}, or change the subject's namespace.",
        text::shell(namespace)
    );
    Finding::may_heal(FindingId::BindingNamespace, cause)
        .evidence(format!("ServiceAccount/{name}"))
        .fix(fix)
}
