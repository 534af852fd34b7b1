//! The work agent: it applies a hub's ManifestWorks to a cluster, reports on them, and deletes what they made.
//!
//! It acts as the cluster's administrator, where the real one has fewer permissions.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jsonpath_rust::JsonPath;
use serde_json::{Value, json};

use super::objects::{condition, set_finalizers};
use super::programs::Programs;
use crate::api::{Answer, Api};
use crate::cluster::Cluster;
use crate::controller::Controller;
use crate::wait::{is_deleted, items, name_of, namespace_of, text};

const FINALIZER: &[&str] = &["cluster.open-cluster-management.io/manifest-work-cleanup"];

/// Stops when dropped.
#[must_use]
pub struct WorkAgent {
    is_online: Arc<AtomicBool>,
    _controller: Controller,
}

impl WorkAgent {
    /// The image that stands for the real program.
    pub const IMAGE: &str = "testbed/hubwright";

    /// For the works in the hub's namespace of the cluster's name. A pod of [`Self::IMAGE`] really runs `program`.
    pub fn start(hub: &Cluster, cluster: &Cluster, program: &Path) -> Self {
        let mut agent = Agent {
            hub: Api::clone(hub),
            local: Api::clone(cluster),
            applied: Vec::new(),
        };
        let name = cluster.name().to_owned();
        let mut programs = Programs::new(cluster, program);
        let is_online = Arc::new(AtomicBool::new(true));
        let reaches_hub = is_online.clone();

        let controller = Controller::start(move || {
            // A conflict or an outage is overcome by the next round.
            let _ = programs.round();
            if reaches_hub.load(Ordering::Relaxed) {
                for work in agent
                    .hub
                    .try_list("ManifestWork", &name)
                    .unwrap_or_default()
                {
                    let _ = agent.reconcile(&work);
                }
            }
        });
        Self {
            is_online,
            _controller: controller,
        }
    }

    /// Cuts it off from the hub, or lets it back. Pods go on running.
    pub fn set_online(&self, is_online: bool) {
        self.is_online.store(is_online, Ordering::Relaxed);
    }
}

struct Agent {
    hub: Api,
    local: Api,
    /// The UID and generation of each work that was applied whole.
    applied: Vec<(Value, Value)>,
}

impl Agent {
    fn reconcile(&mut self, work: &Value) -> Answer<()> {
        let manifests = items(&work["spec"]["workload"]["manifests"]);
        if is_deleted(work) {
            for object in manifests {
                self.local.try_delete(
                    text(&object["kind"]),
                    namespace_of(object),
                    name_of(object),
                )?;
            }
            return set_finalizers(&self.hub, work, FINALIZER, false).map(drop);
        }
        if set_finalizers(&self.hub, work, FINALIZER, true)? {
            return Ok(());
        }

        let version = (
            work["metadata"]["uid"].clone(),
            work["metadata"]["generation"].clone(),
        );
        let is_new = !self.applied.contains(&version);
        let mut statuses = Vec::new();
        let mut is_whole = true;
        for (ordinal, object) in manifests.iter().enumerate() {
            let config = config_of(work, object);
            let applied = if is_new {
                self.apply(object, config)
            } else {
                Ok(())
            };
            is_whole &= applied.is_ok();
            let message = applied.as_ref().err().map_or("", |error| &error.message);
            statuses.push(json!({
                "resourceMeta": {"ordinal": ordinal, "kind": object["kind"], "name": name_of(object), "namespace": namespace_of(object)},
                "conditions": [timeless("Applied", applied.is_ok(), message, work)],
                "statusFeedback": {"values": self.feedback(object, config)?},
            }));
        }
        if is_new && is_whole {
            self.applied.push(version);
        }

        let conditions = ["Applied", "Available"].map(|kind| timeless(kind, is_whole, "", work));
        let status = json!({"conditions": conditions, "resourceStatus": {"manifests": statuses}});
        if work["status"] != status {
            self.hub.try_patch_status(
                "ManifestWork",
                namespace_of(work),
                name_of(work),
                &status,
            )?;
        }
        Ok(())
    }

    fn find(&self, object: &Value) -> Answer<Option<Value>> {
        self.local
            .try_find(text(&object["kind"]), namespace_of(object), name_of(object))
    }

    fn apply(&self, object: &Value, config: &Value) -> Answer<()> {
        if config["updateStrategy"]["type"] == "CreateOnly" && self.find(object)?.is_some() {
            return Ok(());
        }
        let mut object = object.clone();
        if object["spec"]["containers"][0]["image"] == WorkAgent::IMAGE {
            object["metadata"]["annotations"] = json!({"testbed/behaviour": "manual"});
        }
        self.local.try_apply(&object).map(drop)
    }

    /// As upstream, it gives the first match of each path, and only text.
    fn feedback(&self, object: &Value, config: &Value) -> Answer<Vec<Value>> {
        let paths = items(&config["feedbackRules"][0]["jsonPaths"]);
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let live = self.find(object)?.unwrap_or_default();
        let values = paths.iter().filter_map(|rule| {
            let found = live
                .query(&format!("${}", text(&rule["path"])))
                .expect("a JSONPath");
            let value = json!({"type": "String", "string": found.first()?.as_str()?});
            Some(json!({"name": rule["name"], "fieldValue": value}))
        });
        Ok(values.collect())
    }
}

fn config_of<'a>(work: &'a Value, object: &Value) -> &'a Value {
    let resource = format!("{}s", text(&object["kind"]).to_lowercase());
    let mut configs = items(&work["spec"]["manifestConfigs"]).iter();
    let found = configs.find(|config| {
        let identifier = &config["resourceIdentifier"];
        identifier["resource"] == *resource && identifier["name"] == name_of(object)
    });
    found.unwrap_or(&Value::Null)
}

/// A condition that stays the same from round to round.
fn timeless(kind: &str, holds: bool, message: &str, work: &Value) -> Value {
    let mut condition = condition(kind, holds, "Simulated", message);
    condition["lastTransitionTime"] = work["metadata"]["creationTimestamp"].clone();
    condition["observedGeneration"] = work["metadata"]["generation"].clone();
    condition
}
