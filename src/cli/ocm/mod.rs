//! The commands for Open Cluster Management, with clusteradm's flags and the output that scripts expect of it.

mod accept;
pub(super) mod clusteradm;
mod everyday;
mod get;
mod info;
mod init;
mod join;
mod remove;
mod upgrade;
mod view;

use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use clap::{Arg, ArgAction};
use serde_json::Value;

use super::{Format, Session};
use crate::cluster::Cluster;
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::{self, Json};
use crate::report::{self, Output};
use crate::{apply, install, ocm, plan, preflight, redact, wait};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Init(Box<init::Args>),
    Join(Box<join::Args>),
    Accept(accept::Args),
    Unjoin(remove::Unjoin),
    Clean(remove::Clean),
    Upgrade(upgrade::Args),
    Get(get::Args),
    Create(everyday::Create),
    Delete(everyday::Delete),
    Clusterset(everyday::Clusterset),
    Addon(everyday::Addon),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<Output> {
        let result = match self {
            Self::Init(args) => Box::pin(init::run(*args, session)).await,
            Self::Join(args) => Box::pin(join::run(*args, session)).await,
            Self::Accept(args) => accept::run(args, session).await,
            Self::Unjoin(args) => Box::pin(remove::unjoin(args, session)).await,
            Self::Clean(args) => remove::clean(args, session).await,
            Self::Upgrade(args) => Box::pin(upgrade::run(args, session)).await,
            Self::Get(args) => get::run(args, session).await,
            Self::Create(args) => everyday::create(args, session).await,
            Self::Delete(args) => everyday::delete(args, session).await,
            Self::Clusterset(args) => everyday::clusterset(args, session).await,
            Self::Addon(args) => everyday::addon(args, session).await,
        };
        result.map_err(|mut failure| {
            let fixes = failure
                .findings
                .iter_mut()
                .map(|finding| &mut finding.fix)
                .chain([&mut failure.fix]);
            fixes.flatten().for_each(|fix| {
                *fix = fix.replace("\n  hubwright ", &format!("\n  {} ", session.program))
            });
            failure
        })
    }

    pub fn other_formats(&self) -> &'static [Format] {
        match self {
            Self::Get(args) => args.other_formats(),
            _ => &[],
        }
    }
}

/// Lets a switch take `=true` or `=false`, as every switch of a Go program does.
fn go_switch(argument: Arg) -> Arg {
    if !matches!(argument.get_action(), ArgAction::SetTrue) {
        return argument;
    }
    let default = argument
        .get_default_values()
        .first()
        .cloned()
        .unwrap_or_else(|| "false".into());
    let valued = argument
        .action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true");
    let parsed = valued
        .default_value(default)
        .value_parser(clap::builder::BoolishValueParser::new());
    parsed
        .value_name("BOOL")
        .hide_default_value(true)
        .hide_possible_values(true)
}

/// The engine's flags, for the commands that install.
#[derive(clap::Args)]
#[command(next_help_heading = "Installing")]
struct EngineArgs {
    #[command(flatten)]
    waiting: wait::Options,
    #[command(flatten)]
    plan: plan::Options,
    #[command(flatten)]
    preflight: preflight::Options,
}

impl EngineArgs {
    fn run(self, session: &Session, wait: bool, force: bool) -> ocm::Run {
        let apply = apply::Options {
            waiting: self.waiting,
            ..Default::default()
        };
        let install = install::Options {
            apply,
            plan: self.plan,
            preflight: self.preflight,
        };
        ocm::Run {
            dry_run: session.globals.dry_run,
            wait,
            force,
            install,
        }
    }
}

#[derive(clap::Args)]
struct Clusters {
    /// The managed clusters
    #[arg(short = 'c', long, visible_alias = "cluster", value_name = "NAME", value_delimiter = ',', value_parser = ocm::input::cluster_name)]
    clusters: Vec<String>,
}

impl Clusters {
    /// Each once, in the order given.
    fn names(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        self.clusters
            .iter()
            .filter(|name| seen.insert(*name))
            .cloned()
            .collect()
    }

    fn required(&self) -> Result<Vec<String>> {
        Some(self.names())
            .filter(|names| !names.is_empty())
            .ok_or_else(|| Failure::bad_input("Name a cluster with --clusters."))
    }
}

async fn connect_to_hub(session: &Session) -> Result<Cluster> {
    let hub = session.connect().await?;
    ocm::require_hub(&hub).await?;
    Ok(hub)
}

/// The result of a command that says what it did, a line for each thing.
fn said(session: &Session, lines: Vec<String>) -> Output {
    let dry_run = session.globals.dry_run;
    let mark = if dry_run { " (dry run)" } else { "" };
    let text: String = lines.iter().map(|line| format!("{line}{mark}\n")).collect();
    Output::text(text).with("dryRun", dry_run)
}

/// The result of a command for several clusters, of which some may have failed: `text`, and then why they did.
fn with_failures(
    session: &Session,
    text: String,
    failures: Vec<(String, Failure)>,
) -> Result<Output> {
    let exit = if failures.is_empty() {
        Exit::Done
    } else {
        Exit::Failed
    };
    let mut findings = Vec::new();
    for (place, mut failure) in failures {
        if failure.findings.is_empty() {
            failure.findings.push(Finding {
                fix: failure.fix,
                ..Finding::certain("cluster-failed", failure.message)
            });
        }
        let placed = |finding: Finding| {
            if finding.evidence.contains(&place) {
                finding
            } else {
                finding.evidence(&place)
            }
        };
        findings.extend(failure.findings.into_iter().map(placed));
    }
    if session.deadline().is_interrupted() && exit != Exit::Done {
        findings.retain(|finding| finding.id != "cluster-failed");
        return Err(Failure::new(exit, "").findings(findings));
    }
    let text = if findings.is_empty() {
        text
    } else {
        format!("{text}\n{}", report::describe(&findings))
    };
    Ok(Output {
        findings,
        exit,
        ..Output::text(text)
    }
    .with("dryRun", session.globals.dry_run))
}

/// Objects as YAML for kubectl, without the marks that only guide the engine.
fn manifests(objects: &[Value], masked: bool) -> String {
    let plain = |object: &Value| {
        let mut object = object.clone();
        object
            .map_mut("metadata.annotations")
            .retain(|key, _| !key.starts_with("hubwright/"));
        if object.entries("metadata.annotations").next().is_none() {
            object.remove("metadata.annotations");
        }
        if masked {
            redact::mask(&mut object);
        }
        object
    };
    manifest::to_yaml_documents(&objects.iter().map(plain).collect::<Vec<_>>())
}

/// What a dry run prints before its result.
fn preview(session: &Session, objects: &[Value]) -> String {
    if session.globals.dry_run {
        format!("{}...\n", manifests(objects, true))
    } else {
        String::new()
    }
}

/// Refuses a path that cannot be written, before the cluster is.
fn writable(name: &str) -> Result<std::path::PathBuf, String> {
    let path = Path::new(name);
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    if path.is_dir() || !folder.is_dir() {
        Err("name a file in a folder that exists".into())
    } else {
        Ok(path.to_owned())
    }
}

/// These files hold tokens, so only their owner may read them.
fn save(path: Option<&Path>, text: impl FnOnce() -> String, mode: u32) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let write = || {
        let mut file = std::fs::OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(mode)
            .open(path)?;
        if file.metadata()?.is_file() {
            file.set_permissions(std::fs::Permissions::from_mode(mode))?;
        }
        file.write_all(text().as_bytes())
    };
    write().map_err(|error| {
        Failure::new(
            Exit::Failed,
            format!("Cannot write {}: {error}.", path.display()),
        )
    })
}
