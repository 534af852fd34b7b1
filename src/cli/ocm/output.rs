//! What the OCM commands share: connecting to a hub, and their results and files.

use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use serde_json::Value;

use crate::cli::Session;
use crate::cluster::Cluster;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::report::{self, Output};
use crate::{manifest, ocm, redact};

pub(super) async fn connect_to_hub(session: &Session) -> Result<Cluster> {
    let hub = session.connect().await?;
    ocm::require_hub(&hub).await?;
    Ok(hub)
}

/// The result of a command that says what it did, a line for each thing.
pub(super) fn said(session: &Session, lines: Vec<String>) -> Output {
    let dry_run = session.globals.dry_run;
    let mark = if dry_run { " (dry run)" } else { "" };
    let text: String = lines.iter().map(|line| format!("{line}{mark}\n")).collect();
    Output::text(text).with("dryRun", dry_run)
}

/// The result of a command for several clusters, of which some may have failed: `text`, and then why they did.
pub(super) fn with_failures(
    session: &Session,
    text: String,
    failures: Vec<(String, Failure)>,
) -> Result<Output> {
    let exit = if failures.is_empty() {
        Exit::Done
    } else {
        Exit::Failed
    };
    let mut findings: Vec<Finding> = failures
        .into_iter()
        .flat_map(|(place, failure)| findings_at(&place, failure))
        .collect();
    if session.deadline().is_interrupted() && exit != Exit::Done {
        findings.retain(|finding| finding.id != FindingId::ClusterFailed);
        return Err(Failure::new(exit, "").findings(findings));
    }

    let text = if findings.is_empty() {
        text
    } else {
        format!("{text}\n{}", report::describe(&findings))
    };
    let output = Output {
        findings,
        exit,
        ..Output::text(text)
    };
    Ok(output.with("dryRun", session.globals.dry_run))
}

/// A failure as findings that say where it happened.
fn findings_at(place: &str, failure: Failure) -> Vec<Finding> {
    let mut findings = failure.findings;
    if findings.is_empty() {
        findings.push(Finding {
            fix: failure.fix,
            ..Finding::certain(FindingId::ClusterFailed, failure.message)
        });
    }
    for finding in &mut findings {
        if finding.evidence.iter().all(|line| line != place) {
            finding.evidence.push(place.to_owned());
        }
    }
    findings
}

/// Objects as YAML for kubectl, without the marks that only guide the engine.
fn manifests(mut objects: Vec<Value>) -> String {
    for object in &mut objects {
        let annotations = object.map_mut("metadata.annotations");
        annotations.retain(|key, _| !key.starts_with("hubwright/"));
        if annotations.is_empty() {
            object.remove("metadata.annotations");
        }
    }
    manifest::to_yaml_documents(&objects)
}

/// What a dry run prints before its result.
pub(super) fn preview(session: &Session, objects: &[Value]) -> String {
    if !session.globals.dry_run {
        return String::new();
    }
    let mut masked = objects.to_vec();
    for object in &mut masked {
        redact::mask(object);
    }
    format!("{}...\n", manifests(masked))
}

/// Refuses a path that cannot be written, before the cluster is.
pub(super) fn writable(name: &str) -> Result<std::path::PathBuf, String> {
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

/// For `--output-file`: Secrets are included.
pub(super) fn save_manifests(path: Option<&Path>, objects: &[Value]) -> Result<()> {
    match path {
        Some(path) => save(path, &manifests(objects.to_vec()), 0o600),
        None => Ok(()),
    }
}

/// These files hold tokens, so `mode` lets only their owner read them.
pub(super) fn save(path: &Path, text: &str, mode: u32) -> Result<()> {
    write_private(path, text, mode).map_err(|error| {
        Failure::new(
            Exit::Failed,
            format!("Cannot write {}: {error}.", path.display()),
        )
    })
}

fn write_private(path: &Path, text: &str, mode: u32) -> std::io::Result<()> {
    let mut file = std::fs::OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(mode)
        .open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(std::fs::Permissions::from_mode(mode))?;
    }
    file.write_all(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_without_a_finding_gets_one_that_says_where() {
        let failure = Failure::bad_input("The context has no name that a cluster can have.")
            .fix("Rename it.");
        insta::assert_snapshot!(report::describe(&findings_at("context Edge_1", failure)));
    }
}
