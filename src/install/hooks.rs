//! Running a chart's hooks for the events that are no install or upgrade: delete and test.

use crate::apply::{self, ApplyResults, Run};
use crate::cluster::Cluster;
use crate::deletion::replace;
use crate::diagnose::Scope;
use crate::failure::Result;
use crate::manifest::{Json, Object, ObjectKey};
use crate::plan::{Action, Plan};
use crate::release::{Lock, Record, snapshots};
use crate::stack::{ChartInfo, Component, InstallId, Stack};
use crate::{render, wait};

/// Whether a chart's hooks are run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Hooks {
    #[default]
    Run,
    Skip,
}

/// The hooks of one event, in the order in which they run.
pub(super) fn components(install: &InstallId, chart: &ChartInfo, event: &str) -> Vec<Component> {
    let hooks = chart
        .contents
        .hooks
        .iter()
        .map(|hook| Object::generated(hook.object.clone(), &hook.template));
    render::hook_components(&install.name, hooks.collect(), event)
}

/// The chart of the install's last revision, with its hooks. `None` if it is no chart.
pub(super) async fn chart_of(cluster: &Cluster, record: &Record) -> Result<Option<ChartInfo>> {
    match record.history.last() {
        Some(last) if record.is_helm_release() => {
            Ok(snapshots::load(cluster, &record.id, last).await?.chart)
        }
        _ => Ok(None),
    }
}

/// Runs the hooks of one event to their end, and returns them.
pub(super) async fn run(
    cluster: &Cluster,
    lock: &Lock,
    chart: Option<&ChartInfo>,
    event: &str,
    waiting: wait::Options,
) -> Result<Vec<ObjectKey>> {
    let components = chart
        .map(|chart| components(&lock.id, chart, event))
        .unwrap_or_default();
    if components.is_empty() {
        return Ok(Vec::new());
    }
    let stack = Stack {
        id: lock.id.clone(),
        components,
        ..Stack::default()
    };
    let mut plan = Plan::arranged(cluster, stack).await?;
    replace_earlier_runs(cluster, &mut plan).await?;

    let scope: Scope = plan
        .items()
        .map(|item| (item.key.clone(), Some(item.object.origin.clone())))
        .collect();
    let run = Run {
        cluster,
        plan: &plan,
        locks: std::slice::from_ref(lock),
        results: &ApplyResults::default(),
        scope: &scope,
        options: apply::Options {
            waiting,
            ..apply::Options::default()
        },
    };
    run.execute().await?;
    Ok(plan.items().map(|item| item.key.clone()).collect())
}

async fn replace_earlier_runs(cluster: &Cluster, plan: &mut Plan) -> Result<()> {
    for item in plan.steps.iter_mut().flat_map(|step| &mut step.items) {
        let Some(resource) = &item.resource else {
            continue;
        };
        if let Some(earlier) = cluster
            .get(resource, item.key.namespace.as_deref(), &item.key.name)
            .await?
        {
            item.replaces = replace::earlier_hook(resource, &item.key, earlier.uid());
            item.action = if item.replaces.is_some() {
                Action::Recreate
            } else {
                Action::Unchanged
            };
        }
    }
    Ok(())
}

/// Runs a chart's tests, and returns those that ran.
pub(crate) async fn test(
    cluster: &Cluster,
    record: &Record,
    waiting: wait::Options,
) -> Result<Vec<ObjectKey>> {
    let chart = chart_of(cluster, record).await?;
    let (lock, _) = Lock::acquire(cluster, record).await?;
    let tests = async {
        let mut ran = run(cluster, &lock, chart.as_ref(), "test", waiting).await?;
        // The name that Helm 2 had for the event, and that many charts still use.
        ran.extend(run(cluster, &lock, chart.as_ref(), "test-success", waiting).await?);
        Ok(ran)
    };
    let result: Result<Vec<ObjectKey>> = tests.await;

    let released = lock.release(&cluster.after(&result), None).await;
    result.and_then(|ran| released.map(|()| ran))
}
