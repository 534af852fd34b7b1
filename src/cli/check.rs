use super::Session;
use super::fleet_flags::{ClusterValuesArg, FleetArgs};
use super::source::SourceArgs;
use crate::cli::options::{PlanArgs, PreflightArgs};
use crate::failure::Result;
use crate::plan::Plan;
use crate::preflight;
use crate::render::{self, Loaded, Purpose};
use crate::report::Output;
use crate::stack::Stack;

/// Find what would make an install fail, and write nothing
#[derive(Clone, clap::Args, serde::Serialize, serde::Deserialize)]
#[command(after_help = "\
Examples:
  hubwright check app.yaml -n shop
  hubwright check manifests/ -R --offline
  hubwright check app.yaml preflight.yaml --skip-check images")]
pub(super) struct Args {
    #[command(flatten)]
    pub source: SourceArgs,
    /// Check the files alone, with no cluster and no registry
    #[arg(long, conflicts_with = "fleet")]
    offline: bool,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    preflight: PreflightArgs,
    #[command(flatten)]
    #[serde(skip)]
    pub fleet: FleetArgs,
    #[command(flatten)]
    #[serde(skip)]
    pub cluster_values: ClusterValuesArg,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    if args.offline {
        check_files(args, session).await
    } else {
        check_with_cluster(args, session).await
    }
}

async fn check_files(args: Args, session: &Session) -> Result<Output> {
    let (Loaded { stack, .. }, package) = args.source.open(Purpose::Install, session, None).await?;
    let registry = render::image_registry(&stack);
    let options = preflight::Options {
        package: package.map(|opened| opened.package.images_in(registry).into()),
        ..args.preflight.into()
    };
    preflight::check_files(&stack, &options, &session.events())?;

    let text = format!(
        "Nothing in the files of {} stands in the way. The cluster was not checked.",
        stack.id.name
    );
    Ok(Output::text(text)
        .with("install", stack.id)
        .with("offline", true))
}

async fn check_with_cluster(args: Args, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let opening = args.source.open(Purpose::Install, session, Some(&cluster));
    let (Loaded { mut stack, .. }, package) = opening.await?;
    let registry = render::image_registry(&stack).map(str::to_owned);
    let images = package.as_ref().map(|it| it.images_in(registry.as_deref()));
    let cluster = cluster.until(session.deadline_or(stack.timeout));
    let id = stack.id.clone();

    skip_empty_components(&mut stack);
    let plan = Plan::build(&cluster, stack, args.plan.into()).await?;
    plan.check_safety()?;
    let options = preflight::Options {
        report_only: true,
        package: images.transpose()?.or(session.packaged_images()),
        ..args.preflight.into()
    };
    preflight::run(&cluster, &plan, &options).await?;
    if let Some(package) = package {
        package.check_push(registry.as_deref(), session).await?;
    }

    let text = format!(
        "Nothing that was checked stands in the way of {} in {}.",
        id.name, id.namespace
    );
    Ok(Output::text(text)
        .with("install", id)
        .with("offline", false))
}

/// A vendor's spec may be given alone, which as an install would be refused for being empty.
fn skip_empty_components(stack: &mut Stack) {
    for component in &mut stack.components {
        if component.objects.is_empty() && component.uses.is_none() && component.skipped.is_none() {
            component.skipped = Some("it holds no objects".into());
        }
    }
}
