use serde_json::{Value, json};

use super::Session;
use crate::failure::Result;
use crate::manifest::Json;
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
    /// The default; accepted as a habit from kubectl
    #[arg(short = 'A', long, hide = true)]
    all_namespaces: bool,
}

/// The record without its values, which may be secret.
pub(super) fn describe(record: &Record) -> Value {
    json!({
        "name": record.id.name, "namespace": record.id.namespace, "version": record.version, "source": record.source,
        "state": record.state, "updated": format!("{:.0}", record.updated),
        "objects": record.objects.iter().filter(|entry| !entry.orphaned).count(),
    })
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let mut installs = Vec::new();
    for record in store::list(
        &cluster,
        session.namespace().filter(|_| !args.all_namespaces),
        None,
    )
    .await?
    {
        match record {
            Ok(record) if record.state == State::Uninstalled && !args.all => {}
            Ok(record) => installs.push(describe(&record)),
            Err(unreadable) => unreadable
                .findings
                .into_iter()
                .for_each(|finding| cluster.events().notice(finding)),
        }
    }
    let columns = [
        "name",
        "namespace",
        "version",
        "state",
        "objects",
        "updated",
        "source",
    ];
    let cell = |install: &Value, column| match install.at(column) {
        Value::String(words) => words.clone(),
        Value::Null => "-".to_owned(),
        number => number.to_string(),
    };
    let rows = installs
        .iter()
        .map(|install| columns.iter().map(|column| cell(install, column)).collect());
    let headings = [
        "NAME",
        "NAMESPACE",
        "VERSION",
        "LAST RUN",
        "OBJECTS",
        "UPDATED",
        "SOURCE",
    ];
    let text = if installs.is_empty() {
        "Nothing is installed.".to_owned()
    } else {
        report::table(&headings, rows)
    };
    Ok(Output::text(text).with("installs", installs))
}
