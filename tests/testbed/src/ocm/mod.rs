//! A stand-in for Open Cluster Management's programs, after what its 1.3.1 release was observed to do.
//!
//! Each part works only while its Deployment has a ready pod. The operators act with their own service accounts, and
//! the agent with the bootstrap Secret and then its certificate, so a wrong role or credential fails as it really
//! would. ManifestWorks are delivered only by a [`WorkAgent`]. Nothing schedules placements, renews leases or uses a proxy.

mod agent;
mod hub;
mod hub_objects;
mod klusterlet;
mod objects;
mod operator;
mod programs;
mod registration;
mod work_agent;

use std::sync::Arc;

use serde_json::Value;

use crate::api::Api;
use crate::cluster::Cluster;
use crate::controller::Controller;
use crate::nodes::Scripts;
use crate::wait::{is_deleted, items, name_of, namespace_of};
use operator::Operator;
pub use work_agent::WorkAgent;

/// Plays whatever part of OCM gets installed on a cluster: the hub, a klusterlet or both. Stops when dropped.
#[must_use]
pub struct Ocm {
    _controller: Controller,
}

/// What every part sees in one round.
struct World {
    admin: Api,
    ca: String,
    scripts: Arc<Scripts>,
    deployments: Vec<Value>,
}

impl Ocm {
    pub fn simulate(cluster: &Cluster) -> Self {
        let (admin, scripts) = (Api::clone(cluster), cluster.nodes.scripts.clone());
        let mut world = World {
            admin,
            ca: cluster.ca(),
            scripts,
            deployments: Vec::new(),
        };
        let (mut hub, mut klusterlet) = (
            Operator::new("hub", "ClusterManager"),
            Operator::new("klusterlet", "Klusterlet"),
        );
        let mut agents = agent::Agents::default();
        let controller = Controller::start(move || {
            let Ok(deployments) = world.admin.try_list("Deployment", "") else {
                return;
            };
            world.deployments = deployments;
            hub.round(&world, |session, resource| {
                hub::reconcile(&world, session, resource)
            });
            klusterlet.round(&world, |session, resource| {
                klusterlet::reconcile(&world, session, resource, &mut agents)
            });
            // A conflict or an outage is overcome by the next round.
            let _ = registration::round(&world);
        });
        Self {
            _controller: controller,
        }
    }
}

impl World {
    fn deployment(&self, namespace: &str, name: &str) -> Option<&Value> {
        self.deployments
            .iter()
            .find(|found| namespace_of(found) == namespace && name_of(found) == name)
    }

    fn is_running(&self, namespace: &str, name: &str) -> bool {
        self.deployment(namespace, name).is_some_and(has_ready_pod)
    }

    /// How many of the pods that a Deployment should have are not ready. As upstream, this counts old pods too.
    fn unavailable(&self, namespace: &str, name: &str, wanted: u64) -> u64 {
        let ready = self
            .deployment(namespace, name)
            .and_then(|found| found["status"]["readyReplicas"].as_u64());
        wanted.saturating_sub(ready.unwrap_or(0))
    }
}

fn has_ready_pod(deployment: &Value) -> bool {
    !is_deleted(deployment)
        && deployment["status"]["readyReplicas"]
            .as_u64()
            .is_some_and(|ready| ready > 0)
}

/// Whether a feature gate is on in one section of a ClusterManager's spec.
fn gate(resource: &Value, section: &str, feature: &str, default: bool) -> bool {
    let gates = items(&resource["spec"][section]["featureGates"]);
    gates
        .iter()
        .find(|gate| gate["feature"] == feature)
        .map_or(default, |gate| gate["mode"] == "Enable")
}
