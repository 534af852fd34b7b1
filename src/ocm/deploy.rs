//! From settings to a running operator and its resource, through the same engine as any other bundle.

use serde_json::Value;

use super::settings::Settings;
use super::{NAMESPACE, refusal};
use crate::cluster::{Cluster, Resource};
use crate::diagnose::Scope;
use crate::failure::Result;
use crate::finding::Finding;
use crate::manifest::Json;
use crate::stack::{InstallId, ReadyRule, Stack};
use crate::wait::{self, Target};
use crate::{install, render};

/// How a command that installs is to go about it.
#[derive(Clone, Default)]
pub(crate) struct Run {
    pub dry_run: bool,
    pub wait: bool,
    /// Go ahead in spite of a downgrade, or of a cluster that belongs elsewhere.
    pub force: bool,
    pub install: install::Options,
}

fn resource_name(settings: &Settings) -> &str {
    settings
        .values
        .at("name")
        .as_str()
        .unwrap_or(settings.side.operator)
}

fn stack(settings: &Settings) -> Result<Stack> {
    let is_alone = settings.values.at("operator") == false && settings.is_hosted();
    let name = if is_alone {
        resource_name(settings)
    } else {
        settings.side.bundle
    };
    let id = InstallId {
        namespace: NAMESPACE.into(),
        name: name.into(),
    };
    let values = settings
        .values
        .entries("")
        .map(|(key, value)| (key.clone(), value.clone()));
    render::embedded(settings.side.bundle, id, values.collect())
}

pub(super) fn objects(settings: &Settings) -> Result<Vec<Value>> {
    Ok(stack(settings)?
        .objects()
        .map(|object| object.value.clone())
        .collect())
}

/// Returns the objects of the install.
pub(super) async fn deploy(
    cluster: &Cluster,
    settings: &Settings,
    run: &Run,
) -> Result<Vec<Value>> {
    settings.check(run.force)?;
    if !settings.values.is_true("createNamespace")
        && cluster
            .get(&Resource::NAMESPACES, None, NAMESPACE)
            .await?
            .is_none()
    {
        let finding = Finding::certain(
            "namespace-missing",
            format!("The namespace {NAMESPACE} does not exist, and may not be created."),
        );
        return Err(refusal(finding.fix(format!(
            "Leave out --create-namespace=false, or create it:\n  kubectl create namespace {NAMESPACE}"
        ))));
    }
    let mut stack = stack(settings)?;
    if run.wait
        && settings.changes_images()
        && stack
            .components
            .iter()
            .any(|component| component.name == "operator")
    {
        // Otherwise the old operator would roll out the new images, and its word would end the wait.
        let resources = stack
            .components
            .iter_mut()
            .filter(|component| !component.ready.is_empty());
        resources.for_each(|component| component.needs.push("operator".into()));
    }
    let objects = stack.objects().map(|object| object.value.clone()).collect();
    let mut options = run.install.clone();
    options.apply.no_wait = !run.wait;
    let mut prepared = install::prepare(cluster, stack, &options).await?;
    if !run.dry_run {
        free_leadership(cluster, settings).await;
        prepared.apply(cluster).await?;
        if run.wait && settings.is_installed() && settings.values.at("agent") != false {
            await_new_pods(cluster, settings, options.apply.waiting).await?;
        }
    }
    Ok(objects)
}

/// clusteradm's `unjoin` leaves the operator's lease held, which would keep the next one idle for over two minutes.
/// This only saves time, so a failure is none of the install's.
async fn free_leadership(cluster: &Cluster, settings: &Settings) -> Option<bool> {
    let side = settings.side;
    let lease = cluster
        .get(&Resource::LEASES, Some(NAMESPACE), side.lease)
        .await
        .ok()??;
    let (holder, _) = lease.text("spec.holderIdentity").split_once('_')?;
    let holder = cluster
        .get(&Resource::PODS, Some(NAMESPACE), holder)
        .await
        .ok()?;
    if side.deployment(cluster).await.ok()?.is_some()
        || holder.is_some_and(|pod| !pod.is_terminating())
    {
        return None;
    }
    cluster
        .delete(
            &Resource::LEASES,
            Some(NAMESPACE),
            side.lease,
            Some(lease.uid()),
        )
        .await
        .ok()
}

/// Whether `deploy` would write anything.
pub(super) async fn would_change(cluster: &Cluster, settings: &Settings) -> Result<bool> {
    let plan = crate::plan::Plan::build(cluster, stack(settings)?, Default::default()).await?;
    Ok(plan
        .items()
        .any(|item| item.action != crate::plan::Action::Unchanged))
}

/// The operator's conditions count old pods as ready, so its Deployments are followed one by one.
async fn await_new_pods(
    cluster: &Cluster,
    settings: &Settings,
    options: wait::Options,
) -> Result<()> {
    let resource = cluster
        .get(&settings.side.resource, None, resource_name(settings))
        .await?
        .unwrap_or_default();
    let mut targets = Vec::new();
    for related in resource
        .items("status.relatedResources")
        .iter()
        .filter(|related| related.text("resource") == "deployments")
    {
        let (namespace, name) = (related.text("namespace"), related.text("name"));
        // The list is never pruned, so it may name what a gate has since turned off.
        if cluster
            .get(&Resource::DEPLOYMENTS, Some(namespace), name)
            .await?
            .is_some()
        {
            targets.push(Target::new(&Resource::DEPLOYMENTS, Some(namespace), name));
        }
    }
    let scope: Scope = targets
        .iter()
        .map(|target| (target.key.clone(), None))
        .collect();
    wait::until_ready(cluster, "components", targets, &scope, options)
        .await
        .map(drop)
}

/// Waits for the agents that run only once the hub has accepted the cluster.
pub(super) async fn await_available(
    cluster: &Cluster,
    settings: &Settings,
    options: wait::Options,
) -> Result<()> {
    let rule = ReadyRule {
        kind: "Klusterlet".into(),
        conditions: [("Available".into(), "True".into())].into(),
        ..ReadyRule::default()
    };
    let target = Target::new(&settings.side.resource, None, resource_name(settings)).by_rule(rule);
    let scope = Scope::from([(target.key.clone(), None)]);
    wait::until_ready(cluster, "work agent", vec![target], &scope, options)
        .await
        .map(drop)
}
