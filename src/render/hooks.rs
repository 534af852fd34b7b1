//! A chart's objects as ordered components: hooks before, the release, hooks after.

use std::collections::HashMap;

use super::helm::{self, RENDERED, Release};
use crate::manifest::{Json, Object};
use crate::source::digest::sha256;
use crate::stack::{ChartHook, ChartHooks, Component, Hook, HookEvent};

/// The order in which Helm installs. Other kinds follow, by the alphabet.
const KINDS: [&str; 33] = [
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// Splits `whole` so that each component needs the one before. Its other parts are named `NAME/...`.
pub(super) fn split(mut whole: Component, release: &Release<'_>) -> (Vec<Component>, ChartHooks) {
    let hooks = whole.objects.extract_if(.., |object| helm::is_hook(object));
    let mut hooks: Vec<Object> = hooks.collect();
    hooks.sort_by_cached_key(|hook| {
        let kind = hook.value.kind();
        let place = KINDS.iter().position(|known| *known == kind);
        (place.unwrap_or(KINDS.len()), kind.to_owned())
    });
    let chart = ChartHooks {
        component: whole.name.clone(),
        namespace: whole.namespace.clone(),
        input: None,
        hooks: hooks.iter().map(to_keep).collect(),
    };

    let [before, after] = if release.is_upgrade {
        [HookEvent::PreUpgrade, HookEvent::PostUpgrade]
    } else {
        [HookEvent::PreInstall, HookEvent::PostInstall]
    };
    let before = steps(&chart, &hooks, before);
    let after = steps(&chart, &hooks, after);

    let mut components = Vec::new();
    if !before.is_empty() {
        // Helm makes `crds/` before any hook.
        let crds = whole
            .objects
            .extract_if(.., |object| helm::is_in_crds_folder(object));
        let crds: Vec<Object> = crds.collect();
        if !crds.is_empty() {
            components.push(part(&chart, format!("{}/crds", whole.name), crds));
        }
    }

    let needs = std::mem::take(&mut whole.needs);
    components.extend(before.into_iter().chain([whole]).chain(after));
    (chain(components, needs), chart)
}

/// A chart's hooks of one event. Each component needs the one before.
pub(crate) fn of_event(chart: &ChartHooks, event: HookEvent) -> Vec<Component> {
    let hooks: Vec<Object> = chart
        .hooks
        .iter()
        .map(|hook| Object::generated(hook.object.clone(), &hook.template))
        .collect();
    chain(steps(chart, &hooks, event), Vec::new())
}

fn to_keep(hook: &Object) -> ChartHook {
    ChartHook {
        template: hook.origin.file.trim_end_matches(RENDERED).to_owned(),
        object: hook.value.clone(),
    }
}

/// Makes each component need the one before, and the first one `needs`.
fn chain(mut components: Vec<Component>, mut needs: Vec<String>) -> Vec<Component> {
    for component in &mut components {
        component.needs = std::mem::replace(&mut needs, vec![component.name.clone()]);
    }
    components
}

fn part(chart: &ChartHooks, name: String, objects: Vec<Object>) -> Component {
    Component {
        name,
        namespace: chart.namespace.clone(),
        objects,
        ..Component::default()
    }
}

/// The hooks of one event, by weight and then by name. Each Job or Pod is a step, and so are the others between them.
fn steps(chart: &ChartHooks, hooks: &[Object], event: HookEvent) -> Vec<Component> {
    let mut hooks = hooks.to_vec();
    hooks.retain(|hook| Hook(&hook.value).events().contains(&event));
    hooks.sort_by_cached_key(|hook| (Hook(&hook.value).weight(), hook.value.name().to_owned()));
    give_names(&mut hooks);

    let steps: Vec<&[Object]> = hooks
        .chunk_by(|one, next| {
            let (one, next) = (Hook(&one.value), Hook(&next.value));
            one.weight() == next.weight() && !one.runs_to_completion() && !next.runs_to_completion()
        })
        .collect();

    let mut components = Vec::new();
    for (number, objects) in (1..).zip(&steps) {
        let mut name = event.of_chart(&chart.component);
        if steps.len() > 1 {
            name = format!("{name}-{number}");
        }
        components.push(Component {
            hook: Some(event),
            ..part(chart, name, objects.to_vec())
        });
    }
    components
}

/// Server-side apply needs a name in place of `generateName`, and the next run must find the same one.
fn give_names(hooks: &mut [Object]) {
    let mut seen: HashMap<String, usize> = HashMap::new();
    for hook in hooks.iter_mut().filter(|hook| hook.value.name().is_empty()) {
        let prefix = hook.value.remove("metadata.generateName");
        let prefix = prefix.unwrap_or_default().text("").to_owned();
        let place = hook.origin.to_string();
        // Stored hooks of one template have no lines to tell them apart.
        let earlier = seen.entry(place.clone()).or_default();
        let suffix = sha256((place + &"+".repeat(*earlier)).as_bytes());
        *earlier += 1;
        hook.value
            .set("metadata.name", format!("{prefix}{suffix:.5}"));
    }
}
