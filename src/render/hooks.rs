//! A chart's objects as ordered components: hooks before, the release, hooks after.

use std::collections::BTreeMap;

use super::download::sha256;
use crate::finding::Finding;
use crate::manifest::{Json, Object};
use crate::stack::{Component, Hook};

/// Hooks of one weight: first what only has to exist, then each Job or Pod by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    weight: i64,
    runs: Option<String>,
    delete_on_success: bool,
    delete_on_failure: bool,
}

fn words<'a>(object: &'a Object, annotation: &str) -> Vec<&'a str> {
    object
        .value
        .annotation(annotation)
        .into_iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .collect()
}

/// Splits `release` so that each component needs the one before. Its other parts are named `NAME/...`.
pub(super) fn split(
    mut release: Component,
    is_upgrade: bool,
    findings: &mut Vec<Finding>,
) -> Vec<Component> {
    let (hooks, objects) = release
        .objects
        .into_iter()
        .partition(|object| !words(object, "helm.sh/hook").is_empty());
    release.objects = objects;
    let hooks: Vec<Object> = hooks.into_iter().map(named).collect();
    findings.extend(hooks.iter().filter_map(never_run));
    let part = |name: &str, objects, hook| Component {
        name: format!("{}/{name}", release.name),
        namespace: release.namespace.clone(),
        objects,
        hook,
        ..Component::default()
    };
    let [before, after] = ["pre", "post"].map(|when| {
        let phase = format!("{when}-{}", if is_upgrade { "upgrade" } else { "install" });
        let turns = turns(&hooks, &phase);
        let several = turns.len() > 1;
        let steps = (1..).zip(turns).map(
            |(
                number,
                (
                    Turn {
                        delete_on_success,
                        delete_on_failure,
                        ..
                    },
                    objects,
                ),
            )| {
                let name = if several {
                    format!("{phase}-{number}")
                } else {
                    phase.clone()
                };
                part(
                    &name,
                    objects,
                    Some(Hook {
                        delete_on_success,
                        delete_on_failure,
                    }),
                )
            },
        );
        steps.collect::<Vec<_>>()
    });
    let mut components = Vec::new();
    if !before.is_empty() {
        // Helm makes `crds/` before any hook.
        let crds: Vec<_> = release
            .objects
            .extract_if(.., |object| {
                object.origin.file.contains("/crds/") && object.key().is_crd()
            })
            .collect();
        components.extend((!crds.is_empty()).then(|| part("crds", crds, None)));
    }
    let mut needs = std::mem::take(&mut release.needs);
    components.extend(before.into_iter().chain([release]).chain(after));
    for component in &mut components {
        component.needs = std::mem::replace(&mut needs, vec![component.name.clone()]);
    }
    components
}

fn turns(hooks: &[Object], phase: &str) -> BTreeMap<Turn, Vec<Object>> {
    let mut turns: BTreeMap<Turn, Vec<Object>> = BTreeMap::new();
    for hook in hooks
        .iter()
        .filter(|hook| words(hook, "helm.sh/hook").contains(&phase))
    {
        let policies = words(hook, "helm.sh/hook-delete-policy");
        let turn = Turn {
            weight: hook
                .value
                .annotation("helm.sh/hook-weight")
                .and_then(|weight| weight.trim().parse().ok())
                .unwrap_or(0),
            runs: matches!(hook.value.kind(), "Job" | "Pod").then(|| hook.value.name().to_owned()),
            delete_on_success: policies.contains(&"hook-succeeded"),
            delete_on_failure: policies.contains(&"hook-failed"),
        };
        turns.entry(turn).or_default().push(hook.clone());
    }
    turns
}

/// Server-side apply needs a name, and the next run must find the same one.
fn named(mut hook: Object) -> Object {
    if hook.value.name().is_empty() {
        let prefix = hook
            .value
            .remove("metadata.generateName")
            .unwrap_or_default();
        let suffix: String = sha256(hook.origin.to_string().as_bytes())
            .chars()
            .take(5)
            .collect();
        hook.value
            .set("metadata.name", format!("{}{suffix}", prefix.text("")));
    }
    hook
}

fn never_run(hook: &Object) -> Option<Finding> {
    let mut phases = words(hook, "helm.sh/hook");
    phases.retain(|phase| {
        !matches!(
            *phase,
            "pre-install" | "post-install" | "pre-upgrade" | "post-upgrade"
        )
    });
    let cause = format!(
        "{} is not run as a {} hook: only install and upgrade hooks are.",
        hook.key(),
        phases.join(" or ")
    );
    (!phases.is_empty()).then(|| {
        Finding::note("hook-not-run", cause)
            .about(hook.key())
            .at(hook.origin.clone())
    })
}
