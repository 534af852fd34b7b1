use super::{install, ocm};
use crate::failure::{Failure, Result};

#[derive(clap::Args)]
#[group(id = "upgrading")]
#[command(subcommand_negates_reqs = true)]
pub(super) struct Args {
    #[command(subcommand)]
    part: Option<ocm::Part>,
    /// Install it if it is not installed yet
    #[arg(short, long)]
    install: bool,
    /// Keep earlier values, over the new chart's defaults; --reuse-values keeps the old chart's defaults too
    #[arg(long, conflicts_with = "reuse_values", help_heading = "Values")]
    reset_then_reuse_values: bool,
    #[command(flatten)]
    chart: install::Args,
}

pub(super) const EXAMPLES: &str = "\
Examples:
  hubwright upgrade --install web ./chart -f prod.yaml
  hubwright upgrade clustermanager --wait
  hubwright upgrade klusterlet --context edge --wait";

impl Args {
    /// Takes out the part of OCM that is to be upgraded, if one is named.
    pub fn take_part(&mut self) -> Result<Option<ocm::Part>> {
        if self.part.is_some() && self.chart.fleet.is_given() {
            return Err(Failure::bad_input(
                "A hub or a klusterlet is upgraded one cluster at a time.",
            ));
        }
        Ok(self.part.take())
    }

    /// The install that it amounts to.
    pub fn into_install(mut self) -> install::Args {
        if self.reset_then_reuse_values {
            self.chart.source.reuse_values = true;
        } else {
            self.chart.source.values_as_helm = true;
        }
        self.chart.only_upgrade = !self.install;
        self.chart
    }
}
