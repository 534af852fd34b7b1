//! A chart's objects as ordered components: hooks before, the release, hooks after.

use std::collections::BTreeMap;

use super::helm::{self, Release};
use crate::finding::{Finding, FindingId};
use crate::manifest::{Json, Object};
use crate::source::digest::sha256;
use crate::stack::{Component, Hook};

const EVENTS: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

/// Hooks that run together. They go by weight: first what only has to exist, then each Job or Pod by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Step {
    weight: i64,
    job_or_pod: Option<String>,
    delete_on_success: bool,
    delete_on_failure: bool,
}

impl Step {
    fn of(hook: &Object) -> Self {
        let weight = hook.value.annotation(WEIGHT).unwrap_or_default();
        let runs = matches!(hook.value.kind(), "Job" | "Pod");
        let policies = words(hook, DELETE_POLICY);
        Self {
            weight: weight.trim().parse().unwrap_or(0),
            job_or_pod: runs.then(|| hook.value.name().to_owned()),
            delete_on_success: policies.contains(&"hook-succeeded"),
            delete_on_failure: policies.contains(&"hook-failed"),
        }
    }
}

/// Splits `whole` so that each component needs the one before. Its other parts are named `NAME/...`.
pub(super) fn split(
    mut whole: Component,
    release: &Release<'_>,
    findings: &mut Vec<Finding>,
) -> Vec<Component> {
    let hooks = whole.objects.extract_if(.., |object| helm::is_hook(object));
    let hooks: Vec<Object> = hooks.map(with_a_name).collect();
    findings.extend(hooks.iter().filter_map(delete_hook_not_run));

    let action = if release.is_upgrade {
        "upgrade"
    } else {
        "install"
    };
    let before = steps(&whole, &hooks, &format!("pre-{action}"));
    let after = steps(&whole, &hooks, &format!("post-{action}"));

    let mut components = Vec::new();
    if !before.is_empty() {
        // Helm makes `crds/` before any hook.
        let crds = whole
            .objects
            .extract_if(.., |object| helm::is_in_crds_folder(object));
        let crds: Vec<Object> = crds.collect();
        if !crds.is_empty() {
            components.push(part(&whole, "crds", crds));
        }
    }

    let needs = std::mem::take(&mut whole.needs);
    components.extend(before.into_iter().chain([whole]).chain(after));
    chain(components, needs)
}

/// The hooks of one event of the chart `name`, such as `pre-delete`. Each component needs the one before.
pub(crate) fn of_event(name: &str, hooks: Vec<Object>, event: &str) -> Vec<Component> {
    let whole = Component {
        name: name.to_owned(),
        ..Component::default()
    };
    let hooks: Vec<Object> = hooks.into_iter().map(with_a_name).collect();
    chain(steps(&whole, &hooks, event), Vec::new())
}

/// Makes each component need the one before, and the first one `needs`.
fn chain(mut components: Vec<Component>, mut needs: Vec<String>) -> Vec<Component> {
    for component in &mut components {
        component.needs = std::mem::replace(&mut needs, vec![component.name.clone()]);
    }
    components
}

fn words<'a>(object: &'a Object, annotation: &str) -> Vec<&'a str> {
    let list = object.value.annotation(annotation).unwrap_or_default();
    list.split(',').map(str::trim).collect()
}

fn part(whole: &Component, name: &str, objects: Vec<Object>) -> Component {
    Component {
        name: format!("{}/{name}", whole.name),
        namespace: whole.namespace.clone(),
        objects,
        ..Component::default()
    }
}

/// The hooks of one event, such as `pre-install`, in order.
fn steps(whole: &Component, hooks: &[Object], event: &str) -> Vec<Component> {
    let mut steps: BTreeMap<Step, Vec<Object>> = BTreeMap::new();
    for hook in hooks
        .iter()
        .filter(|hook| words(hook, EVENTS).contains(&event))
    {
        steps.entry(Step::of(hook)).or_default().push(hook.clone());
    }

    let is_alone = steps.len() == 1;
    let mut components = Vec::new();
    for (number, (step, objects)) in (1..).zip(steps) {
        let name = if is_alone {
            event.to_owned()
        } else {
            format!("{event}-{number}")
        };
        let hook = Hook {
            delete_on_success: step.delete_on_success,
            delete_on_failure: step.delete_on_failure,
        };
        components.push(Component {
            hook: Some(hook),
            ..part(whole, &name, objects)
        });
    }
    components
}

/// Server-side apply needs a name, and the next run must find the same one.
fn with_a_name(mut hook: Object) -> Object {
    if hook.value.name().is_empty() {
        let prefix = hook
            .value
            .remove("metadata.generateName")
            .unwrap_or_default();
        let suffix = sha256(hook.origin.to_string().as_bytes());
        hook.value
            .set("metadata.name", format!("{}{suffix:.5}", prefix.text("")));
    }
    hook
}

/// Test and rollback hooks have no part in an install or an uninstall, so nothing is said of them.
fn delete_hook_not_run(hook: &Object) -> Option<Finding> {
    let mut events = words(hook, EVENTS);
    events.retain(|event| matches!(*event, "pre-delete" | "post-delete"));
    if events.is_empty() {
        return None;
    }
    let cause = format!(
        "{} is not run as a {} hook: only install and upgrade hooks are.",
        hook.key(),
        events.join(" or ")
    );
    Some(
        Finding::note(FindingId::HookNotRun, cause)
            .about(hook.key())
            .at(hook.origin.clone()),
    )
}
