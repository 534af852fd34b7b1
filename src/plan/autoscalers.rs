//! Which workloads have their replicas set by an autoscaler, once this run is over.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::read_live::is_fatal;
use super::{Item, Plan, ownership};
use crate::cluster::{ApiResult, Cluster, Filter, Resource};
use crate::k8s::{FieldManager, Workload};
use crate::manifest::{Json, ObjectKey};

const HPAS: Resource = Resource::namespaced(
    "autoscaling",
    "v2",
    "HorizontalPodAutoscaler",
    "horizontalpodautoscalers",
);
/// The field manager through which a HorizontalPodAutoscaler scales.
const HPA_CONTROLLER: &str = "kube-controller-manager";

#[derive(Default)]
pub(super) struct Autoscalers {
    /// The targets of the autoscalers that stay or arrive.
    scaled: HashSet<ObjectKey>,
    /// The targets of those that leave the source, or turn to another workload.
    released: HashSet<ObjectKey>,
    /// The namespaces whose HorizontalPodAutoscalers are all known.
    listed: HashSet<String>,
}

impl Autoscalers {
    /// Asks the cluster only about namespaces where the answer decides a number of replicas.
    pub async fn read(cluster: &Cluster, plan: &Plan) -> ApiResult<Self> {
        let planned: Vec<&Item> = plan
            .items()
            .filter(|item| is_autoscaler(&item.key))
            .collect();
        let mut autoscalers = Self {
            scaled: planned
                .iter()
                .map(|item| target_of(&item.object.value))
                .collect(),
            ..Self::default()
        };

        let departed = (0..plan.installs.len()).flat_map(|index| plan.departed(index));
        let ours = departed
            .map(|entry| &entry.key)
            .chain(planned.iter().map(|item| &item.key));
        let ours: HashSet<&ObjectKey> = ours.filter(|key| is_autoscaler(key)).collect();
        let in_doubt: BTreeSet<&str> = plan
            .items()
            .filter(|item| !autoscalers.scaled.contains(&item.key) && would_be_scaled(item))
            .filter_map(|item| item.key.namespace.as_deref())
            .collect();

        for namespace in in_doubt {
            match cluster.list(&HPAS, Some(namespace), &Filter::ALL).await {
                Ok(live) => autoscalers.add(namespace, &live, &ours),
                Err(error) if is_fatal(&error) => return Err(error),
                // The field managers must do.
                Err(_) => {}
            }
        }
        Ok(autoscalers)
    }

    /// What becomes of `ours` is for the source to say.
    fn add(&mut self, namespace: &str, live: &[Value], ours: &HashSet<&ObjectKey>) {
        self.listed.insert(namespace.to_owned());
        for hpa in live {
            // KEDA makes one for each ScaledObject.
            let mut owners = hpa.items("metadata.ownerReferences").iter().map(|owner| {
                ObjectKey::new(
                    owner.group(),
                    owner.kind(),
                    Some(namespace),
                    owner.text("name"),
                )
            });
            if ours.contains(&ObjectKey::of(hpa)) || owners.any(|owner| ours.contains(&owner)) {
                self.released.insert(target_of(hpa));
            } else {
                self.scaled.insert(target_of(hpa));
            }
        }
    }

    pub fn scale(&self, key: &ObjectKey, live: &Value) -> bool {
        if self.scaled.contains(key) {
            return true;
        }
        if self.released.contains(key) {
            return false;
        }

        // Something that is not an HPA may scale it. An HPA's field manager outlives the HPA.
        let knows_hpas = key
            .namespace
            .as_ref()
            .is_some_and(|name| self.listed.contains(name));
        FieldManager::all(live).any(|manager| {
            ownership::subresource(manager) == "scale"
                && !ownership::is_by_hand(manager.name())
                && !(knows_hpas && manager.name() == HPA_CONTROLLER)
        })
    }
}

fn is_autoscaler(key: &ObjectKey) -> bool {
    key.is("autoscaling", "HorizontalPodAutoscaler") || key.is("keda.sh", "ScaledObject")
}

fn target_of(autoscaler: &Value) -> ObjectKey {
    let target = autoscaler.at("spec.scaleTargetRef");
    let kind = target.at("kind").as_str().unwrap_or("Deployment");
    let group = if target.api_version().is_empty() {
        "apps"
    } else {
        target.group()
    };
    ObjectKey::new(group, kind, autoscaler.namespace(), target.text("name"))
}

/// Whether the manifest asks for other replicas than the live object has.
fn would_be_scaled(item: &Item) -> bool {
    let running = item
        .live
        .as_ref()
        .and_then(|live| Workload(live).replicas());
    let wanted = Workload(&item.object.value).replicas().unwrap_or(1);
    running.is_some_and(|running| running != wanted)
}
