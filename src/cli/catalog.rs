//! `catalog`: the bundles that install by name.

use super::Session;
use crate::failure::Result;
use crate::render::catalog::{self, Entry};
use crate::report::{Output, table};

/// List the stacks that install by name, or describe one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright catalog
  hubwright catalog kubevirt-hco
  hubwright install cert-manager")]
pub(super) struct Args {
    /// The entry whose components and values to show
    #[arg(value_name = "NAME")]
    entry: Option<String>,
}

pub(super) fn run(args: &Args, session: &Session) -> Result<Output> {
    if let Some(name) = &args.entry {
        let entry = catalog::entry(name)?;
        return Ok(Output::text(describe(&entry, session)).with("entries", [entry]));
    }
    let entries = catalog::names()
        .map(catalog::entry)
        .collect::<Result<Vec<_>>>()?;
    let rows = entries.iter().map(|entry| {
        vec![
            entry.name.clone(),
            entry.version.clone().unwrap_or_default(),
            digest(entry).into(),
            entry.tested.clone(),
            needs(entry),
        ]
    });
    Ok(Output::text(table(
        &["NAME", "VERSION", "DIGEST", "TESTED", "NEEDS"],
        rows,
    ))
    .with("entries", &entries))
}

fn digest(entry: &Entry) -> &'static str {
    if entry.digests { "checked" } else { "none" }
}

fn needs(entry: &Entry) -> String {
    let version = entry
        .kubernetes
        .iter()
        .map(|range| format!("Kubernetes {}", range.replace(',', "")));
    let programs = entry
        .programs
        .iter()
        .map(|program| format!("{program} (program)"));
    entry
        .uses
        .iter()
        .cloned()
        .chain(programs)
        .chain(version)
        .collect::<Vec<_>>()
        .join(", ")
}

fn describe(entry: &Entry, session: &Session) -> String {
    let Entry {
        name,
        description,
        tested,
        ..
    } = entry;
    let mut text = format!(
        "{name} {}\n{description}\n\n",
        entry.version.as_deref().unwrap_or_default()
    );
    let facts = [
        ("Components", entry.components.join(", ")),
        ("Needs", needs(entry)),
        ("Digest", digest(entry).into()),
        ("Tested", tested.clone()),
    ];
    text.extend(
        facts
            .iter()
            .filter(|(_, fact)| !fact.is_empty())
            .map(|(label, fact)| format!("{label:<12}{fact}\n")),
    );
    if !entry.values.is_empty() {
        text = format!("{text}\n{}\n", values_table(entry).trim_end());
    }
    format!(
        "{text}\nTo install it:\n  {}",
        session.command(&["install", name])
    )
}

fn values_table(entry: &Entry) -> String {
    let rows = entry.values.iter().map(|(name, value)| {
        let default = match value.default.as_ref().map(ToString::to_string) {
            Some(default) if default.contains("{{") => "(from the cluster)".into(),
            Some(default) => default,
            None => "(required)".into(),
        };
        vec![name.clone(), default, value.description.clone()]
    });
    table(&["VALUE", "DEFAULT", "MEANING"], rows)
}
