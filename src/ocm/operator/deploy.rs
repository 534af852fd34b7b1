//! From settings to a running operator and its resource, through the same engine as any other bundle.

use serde_json::Value;

use super::settings::Settings;
use super::side::Side;
use super::{downgrade, options};
use crate::cluster::{Cluster, Resource};
use crate::deletion::ocm::operator::stale_lease;
use crate::diagnose::Scope;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::ocm::{NAMESPACE, OperatorResource};
use crate::ocm::api::{RunMode, refusal};
use crate::ocm::removal;
use crate::plan::{Action, Plan};
use crate::stack::{Component, InstallId, ReadyRule, Stack};
use crate::wait::{self, Target};
use crate::{install, render, text};

/// How a command that installs is to go about it.
#[derive(Clone, Default)]
pub(crate) struct Run {
    pub mode: RunMode,
    pub wait: bool,
    /// Go ahead in spite of a downgrade, or of a cluster that belongs elsewhere.
    pub force: bool,
    pub install: install::Options,
    pub history: install::HistoryOptions,
}

/// A hosted klusterlet is an install of its own, beside the operator's.
fn stack(settings: &Settings) -> Result<Stack> {
    let is_alone = settings.values.at("operator") == false && settings.as_klusterlet().is_hosted();
    let name = if is_alone {
        settings.resource_name()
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

/// The objects that `deploy` would install.
pub(in crate::ocm) fn objects(settings: &Settings) -> Result<Vec<Value>> {
    Ok(objects_of(&stack(settings)?))
}

fn objects_of(stack: &Stack) -> Vec<Value> {
    stack.objects().map(|object| object.value.clone()).collect()
}

/// Refuses settings that cannot work, and a downgrade.
pub(in crate::ocm) async fn check(cluster: &Cluster, settings: &Settings, run: &Run) -> Result<()> {
    options::validate(settings)?;
    if !run.force {
        downgrade::refuse(cluster, settings).await?;
    }

    let may_create = settings.values.is_true("createNamespace");
    if may_create
        || cluster
            .get(&Resource::NAMESPACES, None, NAMESPACE)
            .await?
            .is_some()
    {
        return Ok(());
    }
    let cause = format!("The namespace {NAMESPACE} does not exist, and may not be created.");
    Err(refusal(Finding::certain(FindingId::NamespaceMissing, cause).fix(format!(
        "Leave out --create-namespace=false, or create it:\n  kubectl create namespace {NAMESPACE}"
    ))))
}

/// Installs or updates, and returns the objects of the install.
pub(in crate::ocm) async fn deploy(
    cluster: &Cluster,
    settings: &Settings,
    run: &Run,
) -> Result<Vec<Value>> {
    check(cluster, settings, run).await?;

    let mut stack = stack(settings)?;
    if run.wait && settings.changes_images() {
        put_operator_first(&mut stack);
    }
    let objects = objects_of(&stack);
    let awaits_pods = run.wait && settings.is_installed() && settings.values.at("agent") != false;
    // Only a failure of the install itself is rolled back.
    if awaits_pods && run.history.rollback_on_failure {
        add_wait_for(&mut stack, &components(cluster, settings).await?);
    }

    let mut options = run.install.clone();
    options.apply.no_wait = !run.wait;
    let id = stack.id.clone();
    let mut prepared = install::prepare(cluster, stack, &options).await?;
    if run.mode == RunMode::DryRun {
        return Ok(objects);
    }

    // This only saves time, so its failure is none of the install's.
    let _ = free_leadership(cluster, settings.side).await;
    prepared.history = run.history;
    if let Err(failure) = prepared.apply(cluster).await {
        return Err(with_way_back(failure, cluster, &id, prepared.way_back()));
    }
    if awaits_pods && !run.history.rollback_on_failure {
        await_new_pods(cluster, settings, options.apply.waiting).await?;
    }
    Ok(objects)
}

fn with_way_back(
    failure: Failure,
    cluster: &Cluster,
    id: &InstallId,
    revision: Option<u32>,
) -> Failure {
    let Some(revision) = revision else {
        return failure;
    };
    let way_back = format!(
        "To go back to the last revision that worked:\n  hubwright rollback {} {revision} -n {NAMESPACE} --context {}",
        text::shell(&id.name),
        text::shell(&cluster.endpoint().context)
    );
    let fixes: Vec<String> = failure.fix.iter().cloned().chain([way_back]).collect();
    failure.fix(fixes.join("\n"))
}

/// Adds a last step that waits for these Deployments.
fn add_wait_for(stack: &mut Stack, deployments: &[ObjectKey]) {
    let ready = deployments.iter().map(|key| ReadyRule {
        group: Some(key.group.clone()),
        kind: key.kind.clone(),
        namespace: key.namespace.clone(),
        name: Some(key.name.clone()),
        ..ReadyRule::default()
    });
    let step = Component {
        name: "components".into(),
        needs: stack
            .components
            .iter()
            .map(|component| component.name.clone())
            .collect(),
        ready: ready.collect(),
        ..Component::default()
    };
    stack.components.push(step);
}

/// Otherwise the old operator would roll out the new images, and its word would end the wait.
fn put_operator_first(stack: &mut Stack) {
    if stack
        .components
        .iter()
        .all(|component| component.name != "operator")
    {
        return;
    }
    for component in &mut stack.components {
        if !component.ready.is_empty() {
            component.needs.push("operator".into());
        }
    }
}

/// clusteradm's `unjoin` leaves the operator's lease held, which would keep the next one idle for over two minutes.
async fn free_leadership(cluster: &Cluster, side: &Side) -> Result<()> {
    let Some(lease) = cluster
        .get(&Resource::LEASES, Some(NAMESPACE), side.lease)
        .await?
    else {
        return Ok(());
    };
    let Some((pod, _)) = lease.text("spec.holderIdentity").split_once('_') else {
        return Ok(());
    };

    let holder = cluster.get(&Resource::PODS, Some(NAMESPACE), pod).await?;
    let deployment = side.deployment(cluster).await?;
    let decision = stale_lease(&lease, deployment.as_ref(), holder.as_ref());
    removal::remove(cluster, "old lease", decision, RunMode::Write).await
}

/// Whether `deploy` would write anything.
pub(in crate::ocm) async fn would_change(cluster: &Cluster, settings: &Settings) -> Result<bool> {
    let plan = Plan::build(cluster, stack(settings)?, Default::default()).await?;
    Ok(plan.items().any(|item| item.action != Action::Unchanged))
}

/// The Deployments that the operator has made, and that exist.
async fn components(cluster: &Cluster, settings: &Settings) -> Result<Vec<ObjectKey>> {
    let resource = cluster
        .get(&settings.side.resource, None, settings.resource_name())
        .await?
        .unwrap_or_default();

    let mut keys = Vec::new();
    for (namespace, name) in OperatorResource(&resource).deployments() {
        let deployment = cluster
            .get(&Resource::DEPLOYMENTS, Some(namespace), name)
            .await?;
        keys.extend(deployment.as_ref().map(ObjectKey::of));
    }
    Ok(keys)
}

/// The operator's conditions count old pods as ready, so its Deployments are followed one by one.
async fn await_new_pods(
    cluster: &Cluster,
    settings: &Settings,
    options: wait::Options,
) -> Result<()> {
    let targets: Vec<Target> = components(cluster, settings)
        .await?
        .iter()
        .map(|key| Target::new(&Resource::DEPLOYMENTS, key.namespace.as_deref(), &key.name))
        .collect();
    let scope: Scope = targets
        .iter()
        .map(|target| (target.key.clone(), None))
        .collect();
    wait::until_ready(cluster, "components", targets, &scope, options).await?;
    Ok(())
}

/// For an upgrade: an operator that runs elsewhere is another product's, and a second one would fight it.
pub(in crate::ocm) async fn require_operator(cluster: &Cluster, side: &Side) -> Result<()> {
    if side.deployment(cluster).await?.is_some() {
        return Ok(());
    }
    let message = format!(
        "There is no Deployment/{} in {NAMESPACE} to upgrade.",
        side.operator
    );
    Err(Failure::new(Exit::Failed, message).fix(
        "Upgrade it with the tool that installed it. If it was deleted, run init or join again.",
    ))
}
