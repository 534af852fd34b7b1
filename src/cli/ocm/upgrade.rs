//! `upgrade clustermanager` and `upgrade klusterlet`.

use super::flags::{EngineArgs, ImageArgs, go_switch};
use super::output::preview;
use super::package::PackageArgs;
use crate::cli::Session;
use crate::cli::options::HistoryArgs;
use crate::failure::Result;
use crate::ocm::input::{self, InputFile};
use crate::ocm::operator::{ImageOptions, Run};
use crate::ocm::{hub, worker};
use crate::report::Output;

#[derive(clap::Subcommand)]
pub(crate) enum Part {
    /// Upgrade the hub; do this before its clusters
    #[command(mut_args = go_switch, after_help = "Examples:\n  hubwright upgrade clustermanager --bundle-version 1.3.1 --wait")]
    Clustermanager {
        /// Values of upstream's cluster-manager chart; they beat the flags
        #[arg(long, value_name = "FILE", value_parser = input::file)]
        cluster_manager_values_file: Option<InputFile>,
        #[command(flatten)]
        common: Common,
    },
    /// Upgrade a managed cluster's agents
    #[command(mut_args = go_switch, after_help = "Examples:\n  hubwright upgrade klusterlet --bundle-version 1.3.1 --wait")]
    Klusterlet {
        /// Values of upstream's klusterlet chart; they beat the flags
        #[arg(long, value_name = "FILE", value_parser = input::file)]
        klusterlet_values_file: Option<InputFile>,
        /// Which klusterlet, where this cluster hosts several
        #[arg(long, value_name = "NAME")]
        cluster_name: Option<String>,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub(crate) struct Common {
    /// Return only when every new pod is ready
    #[arg(long)]
    wait: bool,
    /// Allow a downgrade
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    history: HistoryArgs,
    #[command(flatten)]
    images: ImageArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    package: PackageArgs,
}

impl Common {
    async fn into_options(self, session: &Session) -> Result<(ImageOptions, Run)> {
        let mut run = self.engine.into_run(session);
        run.history = self.history.into();
        run.wait = self.wait || run.history.rollback_on_failure;
        run.force = self.force;
        let mut images = self.images.into();
        self.package.supply(&mut images, &mut run, session).await?;
        Ok((images, run))
    }
}

pub(super) async fn run(part: Part, session: &Session) -> Result<Output> {
    let objects = match part {
        Part::Clustermanager {
            cluster_manager_values_file: values,
            common,
        } => {
            let (images, run) = common.into_options(session).await?;
            let cluster = &session.connect().await?;
            hub::upgrade(cluster, &images, values.as_ref(), &run).await?
        }
        Part::Klusterlet {
            klusterlet_values_file: values,
            cluster_name,
            common,
        } => {
            let (images, run) = common.into_options(session).await?;
            let cluster = &session.connect().await?;
            worker::upgrade(
                cluster,
                cluster_name.as_deref(),
                &images,
                values.as_ref(),
                &run,
            )
            .await?
        }
    };

    let dry_run = session.globals.dry_run;
    let closing = if dry_run {
        "This was a dry run, and nothing was changed."
    } else {
        "upgraded completed successfully"
    };
    Ok(Output::text(preview(session, &objects) + closing).with("dryRun", dry_run))
}
