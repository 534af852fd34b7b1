//! The hub's operator.

use serde_json::{Value, json};

use super::World;
use super::hub_objects::{NAMESPACE, definitions, deployments, foundations, webhooks};
use super::objects::{condition, reference, report, set_finalizers};
use super::operator::Session;
use crate::api::Answer;
use crate::wait::{is_deleted, name_of};

const FINALIZER: &[&str] = &["operator.open-cluster-management.io/cluster-manager-cleanup"];
/// How many of the definitions, from the first, are gone before anything else is touched.
const DRAINED_FIRST: usize = 4;

pub(super) fn reconcile(world: &World, session: &mut Session, manager: &Value) -> Answer<()> {
    if is_deleted(manager) {
        return clean_up(world, session, manager);
    }
    if set_finalizers(&session.api, manager, FINALIZER, true)? {
        return Ok(());
    }
    let deployments = deployments(manager);
    let is_rolling = |name: &&str| world.unavailable(NAMESPACE, name, 1) > 0;
    let rolling: Vec<_> = deployments.iter().map(name_of).filter(is_rolling).collect();
    let mut related = Vec::new();
    let mut conditions = vec![condition(
        "ValidFeatureGates",
        true,
        "FeatureGatesAllValid",
        "Feature gates are all valid",
    )];
    for (failure, objects) in [
        ("CRDApplyFailed", definitions()),
        ("HubResourceApplyFailed", foundations(&world.ca)),
        ("RuntimeResourceApplyFailed", deployments.clone()),
        (
            "WebhookApplyFailed",
            if rolling.is_empty() {
                webhooks(&world.ca)
            } else {
                Vec::new()
            },
        ),
    ] {
        if let Err(error) = session.ensure(manager, &objects) {
            conditions.push(condition("Applied", false, failure, &error.message));
            report(
                &session.api,
                manager,
                conditions,
                json!({"observedGeneration": manager["metadata"]["generation"]}),
            )?;
            return Err(error);
        }
        related.extend(objects.iter().map(reference));
    }
    conditions.extend([
        condition(
            "Applied",
            true,
            "ClusterManagerApplied",
            "Components of cluster manager are applied",
        ),
        progressing(&rolling),
        degraded(
            manager,
            "Registration",
            "Registration is managing credentials",
            &rolling,
        ),
        degraded(
            manager,
            "Placement",
            "Placement is scheduling placement decisions",
            &rolling,
        ),
    ]);
    let status = json!({"observedGeneration": manager["metadata"]["generation"], "relatedResources": related});
    report(&session.api, manager, conditions, status)
}

fn progressing(rolling: &[&str]) -> Value {
    if rolling.is_empty() {
        return condition(
            "Progressing",
            false,
            "ClusterManagerUpToDate",
            "Components of cluster manager are up to date",
        );
    }
    let message = format!("Deployments {} is still rolling", rolling.join(","));
    condition(
        "Progressing",
        true,
        "ClusterManagerDeploymentRolling",
        &message,
    )
}

fn degraded(manager: &Value, component: &str, when_well: &str, rolling: &[&str]) -> Value {
    let (kind, word) = (format!("Hub{component}Degraded"), component.to_lowercase());
    let mut condition = match rolling.iter().find(|name| name.contains(&word)) {
        None => condition(&kind, false, &format!("{component}Functional"), when_well),
        Some(name) => {
            let message = format!(
                "1 of requested instances are unavailable of {word} deployment {NAMESPACE:?} {name:?}"
            );
            condition(&kind, true, &format!("Unavailable{component}Pod"), &message)
        }
    };
    condition["observedGeneration"] = manager["metadata"]["generation"].clone();
    condition
}

fn clean_up(world: &World, session: &Session, manager: &Value) -> Answer<()> {
    let definitions = definitions();
    for definition in &definitions[..DRAINED_FIRST] {
        session.remove([definition])?;
        if session
            .api
            .try_find("CustomResourceDefinition", "", name_of(definition))?
            .is_some()
        {
            return Ok(());
        }
    }
    session.remove(
        definitions
            .iter()
            .chain(&webhooks(&world.ca))
            .chain(foundations(&world.ca).iter().rev()),
    )?;
    set_finalizers(&session.api, manager, FINALIZER, false).map(drop)
}
