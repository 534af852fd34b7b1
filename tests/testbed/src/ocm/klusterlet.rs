//! The managed cluster's operator.

use serde_json::{Value, json};

use super::World;
use super::agent::{Agents, Connection};
use super::objects::{
    account, condition, definition, deployment, namespace, reference, report, set_finalizers,
};
use super::operator::Session;
use crate::api::Answer;
use crate::wait::{is_deleted, name_of, text};

const FINALIZER: &[&str] = &["operator.open-cluster-management.io/klusterlet-cleanup"];
/// More than the operator holds itself, so it needs `escalate` and `bind`.
const AGENT_RULES: &str = "
    core secrets,configmaps WRITE
    cluster.ocm clusterclaims READ
    work.ocm appliedmanifestworks WRITE";

/// Where one Klusterlet's agents run. In singleton mode they are one Deployment.
struct Layout<'a> {
    klusterlet: &'a Value,
    namespace: &'a str,
    registration: String,
    work: String,
}

pub(super) fn reconcile(
    world: &World,
    session: &mut Session,
    klusterlet: &Value,
    agents: &mut Agents,
) -> Answer<()> {
    let layout = Layout::of(klusterlet);
    if is_deleted(klusterlet) {
        session.remove(
            layout
                .deployments(0)
                .iter()
                .chain(layout.foundations().iter().rev()),
        )?;
        return set_finalizers(&session.api, klusterlet, FINALIZER, false).map(drop);
    }
    if set_finalizers(&session.api, klusterlet, FINALIZER, true)? {
        return Ok(());
    }
    let bootstrap = session
        .api
        .try_find("Secret", layout.namespace, "bootstrap-hub-kubeconfig")?;
    let is_running = world.is_running(layout.namespace, &layout.registration);
    let Connection {
        condition: connection,
        has_certificate,
    } = agents.of(klusterlet).round(
        &world.admin,
        klusterlet,
        layout.namespace,
        bootstrap.as_ref(),
        is_running,
    );
    // The work agent is held back until there is a certificate for it.
    let work_replicas = u64::from(has_certificate || layout.work == layout.registration);

    let mut related = Vec::new();
    let definitions = vec![
        definition("work", "AppliedManifestWork", "Cluster", &["v1"]),
        definition("cluster", "ClusterClaim", "Cluster", &["v1alpha1"]),
    ];
    let generation = &klusterlet["metadata"]["generation"];
    for (failure, objects) in [
        ("CRDApplyFailed", definitions),
        ("ManagedClusterResourceApplyFailed", layout.foundations()),
        ("KlusterletApplyFailed", layout.deployments(work_replicas)),
    ] {
        if let Err(error) = session.ensure(klusterlet, &objects) {
            let failed = vec![condition("Applied", false, failure, &error.message)];
            report(
                &session.api,
                klusterlet,
                failed,
                json!({"observedGeneration": generation}),
            )?;
            return Err(error);
        }
        related.extend(
            objects
                .iter()
                .filter(|object| object["kind"] != "Namespace")
                .map(reference),
        );
    }
    let mut conditions = vec![
        layout.available(world),
        layout.degraded(
            world,
            "RegistrationDesiredDegraded",
            &layout.registration,
            1,
        ),
        layout.degraded(world, "WorkDesiredDegraded", &layout.work, work_replicas),
        connection,
    ];
    conditions
        .iter_mut()
        .for_each(|condition| condition["observedGeneration"] = generation.clone());
    conditions.extend([
        condition(
            "ValidFeatureGates",
            true,
            "FeatureGatesAllValid",
            "Feature gates are all valid",
        ),
        condition(
            "Applied",
            true,
            "KlusterletApplied",
            "Klusterlet Component Applied",
        ),
    ]);
    report(
        &session.api,
        klusterlet,
        conditions,
        json!({"observedGeneration": generation, "relatedResources": related}),
    )
}

impl<'a> Layout<'a> {
    fn of(klusterlet: &'a Value) -> Self {
        let (name, mode) = (
            name_of(klusterlet),
            text(&klusterlet["spec"]["deployOption"]["mode"]),
        );
        let own = klusterlet["spec"]["namespace"]
            .as_str()
            .unwrap_or("open-cluster-management-agent");
        let [registration, work] = if mode.starts_with("Singleton") {
            ["", ""]
        } else {
            ["-registration", "-work"]
        }
        .map(|part| format!("{name}{part}-agent"));
        Self {
            klusterlet,
            namespace: if mode.ends_with("Hosted") { name } else { own },
            registration,
            work,
        }
    }

    fn foundations(&self) -> Vec<Value> {
        let name = name_of(self.klusterlet);
        let mut objects = vec![
            namespace(self.namespace),
            namespace("open-cluster-management-agent-addon"),
        ];
        for part in ["registration", "work"] {
            let (account_name, role) =
                (format!("{name}-{part}-sa"), format!("{name}-{part}:agent"));
            objects.extend(account(self.namespace, &account_name, &role, AGENT_RULES));
        }
        objects
    }

    fn deployments(&self, work_replicas: u64) -> Vec<Value> {
        let make = |name, image, replicas| {
            deployment(
                self.namespace,
                name,
                name,
                &self.klusterlet["spec"][image],
                replicas,
            )
        };
        if self.work == self.registration {
            return vec![make(&self.work, "imagePullSpec", 1)];
        }
        vec![
            make(&self.registration, "registrationImagePullSpec", 1),
            make(&self.work, "workImagePullSpec", work_replicas),
        ]
    }

    fn available(&self, world: &World) -> Value {
        let namespace = self.namespace;
        let mut names = vec![self.registration.as_str(), &self.work];
        names.dedup();
        match names.iter().find(|name| !world.is_running(namespace, name)) {
            Some(name) => {
                let message = format!(
                    "0 of requested instances are available of deployment {namespace:?} {name:?}"
                );
                condition("Available", false, "NoAvailablePods", &message)
            }
            None => condition(
                "Available",
                true,
                "KlusterletAvailable",
                &format!("deployments are ready: {}", names.join(",")),
            ),
        }
    }

    fn degraded(&self, world: &World, kind: &str, name: &str, wanted: u64) -> Value {
        let namespace = self.namespace;
        match world.unavailable(namespace, name, wanted) {
            0 => condition(
                kind,
                false,
                "DeploymentsFunctional",
                &format!("deployments replicas are desired: {wanted}"),
            ),
            missing => {
                let message = format!(
                    "{missing} of requested instances are unavailable of deployment {namespace:?} {name:?}"
                );
                condition(kind, true, "UnavailablePods", &message)
            }
        }
    }
}
