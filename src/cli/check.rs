use super::Session;
use super::source::SourceArgs;
use crate::failure::Result;
use crate::plan::{self, Plan};
use crate::preflight;
use crate::report::Output;

/// Find what would make an install fail, and write nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright check app.yaml -n shop
  hubwright check manifests/ -R --offline
  hubwright check app.yaml preflight.yaml --skip-check images")]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Check the files alone, with no cluster and no registry
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    plan: plan::Options,
    #[command(flatten)]
    preflight: preflight::Options,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    if args.offline {
        let stack = args.source.load(session, None).await?;
        preflight::check_files(&stack, &args.preflight, &session.events())?;
        let text = format!(
            "Nothing in the files of {} stands in the way. The cluster was not checked.",
            stack.id.name
        );
        return Ok(Output::text(text)
            .with("install", stack.id)
            .with("offline", true));
    }
    let cluster = session.connect().await?;
    let mut stack = args.source.load(session, Some(&cluster)).await?;
    let (id, cluster) = (
        stack.id.clone(),
        cluster.until(session.deadline_or(stack.timeout)),
    );
    // A vendor's spec may be given alone, which as an install would be refused for being empty.
    for component in stack
        .components
        .iter_mut()
        .filter(|component| component.objects.is_empty() && component.uses.is_none())
    {
        component
            .skipped
            .get_or_insert_with(|| "it holds no objects".into());
    }
    let plan = Plan::build(&cluster, stack, args.plan).await?;
    preflight::run(
        &cluster,
        &plan,
        &preflight::Options {
            report_only: true,
            ..args.preflight
        },
    )
    .await?;
    let text = format!(
        "Nothing that was checked stands in the way of {} in {}.",
        id.name, id.namespace
    );
    Ok(Output::text(text)
        .with("install", id)
        .with("offline", false))
}
