use super::Session;
use super::source::SourceArgs;
use crate::failure::{Exit, Result};
use crate::finding::Finding;
use crate::install::{Difference, Summary};
use crate::plan::{self, Plan};
use crate::report::Output;

/// Show what an install would change: new fields, drift, and what would be pruned
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright diff app.yaml -n shop\n  hubwright diff ./bundle --exit-code"
)]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Exit 6 if there are differences
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    plan: plan::Options,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let stack = args.source.load(session, Some(&cluster)).await?;
    let id = stack.id.clone();
    stack
        .objects()
        .for_each(|object| crate::redact::remember_from(&object.value));
    let plan = Plan::build(&cluster.until(session.deadline()), stack, args.plan).await?;
    for item in plan.items() {
        let obstacle = item
            .owner
            .as_ref()
            .map(|owner| format!("{} keeps it", owner.name));
        if let Some(obstacle) = obstacle.or(item.refusal.as_ref().map(ToString::to_string)) {
            let cause = format!(
                "As things stand, {} could not be applied.",
                item.key.located()
            );
            cluster.events().notice(
                Finding::may_heal("apply-refused", cause)
                    .about(item.key.clone())
                    .evidence(crate::redact::scrub_quotation(&obstacle)),
            );
        }
    }
    for refusal in &plan.refusals {
        cluster.events().notice(Finding {
            severity: crate::finding::Severity::MayHeal,
            ..refusal.clone()
        });
    }
    let summary = Summary::of(&plan);
    let differences = Difference::all(&plan);
    session.reporter.say(&if differences.is_empty() {
        "No differences.".to_owned()
    } else {
        summary.lines().trim_end().to_owned()
    });
    let exit = if args.exit_code && !differences.is_empty() {
        Exit::Differences
    } else {
        Exit::Done
    };
    let text = differences.iter().map(Difference::text).collect::<String>();
    Ok(Output {
        exit,
        ..Output::text(text)
            .with("install", id)
            .with("differences", differences)
    })
}
