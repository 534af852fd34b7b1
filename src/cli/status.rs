use serde_json::json;

use super::Session;
use super::session::dns_label;
use crate::failure::{Exit, Result};
use crate::install;
use crate::k8s::readiness::Readiness;
use crate::manifest::{Json, ObjectKey};
use crate::release::State;
use crate::release::store;
use crate::report::{self, Output};
use crate::{redact, text};

const MOST_ROWS: usize = 20;

/// Show whether an install works now, and if not, why. Exits 1 if it does not
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubwright status web\n  hubwright status web -n shop -o json")]
pub(super) struct Args {
    /// The install, as `hubwright list` names it
    #[arg(value_parser = dns_label)]
    name: String,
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
    let healthy = health
        .objects
        .iter()
        .all(|(_, readiness)| readiness.is_settled());
    let mut others: Vec<_> = health
        .objects
        .iter()
        .filter(|(_, readiness)| *readiness != Readiness::Ready)
        .collect();
    others.sort_by_key(|(_, readiness)| readiness.is_settled());

    let (all, verdict) = (
        health.objects.len(),
        if healthy { "is ready" } else { "is not ready" },
    );
    let mut words = format!(
        "{} in {} {verdict}: {} of {} ready.\n",
        record.id.name,
        record.id.namespace,
        all - others.len(),
        text::count(all, "object")
    );
    if !others.is_empty() {
        let row = |(key, readiness): &&(ObjectKey, Readiness)| {
            vec![
                key.located(),
                state(readiness).into(),
                text::clip(readiness.reason(), 120),
            ]
        };
        words = format!(
            "{words}\n{}",
            report::table(
                &["OBJECT", "STATE", "REASON"],
                others.iter().take(MOST_ROWS).map(row)
            )
        );
        words.extend(
            others
                .len()
                .checked_sub(MOST_ROWS)
                .filter(|more| *more > 0)
                .map(|more| format!("and {more} more\n")),
        );
    }
    if !health.findings.is_empty() {
        words = format!("{words}\n{}", report::describe(&health.findings));
    }
    let objects = health.objects.iter().map(|(key, readiness)| {
        let mut object = json!(key);
        object.set("state", state(readiness));
        object.set("reason", redact::scrub(readiness.reason()));
        object
    });
    let output =
        Output::text(redact::scrub(&words)).with("install", super::list::describe(&record));
    let output = output
        .with("ready", healthy)
        .with("objects", objects.collect::<Vec<_>>());
    Ok(Output {
        findings: health.findings,
        exit: if healthy { Exit::Done } else { Exit::Failed },
        ..output
    })
}
