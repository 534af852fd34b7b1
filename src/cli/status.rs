//! `hubwright status`.

use serde_json::{Value, json};

use super::Session;
use super::fleet_flags::FleetArgs;
use super::session::dns_label;
use crate::failure::{Exit, Result};
use crate::install;
use crate::k8s::readiness::Readiness;
use crate::manifest::{Json, ObjectKey};
use crate::release::store;
use crate::release::{Record, State};
use crate::report::{self, Output};
use crate::{redact, text};

const MOST_ROWS: usize = 20;

/// Show whether an install works now, and if not, why. Exits 1 if it does not
#[derive(Clone, clap::Args, serde::Serialize, serde::Deserialize)]
#[command(
    after_help = "Examples:\n  hubwright status web\n  hubwright status web -n shop -o json\n  hubwright status web --contexts 'edge-*'"
)]
pub(super) struct Args {
    /// The install, as `hubwright list` names it
    #[arg(value_parser = dns_label)]
    pub name: String,
    #[command(flatten)]
    #[serde(skip)]
    pub fleet: FleetArgs,
}

fn state(readiness: &Readiness) -> &'static str {
    match readiness {
        Readiness::Ready => "ready",
        Readiness::Unverified(_) => "not-verified",
        Readiness::Progressing(_) => "not-ready",
        Readiness::Failed(_) => "failed",
    }
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let found = store::unique(&cluster, session.namespace(), &args.name).await?;
    let Some(record) = found.filter(|record| record.state != State::Uninstalled) else {
        return Err(store::no_such_install(&cluster, session.namespace(), &args.name).await);
    };
    let health = install::health(&cluster, &record).await?;

    let verdict = if health.is_ready {
        "ready"
    } else {
        "not ready"
    };
    let mut words = summary(&record, &health.objects, verdict);
    if !health.findings.is_empty() {
        words = format!("{words}\n{}", report::describe(&health.findings));
    }
    let objects: Vec<_> = health.objects.iter().map(to_json).collect();
    let mut output = Output::text(redact::scrub(&words))
        .with("install", super::list::describe(&record))
        .with("ready", health.is_ready)
        .with("objects", objects);
    output.findings = health.findings;
    if !health.is_ready {
        output.exit = Exit::Failed;
    }
    Ok(output)
}

/// The verdict and the chart, then a table of what is not plainly ready.
fn summary(record: &Record, objects: &[(ObjectKey, Readiness)], verdict: &str) -> String {
    let mut others: Vec<_> = objects
        .iter()
        .filter(|(_, readiness)| *readiness != Readiness::Ready)
        .collect();
    others.sort_by_key(|(_, readiness)| readiness.is_settled());

    let mut heading = format!(
        "{} in {} is {verdict}: {} of {} ready.\n",
        record.id.name,
        record.id.namespace,
        objects.len() - others.len(),
        text::count(objects.len(), "object")
    );
    if let Some(chart) = super::list::chart_in_words(record) {
        heading.push_str(&format!("It is the {chart}.\n"));
    }
    if others.is_empty() {
        return heading;
    }

    let rows = others.iter().take(MOST_ROWS).map(|(key, readiness)| {
        let reason = text::clip(readiness.reason(), 120);
        vec![key.located(), state(readiness).into(), reason]
    });
    let table = report::table(&["OBJECT", "STATE", "REASON"], rows);
    match others.len().saturating_sub(MOST_ROWS) {
        0 => format!("{heading}\n{table}"),
        more => format!("{heading}\n{table}and {more} more\n"),
    }
}

fn to_json((key, readiness): &(ObjectKey, Readiness)) -> Value {
    let mut object = json!(key);
    object.set("state", state(readiness));
    object.set("reason", redact::scrub(readiness.reason()));
    object
}
