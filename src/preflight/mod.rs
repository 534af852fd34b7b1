//! Checks derived from the objects themselves, run before anything is written.
//!
//! A check refuses only what cannot work, counting what the stack itself brings. Doubt is a
//! warning. The folders group the checks by what they look at: `files`, the `cluster`, the `pods`
//! that will be made, and the `requirements` that a stack states.

mod check;
mod cluster;
mod context;
mod dry_run;
mod facts;
mod files;
mod images;
mod options;
mod planned;
mod pods;
mod refusal;
mod registry;
mod requirements;
mod results;
mod skips;

pub(crate) use options::{Options, SKIP_VARIABLE};

use crate::cluster::Cluster;
use crate::event::{Events, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::plan::Plan;
use crate::stack::Stack;
use check::{Check, Outcome, pinned, unless_doubted};
use cluster::{autoscaler as nodes, namespaces as served, terminating, version, webhooks};
use context::{AT_ONCE, CheckContext};
use pods::workload;
use results::{CheckResults, STEP};
use skips::Skips;

/// What an install does after preflight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Go,
    /// Something that was being deleted has gone, so the plan is out of date.
    PlanAgain,
}

/// The `preflight` step of an install. Warnings become notices; refusals come back together, with
/// exit code 3.
pub(crate) async fn run(cluster: &Cluster, plan: &Plan, options: &Options) -> Result<Verdict> {
    let Some(skips) = begin_step(options, cluster.events())? else {
        return Ok(Verdict::Go);
    };
    let mut context = CheckContext::new(cluster, plan, skips);
    context.package = options.package.as_deref();

    let terminating = terminating::find(&context).await;
    if !terminating.is_empty() && !options.report_only {
        terminating.wait(cluster).await?;
        return Ok(Verdict::PlanAgain);
    }

    let results = run_checks(&context, terminating.findings(cluster).await).await;
    if cluster.deadline().remaining().is_zero() {
        return Err(out_of_time(cluster.events()));
    }
    results.conclude(cluster.events())?;
    Ok(Verdict::Go)
}

/// The checks that need no cluster.
pub(crate) fn check_files(stack: &Stack, options: &Options, events: &Events) -> Result<()> {
    let Some(skips) = begin_step(options, events)? else {
        return Ok(());
    };
    let stacks = stack.with_used();
    let mut results = CheckResults::new(&skips);

    let noticed = stacks.iter().flat_map(|stack| stack.findings.clone());
    results.add(files::LOADING, Ok(noticed.collect()));
    let entries = files::offline_entries(&stacks);
    results.add(cluster::kinds::CHECK, Ok(files::removed_apis(&entries)));
    files::check(&entries, &[], &mut results);
    if let Some(package) = &options.package {
        let lacking = images::packaged::lacking(stack.images.iter(), package);
        results.add(images::packaged::CHECK, Ok(lacking.collect()));
    }

    if stacks.iter().any(|stack| !stack.vendor_checks.is_empty()) {
        results.add(
            requirements::troubleshoot::CHECK,
            Err("it needs a cluster".into()),
        );
    }
    results.conclude(events)
}

/// Announces the step. `None` if all of it is skipped.
fn begin_step(options: &Options, events: &Events) -> Result<Option<Skips>> {
    let skips = options.skips()?;
    if skips.everything() {
        events.step(STEP, StepState::Skipped, "");
        return Ok(None);
    }
    events.step(STEP, StepState::Running, "");
    Ok(Some(skips))
}

/// Asks the cluster everything side by side, and then adds up the answers in a fixed order.
async fn run_checks<'a>(
    context: &'a CheckContext<'_>,
    terminating: Vec<Finding>,
) -> CheckResults<'a> {
    let of_pods = async {
        let workloads = pods::admission::gather(context).await;
        let mut outcomes = registry::run_pod_checks(context, &workloads).await;
        if let Some(package) = context.package {
            let found = images::packaged::check(context, &workloads, package).await;
            outcomes.push((images::packaged::CHECK, found));
        }
        let refused = refusal::of_pods(context, &workloads).await;
        outcomes.push((Check::DRY_RUN, Ok(refused)));
        outcomes
    };
    let (answers, of_cluster, of_pods) = tokio::join!(
        dry_run::ask(context),
        registry::run_plan_checks(context),
        Box::pin(of_pods)
    );

    let mut results = CheckResults::new(&context.skips);
    let installs = context.plan.installs.iter();
    let noticed = installs.flat_map(|install| install.findings.clone());
    results.add(files::LOADING, Ok(noticed.collect()));
    let server = context.cluster.version();
    results.add(version::CHECK, version::check(server, context.plan));

    let explained = files::check_with_answers(context, &answers, &mut results).await;
    let refused = refusal::of_objects(context, &answers, &explained).await;
    results.add(Check::DRY_RUN, Ok(refused.findings));
    results.add(Check::OWNERS, Ok(refusal::of_keepers(context.plan)));
    results.add(terminating::CHECK, Ok(terminating));

    for (check, outcome) in of_cluster.into_iter().chain(of_pods) {
        results.add(check, outcome);
    }
    results.add_unexplained(refused.unless_explained);
    results
}

fn out_of_time(events: &Events) -> Failure {
    events.step(STEP, StepState::Failed, "out of time");
    Failure::new(
        Exit::Deadline,
        "Time ran out during preflight. Nothing was written.",
    )
    .fix("Run the same command again, with a longer --timeout.")
}
