//! What the checks against a cluster work from.

use futures::future::LocalBoxFuture;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::check::{Check, Outcome};
use super::facts::{Fact, Facts};
use super::planned::{PlannedObjects, outcome};
use super::skips::Skips;
use crate::cluster::{Cluster, Resource};
use crate::image::PackagedImages;
use crate::json::Json;
use crate::k8s::objects::Metadata;
use crate::plan::Plan;

/// Requests that one check keeps open. The connection's own limit is no higher.
pub(super) const AT_ONCE: usize = 32;

/// A check that needs only the plan and the cluster.
pub(super) struct PlanCheck {
    pub check: Check,
    pub run: for<'a> fn(&'a CheckContext<'a>) -> LocalBoxFuture<'a, Outcome>,
}

/// The plan, the cluster, and what has been learnt about both.
pub(super) struct CheckContext<'a> {
    pub cluster: &'a Cluster,
    pub plan: &'a Plan,
    pub shipped: PlannedObjects<'a>,
    pub facts: Facts<'a>,
    pub skips: Skips,
    /// Set if the images come from a package.
    pub package: Option<&'a PackagedImages>,
    /// Why the cluster may get more nodes, once a check has asked.
    pub growth: OnceCell<Option<&'static str>>,
}

impl<'a> CheckContext<'a> {
    pub fn new(cluster: &'a Cluster, plan: &'a Plan, skips: Skips) -> Self {
        Self {
            cluster,
            plan,
            shipped: PlannedObjects::of(plan),
            facts: Facts::new(cluster),
            skips,
            package: None,
            growth: OnceCell::new(),
        }
    }

    /// The objects of a kind once the install is done: those in the cluster, with the stack's in
    /// their place.
    pub async fn after_install(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
    ) -> Fact<Vec<Value>> {
        let mut objects = Vec::new();
        if !namespace.is_some_and(|name| self.shipped.is_new_namespace(name)) {
            for live in self.facts.list(resource, namespace).await?.iter() {
                if !self.shipped.changes(resource, namespace, live.name()) {
                    objects.push(live.clone());
                }
            }
        }

        let own = self.shipped.changed_in(resource, namespace);
        objects.extend(own.iter().map(|item| outcome(item).clone()));
        Ok(objects)
    }

    /// A namespace's labels once the install is done. One that will not exist has only its name.
    pub async fn namespace_labels(&self, name: &str) -> Fact<Value> {
        let mut labels = match self.shipped.get_changed(&Resource::NAMESPACES, None, name) {
            Some(item) => Metadata(outcome(item)).labels().clone(),
            None if self.shipped.is_new_namespace(name) => Value::Null,
            None => {
                let live = self.facts.namespace(name).await?;
                Metadata(&live.unwrap_or_default()).labels().clone()
            }
        };

        labels
            .map_mut("")
            .insert("kubernetes.io/metadata.name".into(), name.into());
        Ok(labels)
    }

    /// Whether `plural.group` is served, or defined by the stack.
    pub async fn has_api(&self, name: &str) -> Fact<bool> {
        let discovery = self.facts.discovery().await?;
        let mut served = discovery.served.iter();
        Ok(self.shipped.get(&Resource::CRDS, None, name).is_some()
            || served.any(|served| served.resource.full_name() == name))
    }
}
