//! `get manifest`, `get values`, `get notes`, and `diff` between revisions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Session;
use super::session::dns_label;
use crate::failure::{Failure, Result};
use crate::install::Difference;
use crate::install::revisions::{self, Opened};
use crate::manifest::{self, Json};
use crate::release::store;
use crate::report::{self, Output};
use crate::stack::InstallId;
use crate::{redact, render};

#[derive(clap::Subcommand)]
pub(crate) enum Get {
    /// Print the objects of an install's revision
    #[command(after_help = "Examples:\n  hubwright get manifest web --revision 2")]
    Manifest(Args),
    /// Print the values of an install's revision, and where each came from
    #[command(after_help = "Examples:\n  hubwright get values web -n shop")]
    Values(Args),
    /// Print the notes of an install's revision
    #[command(after_help = "Examples:\n  hubwright get notes web")]
    Notes(Args),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The install, as `hubwright list` names it
    #[arg(value_parser = dns_label)]
    name: String,
    /// A number from `hubwright history` [default: the last]
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    /// Print secrets instead of masking them
    #[arg(long)]
    show_secrets: bool,
}

pub(crate) async fn get(what: &Get, session: &Session) -> Result<Output> {
    let (Get::Manifest(args) | Get::Values(args) | Get::Notes(args)) = what;
    let cluster = session.connect().await?;
    let record = store::installed(&cluster, session.namespace(), &args.name).await?;
    let opened = revisions::open(&cluster, &record, args.revision).await?;

    let output = match what {
        Get::Manifest(_) => objects(&opened, args),
        Get::Values(_) => values(&opened, args),
        Get::Notes(_) => notes(&opened, args),
    };
    Ok(output
        .with("install", &record.id)
        .with("revision", opened.revision.number))
}

fn objects(opened: &Opened, args: &Args) -> Output {
    let mut objects: Vec<Value> = opened.snapshot.objects().cloned().collect();
    if !args.show_secrets {
        for object in &mut objects {
            redact::mask(object);
        }
    }
    let output = Output {
        verbatim: true,
        ..Output::text(manifest::to_yaml_documents(&objects))
    };
    output.with("objects", objects)
}

fn values(opened: &Opened, args: &Args) -> Output {
    let snapshot = &opened.snapshot;
    let origins = render::value_origins(&snapshot.values);
    let mut values = Value::from_iter(snapshot.values.clone());
    values
        .map_mut("")
        .retain(|name, _| !name.starts_with("hubwright/"));
    if !args.show_secrets {
        redact::mask(&mut values);
        for (name, value) in values.map_mut("") {
            if snapshot.secret_values.contains(name) {
                *value = json!(redact::MASK);
            }
        }
    }

    let mut rows = Vec::new();
    add_rows("", &values, &origins, &mut rows);
    let text = if rows.is_empty() {
        "No values were given.".to_owned()
    } else {
        report::table(&["KEY", "VALUE", "FROM"], rows)
    };
    Output::text(text)
        .with("values", values)
        .with("origins", origins)
}

/// One row for each value that is not a map.
fn add_rows(
    path: &str,
    value: &Value,
    origins: &BTreeMap<String, String>,
    rows: &mut Vec<Vec<String>>,
) {
    if let Some(map) = value
        .as_object()
        .filter(|map| path.is_empty() || !map.is_empty())
    {
        for (key, inner) in map {
            let path = if path.is_empty() {
                key.clone()
            } else {
                format!("{path}.{key}")
            };
            add_rows(&path, inner, origins, rows);
        }
        return;
    }
    let mut parents = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
    let origin = parents
        .find_map(|path| origins.get(path))
        .map_or("not recorded", String::as_str);
    let shown = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    rows.push(vec![path.to_owned(), shown, origin.to_owned()]);
}

fn notes(opened: &Opened, args: &Args) -> Output {
    let notes = opened.snapshot.notes.clone().unwrap_or_default();
    let notes = if args.show_secrets {
        notes
    } else {
        redact::scrub_quotation(&notes)
    };
    Output::text(&notes).with("notes", notes)
}

/// What changed between two revisions of an install, or between one and the last.
pub(super) async fn differences(
    words: &[String],
    numbers: &[u32],
    session: &Session,
) -> Result<(InstallId, Vec<Difference>)> {
    let ([name], [from] | [from, _]) = (words, numbers) else {
        let failure =
            Failure::bad_input("--revision compares one or two revisions of one install.");
        return Err(failure.fix("For example:\n  hubwright diff web --revision 2,3"));
    };
    let name = dns_label(name).map_err(|rule| {
        Failure::bad_input(format!(
            "With --revision, name an install and not a source: {rule}."
        ))
    })?;
    let cluster = session.connect().await?;
    let record = store::installed(&cluster, session.namespace(), &name).await?;
    let from = revisions::open(&cluster, &record, Some(*from)).await?;
    let to = revisions::open(&cluster, &record, numbers.get(1).copied()).await?;

    Ok((record.id, revisions::differences(&from, &to)))
}
