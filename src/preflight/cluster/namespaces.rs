//! Whether the namespaces that the objects go to exist, or will.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;

use super::makers::{made_earlier, served_custom_resources};
use crate::cluster::Resource;
use crate::finding::{Finding, FindingId};
use crate::plan::Step;
use crate::preflight::check::{Check, Outcome, pinned, unless_doubted};
use crate::preflight::context::CheckContext;
use crate::text;

pub(super) const CHECK: Check = Check::new("namespaces", &[FindingId::NamespaceMissing]);

pub(super) async fn check(context: &CheckContext<'_>) -> Outcome {
    let CheckContext { shipped, facts, .. } = context;
    let mut names = shipped.target_namespaces();
    names.retain(|name| {
        !shipped.is_new_namespace(name) && shipped.get(&Resource::NAMESPACES, None, name).is_none()
    });
    let answers = join_all(names.iter().map(|name| facts.namespace(name))).await;

    let mut findings = Vec::new();
    let mut absent = HashSet::new();
    for (name, answer) in names.into_iter().zip(answers) {
        match answer {
            Ok(Some(_)) => {}
            Ok(None) => {
                absent.insert(name);
            }
            Err(reason) => findings.push(CHECK.not_run(reason)),
        }
    }

    findings.extend(missing_namespaces(context, |name| absent.contains(name)));
    Ok(findings)
}

/// A finding for each object that is bound for one of the namespaces which do not exist.
pub(in crate::preflight) fn missing_namespaces(
    context: &CheckContext<'_>,
    is_absent: impl Fn(&str) -> bool,
) -> Vec<Finding> {
    let steps = context.plan.steps.iter();
    steps
        .flat_map(|step| missing_for_step(context, step, &is_absent))
        .collect()
}

fn missing_for_step(
    context: &CheckContext<'_>,
    step: &Step,
    is_absent: impl Fn(&str) -> bool,
) -> Vec<Finding> {
    let homeless: Vec<_> = step
        .items
        .iter()
        .filter_map(|item| Some((item, item.key.namespace.as_deref()?)))
        .filter(|(_, namespace)| is_absent(namespace))
        .collect();
    if homeless.is_empty() {
        return Vec::new();
    }

    let earlier = made_earlier(context, step, &Resource::NAMESPACES);
    // An operator often makes a namespace with the name of its custom resource.
    let namesakes: HashMap<_, _> = served_custom_resources(step)
        .filter(|item| item.key.namespace.as_ref() != Some(&item.key.name))
        .map(|item| (item.key.name.as_str(), &item.key))
        .collect();

    let mut findings = Vec::new();
    for (item, namespace) in homeless {
        let by_operator = namesakes
            .get(namespace)
            .map(|key| format!("Whatever acts on {key} may make it."));
        let finding = pinned(missing(namespace), item, "metadata.namespace");
        findings.push(unless_doubted(finding, earlier.clone().or(by_operator)));
    }
    findings
}

fn missing(name: &str) -> Finding {
    let cause = format!("The namespace {name} does not exist, and the stack does not create it.");
    Finding::certain(FindingId::NamespaceMissing, cause).fix(format!(
        "Leave out what is meant for it, or create it:\n  kubectl create namespace {}",
        text::shell(name)
    ))
}
