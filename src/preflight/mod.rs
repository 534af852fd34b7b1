//! Checks derived from the objects themselves, run before anything is written.
//!
//! A check refuses only what cannot work, counting what the stack itself brings. Doubt is a warning.

mod checks;
mod dry_run;
mod escalation;
mod facts;
mod files;
mod images;
mod limit_range;
mod nodes;
mod planned;
mod pod_security;
mod quota;
mod references;
mod refusal;
mod requires;
mod results;
mod rights;
mod served;
mod storage;
mod terminating;
mod troubleshoot;
mod webhooks;
mod workload;

use tokio::sync::OnceCell;

pub(crate) use checks::Options;

use crate::cluster::Cluster;
use crate::event::{Events, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, Severity};
use crate::plan::{Item, Plan};
use crate::stack::Stack;
use checks::{Check, Skips};
use facts::Facts;
use planned::PlannedObjects;
use results::CheckResults;

const STEP: &str = "preflight";
/// Requests that one check keeps open. The connection's own limit is no higher.
const AT_ONCE: usize = 32;

/// What a check found, or why it could not run.
type Outcome = Result<Vec<Finding>, String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Go,
    /// Something that was being deleted has gone, so the plan is out of date.
    PlanAgain,
}

/// What the checks against a cluster work from.
struct CheckContext<'a> {
    cluster: &'a Cluster,
    plan: &'a Plan,
    shipped: PlannedObjects<'a>,
    facts: Facts<'a>,
    skips: Skips,
    growth: OnceCell<Option<&'static str>>,
}

/// The `preflight` step of an install. Warnings become notices; refusals come back together, with exit code 3.
pub(crate) async fn run(cluster: &Cluster, plan: &Plan, options: &Options) -> Result<Verdict> {
    let Some(inspection) = CheckContext::begin(cluster, plan, options)? else {
        return Ok(Verdict::Go);
    };
    let terminating = terminating::find(&inspection).await;
    if !terminating.objects.is_empty() && !options.report_only {
        terminating.wait(cluster).await?;
        return Ok(Verdict::PlanAgain);
    }
    inspection
        .judge(terminating.findings(cluster).await)
        .await
        .map(|()| Verdict::Go)
}

/// The checks that need no cluster.
pub(crate) fn check_files(stack: &Stack, options: &Options, events: &Events) -> Result<()> {
    let Some(skips) = begin_step(options, events)? else {
        return Ok(());
    };
    let stacks = stack.with_used();
    let mut tally = CheckResults::new(&skips);
    tally.add(
        Check::FILES,
        Ok(stacks
            .iter()
            .flat_map(|stack| stack.findings.clone())
            .collect()),
    );
    files::check_alone(&stacks, &mut tally);
    if stacks.iter().any(|stack| !stack.vendor_checks.is_empty()) {
        tally.add(Check::VENDOR, Err("it needs a cluster".into()));
    }
    tally.conclude(events)
}

fn begin_step(options: &Options, events: &Events) -> Result<Option<Skips>> {
    let skips = Skips::of(options)?;
    events.step(
        STEP,
        if skips.everything() {
            StepState::Skipped
        } else {
            StepState::Running
        },
        "",
    );
    Ok(Some(skips).filter(|skips| !skips.everything()))
}

impl<'a> CheckContext<'a> {
    fn begin(cluster: &'a Cluster, plan: &'a Plan, options: &Options) -> Result<Option<Self>> {
        let inspection = |skips| Self {
            cluster,
            plan,
            shipped: PlannedObjects::of(plan),
            facts: Facts::new(cluster),
            skips,
            growth: OnceCell::new(),
        };
        Ok(begin_step(options, cluster.events())?.map(inspection))
    }

    /// Futures do nothing until awaited, so a skipped check sends no request.
    async fn unless_skipped(
        &self,
        check: Check,
        work: impl Future<Output = Outcome>,
    ) -> (Check, Outcome) {
        (
            check,
            if self.skips.check(check) {
                Ok(Vec::new())
            } else {
                work.await
            },
        )
    }

    async fn judge(&self, terminating: Vec<Finding>) -> Result<()> {
        let of_pods = async {
            let workloads = workload::gather(self).await;
            let outcomes = tokio::join!(
                self.unless_skipped(Check::POD_SECURITY, pod_security::check(self, &workloads)),
                self.unless_skipped(Check::QUOTA, quota::check(self, &workloads)),
                self.unless_skipped(Check::NODES, nodes::check(self, &workloads)),
                self.unless_skipped(Check::STORAGE, storage::check(self)),
                self.unless_skipped(Check::REFERENCES, references::check(self, &workloads)),
                self.unless_skipped(Check::IMAGES, images::check(self, &workloads)),
            );
            (
                <[_; 6]>::from(outcomes),
                refusal::of_pods(self, &workloads).await,
            )
        };
        let of_cluster = async {
            <[_; 5]>::from(tokio::join!(
                self.unless_skipped(Check::KINDS, served::kinds(self)),
                self.unless_skipped(Check::NAMESPACES, served::namespaces(self)),
                self.unless_skipped(Check::RIGHTS, rights::check(self)),
                self.unless_skipped(Check::REQUIRES, requires::check(self)),
                self.unless_skipped(Check::VENDOR, troubleshoot::check(self)),
            ))
        };
        let (answers, of_cluster, (of_pods, pods_refused)) =
            tokio::join!(dry_run::ask(self), Box::pin(of_cluster), Box::pin(of_pods));

        let mut tally = CheckResults::new(&self.skips);
        tally.add(
            Check::FILES,
            Ok(self
                .plan
                .installs
                .iter()
                .flat_map(|install| install.findings.clone())
                .collect()),
        );
        tally.add(
            Check::VERSION,
            requires::supported_version(self.cluster.version()),
        );
        let explained = files::check_with_answers(self, &answers, &mut tally).await;
        let refused = refusal::of_objects(self, &answers, &explained).await;
        tally.add(Check::DRY_RUN, Ok(refused.findings));
        tally.add(Check::OWNERS, Ok(refusal::of_keepers(self.plan)));
        tally.add(Check::TERMINATING, Ok(terminating));
        for (check, outcome) in of_cluster.into_iter().chain(of_pods) {
            tally.add(check, outcome);
        }
        tally.add(Check::DRY_RUN, Ok(pods_refused));
        tally.add_unexplained(refused.unless_explained);
        if self.cluster.deadline().remaining().is_zero() {
            self.cluster
                .events()
                .step(STEP, StepState::Failed, "out of time");
            let failure = Failure::new(
                Exit::Deadline,
                "Time ran out during preflight. Nothing was written.",
            );
            return Err(failure.fix("Run the same command again, with a longer --timeout."));
        }
        tally.conclude(self.cluster.events())
    }
}

/// A refusal, or with a doubt a warning that gives it.
fn unless_doubted(finding: Finding, doubt: Option<impl Into<String>>) -> Finding {
    match doubt {
        Some(doubt) => Finding {
            severity: Severity::MayHeal,
            ..finding.evidence(doubt)
        },
        None => finding,
    }
}

/// Points a finding at a field of a planned object, or with an empty path at the object.
fn pinned(finding: Finding, item: &Item, path: &str) -> Finding {
    let origin = if path.is_empty() {
        item.object.origin.clone()
    } else {
        item.object.origin_of(path)
    };
    finding.about(item.key.clone()).at(origin)
}
