//! An install's life: plan and check it, apply it under its lock, prune, report on it, and remove it.

mod changes;
mod run;
mod status;
mod uninstall;

pub(crate) use changes::{Difference, Summary};
pub(crate) use status::health;
pub(crate) use uninstall::Uninstall;

use crate::cluster::Cluster;
use crate::failure::{Failure, Result};
use crate::plan::{self, Plan};
use crate::stack::Stack;
use crate::{apply, preflight};

#[derive(Clone, Default, clap::Args)]
#[group(id = "installing")]
pub(crate) struct Options {
    #[command(flatten)]
    pub apply: apply::Options,
    #[command(flatten)]
    pub plan: plan::Options,
    #[command(flatten)]
    pub preflight: preflight::Options,
}

/// An install that has passed preflight. Nothing has been written yet.
pub(crate) struct Prepared {
    pub plan: Plan,
    options: Options,
}

pub(crate) async fn prepare(
    cluster: &Cluster,
    stack: Stack,
    options: &Options,
) -> Result<Prepared> {
    if stack.objects().next().is_none() && !stack.vendor_checks.is_empty() {
        return Err(Failure::bad_input(format!(
            "{} holds only checks, and nothing to install.",
            stack.source
        ))
        .fix("Run them with hubwright check."));
    }
    // A server may quote the values that it refuses, and a pod may log them.
    stack
        .objects()
        .for_each(|object| crate::redact::remember_from(&object.value));
    cluster.limit_requests(options.apply.concurrency.into());
    let mut prepared = Prepared {
        plan: Plan::build(cluster, stack, options.plan).await?,
        options: options.clone(),
    };
    prepared.check(cluster).await?;
    Ok(prepared)
}

impl Prepared {
    async fn check(&mut self, cluster: &Cluster) -> Result<()> {
        while preflight::run(cluster, &self.plan, &self.options.preflight).await?
            == preflight::Verdict::PlanAgain
        {
            self.plan.diff_live(cluster).await?;
        }
        Ok(())
    }
}
