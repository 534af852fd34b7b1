//! What `join` and `unjoin` do with `--hub-context`: choosing the clusters, and a result for each.

use serde_json::{Value, json};

use super::output::with_failures;
use crate::cli::Session;
use crate::cluster::Cluster;
use crate::failure::{Failure, Result};
use crate::json::Json;
use crate::ocm::fleet::{self, Fleet, Member, MemberResult, Selection};
use crate::ocm::input::{self, InputFile};
use crate::redact;
use crate::report::{self, Output};

// Which clusters, of which hub.
#[derive(clap::Args)]
#[command(next_help_heading = "Fleets")]
pub(super) struct FleetArgs {
    /// The hub's context, so that this one command also does the hub's part
    #[arg(long, value_name = "NAME")]
    pub hub_context: Option<String>,
    /// The clusters' contexts, as names or patterns such as 'edge-*'
    #[arg(
        long,
        value_name = "PATTERN",
        value_delimiter = ',',
        requires = "hub_context",
        conflicts_with = "cluster_name"
    )]
    contexts: Vec<String>,
    /// A file with a context or pattern on each line, and after a context, optionally its cluster's name
    #[arg(long, value_name = "FILE", value_parser = input::file, requires = "hub_context", conflicts_with = "cluster_name")]
    contexts_file: Option<InputFile>,
    /// How many clusters to work on at once
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=200))]
    parallel: u16,
}

impl FleetArgs {
    /// `name` is that of `--cluster-name`.
    pub fn targets(&self, name: Option<String>, session: &Session) -> Result<Targets> {
        let kubeconfigs = session.kubeconfigs()?;
        let selection = Selection {
            hub_context: self.hub_context.clone(),
            contexts: self.contexts.clone(),
            contexts_file: self.contexts_file.clone(),
        };
        if !selection.is_many() {
            let context = kubeconfigs
                .endpoint(session.globals.context.as_deref())?
                .context;
            let name = name.map_or_else(|| fleet::name_for(&context), Ok)?;
            return Ok(Targets::One(Member { context, name }));
        }

        if session.globals.context.is_some() {
            return Err(Failure::bad_input(
                "--context names one cluster and --contexts several. Use one of them.",
            ));
        }
        Ok(Targets::Many {
            members: selection.members(&kubeconfigs.contexts().collect::<Vec<_>>())?,
            parallel: self.parallel.into(),
        })
    }
}

pub(super) async fn connect_to_hub_context(session: &Session, context: &str) -> Result<Cluster> {
    session
        .connect_to(session.kubeconfigs()?.endpoint(Some(context))?)
        .await
}

/// The clusters of a command that was given the hub's context.
pub(super) enum Targets {
    /// The current context, with every step shown.
    One(Member),
    Many {
        members: Vec<Member>,
        parallel: usize,
    },
}

impl Targets {
    pub async fn each(
        self,
        session: &Session,
        work: impl AsyncFn(&Cluster, &str) -> Result<&'static str>,
    ) -> Result<Output> {
        let results = match self {
            Self::One(member) => {
                let outcome = Ok(work(&session.connect().await?, &member.name).await?);
                // The run's own `changes` name what was deleted.
                vec![MemberResult {
                    member,
                    outcome,
                    deleted: Vec::new(),
                }]
            }
            Self::Many { members, parallel } => {
                let fleet = Fleet {
                    kubeconfigs: &session.kubeconfigs()?,
                    events: &session.events(),
                    interrupt: &session.interrupt,
                    timeout: session.deadline().allowed,
                    parallel,
                };
                fleet.each(&members, work).await
            }
        };
        summary(session, results)
    }
}

fn summary(session: &Session, results: Vec<MemberResult>) -> Result<Output> {
    let entries: Vec<Value> = results.iter().map(json_entry).collect();
    let rows: Vec<Vec<String>> = results.iter().map(row).collect();
    let text = report::table(&["CONTEXT", "CLUSTER", "RESULT"], rows);

    let mut failures = Vec::new();
    for MemberResult {
        member, outcome, ..
    } in results
    {
        if let Err(failure) = outcome {
            failures.push((format!("context {}", member.context), failure));
        }
    }
    Ok(with_failures(session, text, failures)?.with("clusters", entries))
}

fn in_words(result: &MemberResult) -> &'static str {
    result.outcome.as_ref().map_or("failed", |words| words)
}

fn row(result: &MemberResult) -> Vec<String> {
    let Member { context, name } = result.member.clone();
    vec![context, name, in_words(result).to_owned()]
}

fn json_entry(result: &MemberResult) -> Value {
    let error = result.outcome.as_ref().err();
    let mut entry = json!({
        "context": result.member.context,
        "name": result.member.name,
        "ok": error.is_none(),
        "result": in_words(result),
        "error": error.map(|failure| redact::scrub(&failure.message)),
    });
    if !result.deleted.is_empty() {
        entry.set("deleted", json!(result.deleted));
    }
    entry
}
