//! A workload of the stack, with one of the pods that it will make.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use crate::cluster::ApiError;
use crate::finding::Finding;
use crate::json::Json;
use crate::k8s::policy::{Controller, owners_of};
use crate::k8s::{self, Pod};
use crate::manifest::ObjectKey;
use crate::plan::{Action, Item, Plan};
use crate::preflight::check::{pinned, unless_doubted};
use crate::preflight::planned::outcome;

/// The doubt about a rule that a steady workload breaks.
pub(super) const ONLY_NEXT_POD: &str = "Its running pods stay, but the next one will be refused.";

pub(in crate::preflight) struct Workload<'a> {
    pub item: &'a Item,
    pub namespace: &'a str,
    /// One of its pods: the server's version where a dry run gave one, else the template with the
    /// defaults that we know.
    pub pod: Value,
    pub is_admitted: bool,
    /// Why the server would not take that pod.
    pub refusal: Option<ApiError>,
    /// Whether a webhook that was not heard may still change the pod.
    pub may_be_mutated: bool,
    /// How many must run at once. A DaemonSet counts as one.
    pub replicas: i128,
    /// False if the install leaves the running pods as they are, or only takes some away.
    pub starts_pods: bool,
}

impl<'a> Workload<'a> {
    /// `None` for any other object, and for a workload whose version is not served.
    pub fn of(item: &'a Item) -> Option<Self> {
        item.resource.as_ref()?;
        let namespace = item.key.namespace.as_deref()?;
        let controller = Controller(k8s::Workload::of(outcome(item))?);
        let replicas = controller.wanted_pods();

        Some(Self {
            item,
            namespace,
            pod: controller.make_pod(namespace),
            is_admitted: false,
            refusal: None,
            may_be_mutated: false,
            replicas,
            starts_pods: replicas > 0 && !keeps_its_pods(item, controller),
        })
    }

    pub fn kind(&self) -> &str {
        &self.item.key.kind
    }

    pub fn is_daemon_set(&self) -> bool {
        self.kind() == "DaemonSet"
    }

    /// The pod as written, before admission.
    pub fn template(&self) -> Pod<'a> {
        k8s::Workload(&self.item.object.value).template()
    }

    /// The spec of `template`.
    pub fn written(&self) -> &'a Value {
        self.template().0.at("spec")
    }

    /// What the server said against the pod; empty if nothing.
    pub fn refusal_message(&self) -> &str {
        self.refusal.as_ref().map_or("", |refusal| &refusal.message)
    }

    /// Whether its pods stay, as opposed to running to an end.
    pub fn is_lasting(&self) -> bool {
        !matches!(self.kind(), "Job" | "CronJob") && Pod(&self.pod).restart_policy() == "Always"
    }

    /// Why the install could succeed though these pods cannot run.
    pub fn doubt(&self) -> Option<&'static str> {
        let controller = Controller(k8s::Workload(outcome(self.item)));
        if self.kind() == "CronJob" {
            Some("The install does not wait for a CronJob to run.")
        } else if controller.holds_rollout() && self.item.live.is_some() {
            Some("Its pods are not replaced by this install.")
        } else {
            None
        }
    }

    pub fn mutation_doubt(&self) -> Option<&'static str> {
        self.may_be_mutated
            .then_some("The cluster may change the pod as it admits it.")
    }

    /// Points a finding at a field of the pod's spec. Any doubt makes it a warning.
    pub fn report(&self, finding: Finding, field: &str, doubt: Option<&str>) -> Finding {
        let path = Controller(k8s::Workload(&self.item.object.value)).spec_path(field);
        let finding = unless_doubted(finding, doubt.or(self.doubt()));
        pinned(finding, self.item, &path)
    }
}

fn keeps_its_pods(item: &Item, wanted: Controller<'_>) -> bool {
    match (item.action, &item.live) {
        (Action::Unchanged, _) => true,
        (Action::Update, Some(_)) if item.key.kind == "Pod" => true,
        (Action::Update, Some(live)) => {
            let live = k8s::Workload(live);
            live.template().0 == wanted.0.template().0
                && Controller(live).wanted_pods() >= wanted.wanted_pods()
        }
        _ => false,
    }
}

/// The steady workloads of some namespaces: those that start no pod now, and will when one of
/// theirs goes. A rule that the install tightens catches up with them only then.
pub(super) fn steady_workloads(
    plan: &Plan,
    is_affected: impl Fn(&str) -> bool,
) -> BTreeMap<&str, Vec<Workload<'_>>> {
    let mut by_namespace: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let affected = plan
        .items()
        .filter(|item| item.key.namespace.as_deref().is_some_and(&is_affected));
    for workload in affected.filter_map(Workload::of) {
        let makes_more_pods = workload.replicas > 0 && !matches!(workload.kind(), "Pod" | "Job");
        if makes_more_pods && !workload.starts_pods {
            by_namespace
                .entry(workload.namespace)
                .or_default()
                .push(workload);
        }
    }
    by_namespace
}

/// Tells the pods that are there for good from those that end, or that belong to given workloads.
pub(super) struct Survivors<'a>(HashSet<(&'a str, &'a str, &'a str)>);

impl<'a> Survivors<'a> {
    pub fn beside(workloads: impl Iterator<Item = &'a ObjectKey>) -> Self {
        let names =
            workloads.filter_map(|key| Some((key.namespace.as_deref()?, &*key.kind, &*key.name)));
        Self(names.collect())
    }

    pub fn contain(&self, pod: Pod<'_>) -> bool {
        let namespace = pod.0.namespace().unwrap_or_default();
        let mut owners = owners_of(pod).into_iter();
        let is_replaced = owners.any(|(kind, name)| self.0.contains(&(namespace, kind, name)));
        pod.restart_policy() == "Always" && !pod.0.is_terminating() && !is_replaced
    }
}
