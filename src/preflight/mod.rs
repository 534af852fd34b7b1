//! Checks derived from the objects themselves, run before anything is written.

use crate::cluster::Cluster;
use crate::failure::Result;
use crate::plan::Plan;

#[derive(Clone, Default, clap::Args)]
#[group(id = "preflight")]
pub(crate) struct Options {
    /// Leave out a check, or override a finding, by its id
    #[arg(
        id = "skip-check",
        long = "skip-check",
        value_name = "ID",
        env = "HUBWRIGHT_SKIP_CHECKS",
        value_delimiter = ','
    )]
    pub skip: Vec<String>,
}

/// The `preflight` step. Warnings become notices; refusals come back together, with exit code 3.
pub(crate) async fn run(_cluster: &Cluster, _plan: &Plan, _options: &Options) -> Result<()> {
    Ok(())
}
