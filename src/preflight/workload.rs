//! The pods that the install will bring about, as the cluster would admit them.

use std::collections::HashSet;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::planned::outcome;
use super::{AT_ONCE, Check, CheckContext, limit_range, pinned, unless_doubted, webhooks};
use crate::cluster::{ApiError, Resource};
use crate::finding::Finding;
use crate::k8s::pod;
use crate::manifest::Json;
use crate::plan::{Action, Item};

pub(super) struct Workload<'a> {
    pub item: &'a Item,
    pub namespace: &'a str,
    /// One of its pods: the server's version where a dry run gave one, else the template with the defaults we know.
    pub pod: Value,
    pub is_admitted: bool,
    /// Why the server would not take that pod.
    pub refusal: Option<ApiError>,
    /// Whether a webhook that was not heard may still change the pod.
    pub may_be_mutated: bool,
    /// How many must run at once. A DaemonSet counts as one.
    pub replicas: i128,
    /// False if the change leaves the running pods as they are, or only takes some away.
    pub starts_pods: bool,
}

pub(super) async fn gather<'a>(inspection: &CheckContext<'a>) -> Vec<Workload<'a>> {
    let workloads = inspection.shipped.changed().filter_map(Workload::of);
    stream::iter(workloads.map(|workload| workload.admit(inspection)))
        .buffered(AT_ONCE)
        .collect()
        .await
}

fn replicas(workload: &Value) -> i128 {
    match workload.kind() {
        "Job" | "CronJob"
            if workload.is_true("spec.suspend") || workload.int("spec.parallelism") == Some(0) =>
        {
            0
        }
        _ => workload.int("spec.replicas").unwrap_or(1).max(0).into(),
    }
}

impl<'a> Workload<'a> {
    fn of(item: &'a Item) -> Option<Self> {
        let (object, namespace) = (outcome(item), item.key.namespace.as_deref()?);
        let template = pod::template(object).filter(|_| item.resource.is_some())?;
        let is_steady = item
            .live
            .as_ref()
            .filter(|_| item.action == Action::Update)
            .is_some_and(|live| {
                item.key.kind == "Pod"
                    || (pod::template(live) == Some(template) && replicas(live) >= replicas(object))
            });
        let metadata = json!({
            "name": item.key.name,
            "namespace": namespace,
            "labels": template.at("metadata.labels"),
            "annotations": template.at("metadata.annotations"),
        });
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template.at("spec")});
        add_controller_fields(&mut pod, object);
        Some(Self {
            item,
            namespace,
            pod,
            is_admitted: false,
            refusal: None,
            may_be_mutated: false,
            replicas: replicas(object),
            starts_pods: !is_steady && replicas(object) > 0,
        })
    }

    async fn admit(mut self, inspection: &CheckContext<'_>) -> Self {
        let CheckContext { shipped, skips, .. } = inspection;
        let is_settled = !shipped.is_new_namespace(self.namespace)
            && !shipped.changes(&Resource::NAMESPACES, None, self.namespace)
            && !shipped.changes_any(&Resource::LIMIT_RANGES);
        if self.starts_pods && is_settled && !skips.check(Check::DRY_RUN) {
            match self.try_pod(inspection).await {
                Ok(admitted) => self.adopt(admitted),
                Err(error) => self.refusal = Some(error),
            }
        }
        if !self.is_admitted {
            let ranges = inspection
                .after_install(&Resource::LIMIT_RANGES, Some(self.namespace))
                .await;
            limit_range::apply_defaults(&mut self.pod, ranges.as_deref().unwrap_or_default());
            self.may_be_mutated = ranges.is_err()
                || webhooks::mutates_pods(inspection, self.namespace).await != Ok(false);
        } else {
            self.may_be_mutated = shipped.changes_any(&Resource::MUTATING_WEBHOOKS)
                && webhooks::mutates_pods(inspection, self.namespace).await != Ok(false);
        }
        self
    }

    async fn try_pod(&self, inspection: &CheckContext<'_>) -> Result<Value, ApiError> {
        let mut pod = self.pod.clone();
        pod.remove("metadata.name");
        pod.set("metadata.generateName", format!("{}-", self.item.key.name));
        // The class may not exist yet, and priority is worked out apart.
        pod.remove("spec.priorityClassName");
        pod.remove("spec.priority");
        let cluster = inspection.facts.hurried();
        match cluster.create(&Resource::PODS, &pod, true).await {
            Err(error) if error.message.contains("error looking up service account") => {
                pod.remove("spec.serviceAccount");
                pod.remove("spec.serviceAccountName");
                cluster.create(&Resource::PODS, &pod, true).await
            }
            answer => answer,
        }
    }

    fn adopt(&mut self, mut admitted: Value) {
        self.pod.set("spec", admitted.remove("spec"));
        self.is_admitted = true;
    }

    pub fn kind(&self) -> &str {
        &self.item.key.kind
    }

    /// The pod's spec as written, before admission.
    pub fn written(&self) -> &'a Value {
        let object = &self.item.object.value;
        pod::template(object).unwrap_or(object).at("spec")
    }

    /// Whether its pods stay, as opposed to running to an end.
    pub fn is_lasting(&self) -> bool {
        !matches!(self.kind(), "Job" | "CronJob")
            && matches!(self.pod.text("spec.restartPolicy"), "" | "Always")
    }

    /// Why the install could succeed though these pods cannot run.
    pub fn doubt(&self) -> Option<&'static str> {
        let object = outcome(self.item);
        let is_held =
            object.is_true("spec.paused") || object.text("spec.updateStrategy.type") == "OnDelete";
        match self.kind() {
            "CronJob" => Some("The install does not wait for a CronJob to run."),
            _ if is_held && self.item.live.is_some() => {
                Some("Its pods are not replaced by this install.")
            }
            _ => None,
        }
    }

    pub fn mutation_doubt(&self) -> Option<&'static str> {
        self.may_be_mutated
            .then_some("The cluster may change the pod as it admits it.")
    }

    /// Points a finding at a field of the pod's spec. Any doubt makes it a warning.
    pub fn report(&self, finding: Finding, field: &str, doubt: Option<&str>) -> Finding {
        let template = pod::template_path(&self.item.object.value).unwrap_or_default();
        let path = format!("{template}.spec.{field}");
        pinned(
            unless_doubted(finding, doubt.or(self.doubt())),
            self.item,
            path.trim_matches('.'),
        )
    }
}

/// What a controller adds to its template.
fn add_controller_fields(pod: &mut Value, workload: &Value) {
    let mut extend = |list: &str, more: Vec<Value>| {
        let all: Vec<_> = pod.items(list).iter().cloned().chain(more).collect();
        pod.set(list, all);
    };
    match workload.kind() {
        "DaemonSet" => {
            let states = [
                "not-ready",
                "unreachable",
                "disk-pressure",
                "memory-pressure",
                "pid-pressure",
                "unschedulable",
            ];
            let toleration =
                |state| json!({"key": format!("node.kubernetes.io/{state}"), "operator": "Exists"});
            extend("spec.tolerations", states.map(toleration).into());
        }
        "StatefulSet" => {
            let volume = |claim: &Value| json!({"name": claim.name(), "persistentVolumeClaim": {"claimName": claim.name()}});
            extend(
                "spec.volumes",
                workload
                    .items("spec.volumeClaimTemplates")
                    .iter()
                    .map(volume)
                    .collect(),
            );
        }
        _ => {}
    }
}

/// Tells the pods that will still be there after the install from those that end or are replaced.
pub(super) struct Survivors<'a>(HashSet<(&'a str, &'a str, &'a str)>);

impl<'a> Survivors<'a> {
    pub fn beside(workloads: impl IntoIterator<Item = &'a Workload<'a>>) -> Self {
        Self(
            workloads
                .into_iter()
                .map(|workload| {
                    (
                        workload.namespace,
                        workload.kind(),
                        &*workload.item.key.name,
                    )
                })
                .collect(),
        )
    }

    pub fn contain(&self, pod: &Value) -> bool {
        let namespace = pod.namespace().unwrap_or_default();
        let is_replaced = |kind: &str, name: &str| self.0.contains(&(namespace, kind, name));
        let by_owner = pod.items("metadata.ownerReferences").iter().any(|owner| {
            let (kind, name) = (owner.kind(), owner.text("name"));
            let deployment = name
                .rsplit_once('-')
                .filter(|(_, hash)| Some(*hash) == pod.label("pod-template-hash"));
            is_replaced(kind, name)
                || deployment.is_some_and(|(name, _)| is_replaced("Deployment", name))
        });
        pod.text("spec.restartPolicy") == "Always"
            && !pod.is_terminating()
            && !by_owner
            && !is_replaced("Pod", pod.name())
    }
}
