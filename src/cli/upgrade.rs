use super::{Session, install, ocm};
use crate::failure::{Exit, Failure, Result};
use crate::release::{State, store};
use crate::report::Output;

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

pub(super) async fn run(mut args: Args, session: &Session) -> Result<Output> {
    if let Some(part) = args.part {
        return ocm::upgrade(part, session).await;
    }
    if args.reset_then_reuse_values {
        args.chart.source.reuse_values = true;
    } else {
        args.chart.source.values_as_helm = true;
    }
    let (cluster, stack, package) = install::load(&args.chart, session).await?;

    let record = match stack.chart {
        Some(_) => store::read_chart(&cluster, &stack.id).await?,
        None => store::read(&cluster, &stack.id).await?,
    };
    if !args.install && record.is_none_or(|record| record.state == State::Uninstalled) {
        let message = format!(
            "There is no install named {} in {}.",
            stack.id.name, stack.id.namespace
        );
        return Err(Failure::new(Exit::Failed, message).fix("To install it, add --install."));
    }
    install::install_stack(&args.chart, session, cluster, stack, package).await
}
