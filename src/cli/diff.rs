use super::Session;
use super::fleet_flags::{ClusterValuesArg, FleetArgs};
use super::source::SourceArgs;
use crate::cli::options::PlanArgs;
use crate::failure::{Exit, Result};
use crate::finding::{Finding, FindingId, Severity};
use crate::install::{Difference, Summary};
use crate::plan::{Item, Plan};
use crate::redact;
use crate::report::Output;
use crate::stack::InstallId;

/// Show what an install would change: new fields, drift, and what would be pruned
#[derive(Clone, clap::Args, serde::Serialize, serde::Deserialize)]
#[command(
    after_help = "Examples:\n  hubwright diff app.yaml -n shop\n  hubwright diff ./bundle --exit-code\n  hubwright diff app --revision 2,3"
)]
pub(super) struct Args {
    #[command(flatten)]
    pub source: SourceArgs,
    /// Exit 6 if there are differences
    #[arg(long)]
    pub exit_code: bool,
    /// Compare revisions of the install named as SOURCE: two, or one with the last
    #[arg(
        long,
        value_name = "N",
        value_delimiter = ',',
        conflicts_with = "fleet"
    )]
    revision: Vec<u32>,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    #[serde(skip)]
    pub fleet: FleetArgs,
    #[command(flatten)]
    #[serde(skip)]
    pub cluster_values: ClusterValuesArg,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let (install, differences) = if args.revision.is_empty() {
        against_cluster(&args, session).await?
    } else {
        super::revision::differences(args.source.words(), &args.revision, session).await?
    };

    let mut output = Output::diff(differences.iter().map(Difference::text).collect());
    if differences.is_empty() {
        session.reporter.say("No differences.");
    } else if args.exit_code || session.member.is_some() {
        output.exit = Exit::Differences;
    }
    Ok(output
        .with("install", install)
        .with("differences", differences))
}

async fn against_cluster(args: &Args, session: &Session) -> Result<(InstallId, Vec<Difference>)> {
    let cluster = session.connect().await?;
    let stack = args.source.load(session, Some(&cluster)).await?;
    let id = stack.id.clone();
    for object in stack.objects() {
        redact::remember_from(&object.value);
    }

    let plan = Plan::build(&cluster.until(session.deadline()), stack, args.plan.into()).await?;
    for obstacle in obstacles(&plan) {
        cluster.events().notice(obstacle);
    }

    let differences = Difference::all(&plan);
    if !differences.is_empty() {
        session.reporter.say(Summary::of(&plan).lines().trim_end());
    }
    Ok((id, differences))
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
    let mut finding = Finding::may_heal(FindingId::ApplyRefused, cause).about(item.key.clone());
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
