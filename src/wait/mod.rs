//! Follows any set of objects until they are ready, or gone. Only a certain cause or the deadline ends it otherwise.

mod follow;
mod target;
mod tracker;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::sync::watch;

pub(crate) use target::{Goal, Target, expect_status};
pub(crate) use tracker::ObjectStatus;

use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::diagnose::{Diagnoser, Scope};
use crate::event::StepState;
use crate::failure::Result;
use crate::finding::Finding;
use crate::k8s::readiness::Readiness;
use crate::manifest::ObjectKey;
use crate::text;
use tracker::StatusTracker;

const EVIDENCE_TIME: Duration = Duration::from_secs(8);
/// The last diagnosis runs after the deadline, so it is brief.
const LAST_EVIDENCE_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, clap::Args)]
#[group(id = "waiting")]
pub(crate) struct Options {
    /// Wait until the deadline even when the failure is certain
    #[arg(long)]
    pub keep_waiting: bool,
    /// How long a container with no readiness probe must stay up
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = text::parse_duration)]
    pub settle: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            keep_waiting: false,
            settle: Duration::from_secs(3),
        }
    }
}

/// How far the applying has got, for a wait that runs beside it.
#[derive(Default)]
pub(crate) struct Applying {
    /// Objects still to be written.
    pub remaining: usize,
    /// The UID and generation that each write produced. Nothing older counts.
    pub written: HashMap<ObjectKey, (String, i64)>,
    /// What the server answers to the objects that it will not take yet.
    pub refused: BTreeMap<ObjectKey, String>,
}

pub(crate) struct Wait<'a> {
    cluster: &'a Cluster,
    step: &'a str,
    scope: &'a Scope,
    options: Options,
    board: StatusTracker,
    diagnoser: Diagnoser,
}

impl<'a> Wait<'a> {
    /// Opens the watches and lets each take its first look, so that nothing written afterwards is missed.
    pub async fn open(
        cluster: &'a Cluster,
        step: &'a str,
        targets: Vec<Target>,
        scope: &'a Scope,
        options: Options,
    ) -> Self {
        let balancers = target::load_balancers_get_addresses(cluster, &targets).await;
        let board = StatusTracker::new(
            targets,
            options.settle,
            balancers,
            &|resource, namespace, filter| cluster.watch(resource, namespace, filter),
        );
        cluster
            .deadline()
            .within(Duration::from_secs(20))
            .run(board.first_look())
            .await;
        Self {
            cluster,
            step,
            scope,
            options,
            board,
            diagnoser: Diagnoser::default(),
        }
    }

    /// Where each target stands at this moment.
    pub fn standings(&mut self, applying: &Applying) -> Vec<ObjectStatus> {
        self.board.judge(applying, self.cluster.now())
    }

    /// Reports progress and causes under the step's name, but leaves ending the step to the caller.
    pub async fn follow(
        &mut self,
        applying: watch::Receiver<Applying>,
    ) -> Result<Vec<ObjectStatus>> {
        let Self {
            cluster,
            step,
            scope,
            options,
            board,
            diagnoser,
        } = self;
        let news = diagnoser.news();
        let diagnoser = tokio::sync::Mutex::new(diagnoser);
        let diagnose = async |symptoms: Vec<_>, last: bool| {
            let hurried = if last {
                cluster.until(Deadline::grace(LAST_EVIDENCE_TIME))
            } else {
                cluster.within(EVIDENCE_TIME)
            };
            diagnoser
                .lock()
                .await
                .diagnose(&hurried, &symptoms, scope, last)
                .await
        };
        let world = follow::World {
            step,
            deadline: cluster.deadline(),
            events: cluster.events(),
            keep_waiting: options.keep_waiting,
            now: &|| cluster.now(),
            outage: &|| cluster.outage(),
            news: &news,
        };
        follow::follow(&world, board, applying, diagnose).await
    }
}

/// A whole step that only waits: announces it, follows the targets, and ends it.
pub(crate) async fn until_ready(
    cluster: &Cluster,
    step: &str,
    targets: Vec<Target>,
    scope: &Scope,
    options: Options,
) -> Result<Vec<ObjectStatus>> {
    cluster.events().step(step, StepState::Running, "waiting");
    let (_nothing_to_apply, applying) = watch::channel(Applying::default());
    let standings = Wait::open(cluster, step, targets, scope, options)
        .await
        .follow(applying)
        .await?;
    cluster
        .events()
        .step(step, StepState::Done, conclude(cluster, &standings));
    Ok(standings)
}

/// Where the targets stand now, and why, without waiting.
pub(crate) async fn look_once(
    cluster: &Cluster,
    targets: Vec<Target>,
    scope: &Scope,
) -> (Vec<ObjectStatus>, Vec<Finding>) {
    let options = Options {
        settle: Duration::ZERO,
        ..Options::default()
    };
    let mut wait = Wait::open(cluster, "", targets, scope, options).await;
    let standings = wait.standings(&Applying::default());
    let symptoms = follow::symptoms(&standings, &Applying::default());
    let findings = if symptoms.is_empty() {
        Vec::new()
    } else {
        wait.diagnoser
            .diagnose(&cluster.within(EVIDENCE_TIME), &symptoms, scope, true)
            .await
    };
    (standings, findings)
}

/// Names what could not be verified, and returns the words for the end of the step's line.
pub(crate) fn conclude(cluster: &Cluster, standings: &[ObjectStatus]) -> String {
    let mut by_reason: BTreeMap<&str, Vec<&ObjectKey>> = BTreeMap::new();
    for standing in standings {
        if let Readiness::Unverified(reason) = &standing.readiness {
            by_reason.entry(reason).or_default().push(&standing.key);
        }
    }
    for (reason, keys) in &by_reason {
        let Some((first, others)) = keys.split_first() else {
            continue;
        };
        let note = Finding::note(
            "not-verified",
            format!("{first} is not verified: {reason}."),
        )
        .about((*first).clone());
        cluster.events().notice(Finding {
            also: others.iter().copied().cloned().collect(),
            ..note
        });
    }
    match by_reason.values().map(Vec::len).sum() {
        0 => "ready".into(),
        unverified => format!("ready, {unverified} not verified"),
    }
}

#[cfg(test)]
mod tests;
