use super::Session;
use super::source::SourceArgs;
use crate::failure::{Exit, Result};
use crate::finding::{Finding, Severity};
use crate::install::{Difference, Summary};
use crate::plan::{self, Item, Plan};
use crate::redact;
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
    for object in stack.objects() {
        redact::remember_from(&object.value);
    }

    let plan = Plan::build(&cluster.until(session.deadline()), stack, args.plan).await?;
    for obstacle in obstacles(&plan) {
        cluster.events().notice(obstacle);
    }

    let differences = Difference::all(&plan);
    let mut exit = Exit::Done;
    if differences.is_empty() {
        session.reporter.say("No differences.");
    } else {
        session.reporter.say(Summary::of(&plan).lines().trim_end());
        if args.exit_code {
            exit = Exit::Differences;
        }
    }

    let text: String = differences.iter().map(Difference::text).collect();
    let output = Output::text(text)
        .with("install", id)
        .with("differences", differences);
    Ok(Output { exit, ..output })
}

/// What would refuse an install. To a diff these are only warnings.
fn obstacles(plan: &Plan) -> impl Iterator<Item = Finding> {
    let refusals = plan.refusals.iter().map(|refusal| Finding {
        severity: Severity::MayHeal,
        ..refusal.clone()
    });
    plan.items().filter_map(obstacle_to).chain(refusals)
}

fn obstacle_to(item: &Item) -> Option<Finding> {
    let cause = format!(
        "As things stand, {} could not be applied.",
        item.key.located()
    );
    let mut finding = Finding::may_heal("apply-refused", cause).about(item.key.clone());
    if let Some(owner) = &item.owner {
        return Some(finding.evidence(format!("{} manages it", owner.name)));
    }

    let error = item.refusal.as_ref()?;
    let Some(explained) = item.explain_refusal(error) else {
        return Some(finding.evidence(redact::scrub_quotation(&error.message)));
    };
    finding.evidence.push(explained.cause);
    finding.evidence.extend(explained.evidence);
    finding.fix = explained.fix;
    Some(finding)
}
