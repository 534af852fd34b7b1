//! The flags that several commands share, and the options that they stand for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{apply, install, plan, preflight, text, wait};

#[derive(Clone, clap::Args, Serialize, Deserialize)]
#[group(id = "installing")]
pub(super) struct InstallArgs {
    #[command(flatten)]
    pub apply: ApplyArgs,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    preflight: PreflightArgs,
}

impl From<InstallArgs> for install::Options {
    fn from(args: InstallArgs) -> Self {
        Self {
            apply: args.apply.into(),
            plan: args.plan.into(),
            preflight: args.preflight.into(),
        }
    }
}

#[derive(Clone, Copy, clap::Args, Serialize, Deserialize)]
#[group(id = "running")]
pub(super) struct ApplyArgs {
    /// Return once everything is applied. A component is still waited for if another needs it
    #[arg(long)]
    pub no_wait: bool,
    /// The most requests, and the most components, under way at once
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..))]
    concurrency: u16,
    #[command(flatten)]
    waiting: WaitArgs,
}

impl From<ApplyArgs> for apply::Options {
    fn from(args: ApplyArgs) -> Self {
        Self {
            no_wait: args.no_wait,
            ready_before_hooks: false,
            concurrency: args.concurrency,
            waiting: args.waiting.into(),
        }
    }
}

#[derive(Clone, Copy, clap::Args, Serialize, Deserialize)]
#[group(id = "waiting")]
pub(super) struct WaitArgs {
    /// Wait until the deadline even when the failure is certain
    #[arg(long)]
    keep_waiting: bool,
    /// How long a container with no readiness probe must stay up
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = text::parse_duration)]
    settle: Duration,
}

impl From<WaitArgs> for wait::Options {
    fn from(args: WaitArgs) -> Self {
        Self {
            keep_waiting: args.keep_waiting,
            settle: args.settle,
        }
    }
}

#[derive(Clone, Copy, clap::Args, Serialize, Deserialize)]
#[group(id = "planning")]
pub(super) struct PlanArgs {
    /// Take objects and fields from the installer that manages them
    #[arg(long)]
    take_over: bool,
    /// Delete and make anew what cannot be changed in place
    #[arg(long)]
    recreate: bool,
    /// With --recreate: make PVCs and volumes anew too, and lose their data
    #[arg(long, requires = "recreate")]
    purge: bool,
    /// Delete what is missing from the source even if the source seems incomplete
    #[arg(long)]
    prune: bool,
    /// Replace a generated secret of which the cluster has the only copy
    #[arg(long)]
    replace_secrets: bool,
    /// Remove the fields that were added by hand, as with kubectl edit
    #[arg(long)]
    remove_additions: bool,
    /// Restart the workloads whose pods would not see a changed ConfigMap or Secret
    #[arg(long)]
    restart: bool,
    /// Run none of a chart's hooks
    #[arg(long)]
    no_hooks: bool,
}

impl From<PlanArgs> for plan::Options {
    fn from(args: PlanArgs) -> Self {
        Self {
            take_over: args.take_over,
            recreate: args.recreate,
            purge: args.purge,
            prune: args.prune,
            replace_secrets: args.replace_secrets,
            remove_additions: args.remove_additions,
            restart: args.restart,
            no_hooks: args.no_hooks,
        }
    }
}

#[derive(Clone, clap::Args, Serialize, Deserialize)]
#[group(id = "preflight")]
pub(super) struct PreflightArgs {
    /// Leave out a check by its name, a finding by its id, or all; adds to $HUBWRIGHT_SKIP_CHECKS
    #[arg(id = "skip_check", long = "skip-check", value_name = "ID", value_delimiter = ',', value_parser = preflight::Options::parse_skip)]
    skip: Vec<String>,
    /// Report what is being deleted, and do not wait for it to go
    #[arg(from_global, id = "dry_run")]
    report_only: bool,
}

impl From<PreflightArgs> for preflight::Options {
    fn from(args: PreflightArgs) -> Self {
        Self {
            skip: args.skip,
            report_only: args.report_only,
            package: None,
        }
    }
}

#[derive(Clone, Copy, clap::Args, Serialize, Deserialize)]
#[group(id = "history")]
pub(super) struct HistoryArgs {
    /// On failure, go back to the last revision seen working; remove a first install, data aside
    #[arg(long, visible_alias = "atomic")]
    pub rollback_on_failure: bool,
    /// How many revisions to keep, besides the last one seen working; 0 keeps all
    #[arg(long, value_name = "N", default_value_t = install::HistoryOptions::default().history_max)]
    history_max: usize,
}

impl From<HistoryArgs> for install::HistoryOptions {
    fn from(args: HistoryArgs) -> Self {
        Self {
            rollback_on_failure: args.rollback_on_failure,
            history_max: args.history_max,
        }
    }
}
