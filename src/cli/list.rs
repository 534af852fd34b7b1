use serde_json::{Value, json};

use super::Session;
use crate::failure::Result;
use crate::release::store;
use crate::release::{Record, State};
use crate::report::{self, Output};

/// List installs, in every namespace unless -n names one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubwright list\n  hubwright list -n shop -o json")]
pub(super) struct Args {
    /// Also show what was uninstalled and left data behind
    #[arg(long)]
    all: bool,
    /// Also show the releases that only Helm has touched
    #[arg(long)]
    helm: bool,
    /// The default; accepted as a habit from kubectl
    #[arg(short = 'A', long, hide = true)]
    all_namespaces: bool,
}

/// The record without its values, which may be secret.
pub(super) fn describe(record: &Record) -> Value {
    json!({
        "name": record.id.name,
        "namespace": record.id.namespace,
        "version": record.version,
        "source": record.source,
        "chart": record.chart,
        "state": record.state,
        "revision": record.history.last().map(|last| last.number),
        "updated": format!("{:.0}", record.updated),
        "objects": count_objects(record),
    })
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let namespace = if args.all_namespaces {
        None
    } else {
        session.namespace()
    };
    let mut records = Vec::new();
    for record in store::list(&cluster, namespace, None).await? {
        match record {
            Ok(record) => records.push(record),
            Err(unreadable) => {
                for finding in unreadable.findings {
                    cluster.events().notice(finding);
                }
            }
        }
    }
    if args.helm {
        records.extend(store::list_helm(&cluster, namespace, None, &records).await?);
        records.sort_by(|a, b| a.id.cmp(&b.id));
    }
    records.retain(|record| args.all || record.state != State::Uninstalled);

    let headings = [
        "NAME",
        "NAMESPACE",
        "VERSION",
        "LAST RUN",
        "OBJECTS",
        "UPDATED",
        "SOURCE",
    ];
    let text = if records.is_empty() {
        "Nothing is installed.".to_owned()
    } else {
        report::table(&headings, records.iter().map(row))
    };
    Ok(Output::text(text).with("installs", Vec::from_iter(records.iter().map(describe))))
}

fn row(record: &Record) -> Vec<String> {
    vec![
        record.id.name.clone(),
        record.id.namespace.clone(),
        record.version.clone().unwrap_or_else(|| "-".into()),
        json!(record.state).as_str().unwrap_or_default().to_owned(),
        count_objects(record).to_string(),
        format!("{:.0}", record.updated),
        chart_in_words(record).unwrap_or_else(|| record.source.clone()),
    ]
}

/// Such as `chart shop 1.4.2 (app 2.0) from https://charts.example.org`.
pub(super) fn chart_in_words(record: &Record) -> Option<String> {
    let chart = record.chart.as_ref()?;
    let mut words = format!("chart {} {}", chart.name, chart.version);
    if let Some(app) = &chart.app_version {
        words.push_str(&format!(" (app {app})"));
    }
    let origin = chart.repository.as_ref().unwrap_or(&record.source);
    if *origin != chart.name {
        words.push_str(&format!(" from {origin}"));
    }
    Some(words)
}

fn count_objects(record: &Record) -> usize {
    record
        .objects
        .iter()
        .filter(|entry| !entry.orphaned)
        .count()
}
