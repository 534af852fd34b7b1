//! `hubwright support-bundle`, and the `--support-bundle` flag of every command.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Session;
use super::why::place_to_look;
use crate::deadline::Deadline;
use crate::diagnose;
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::report::{self, Output};
use crate::support::{self, Archive};
use crate::text;

/// The run's own deadline has usually passed by now.
const TIME_AFTER_FAILURE: Duration = Duration::from_secs(30);

/// Write the findings, objects, events, logs and nodes to a tar.gz, with secrets removed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright support-bundle -n shop
  hubwright support-bundle cluster.tar.gz -A
  hubwright install app.yaml --support-bundle failed.tar.gz    Write one only if the install fails")]
pub(super) struct Args {
    /// Where to write it [default: hubwright-support-TIME.tar.gz]
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// Collect from every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let file = args.file.or(session.globals.support_bundle.clone());
    let file = file.unwrap_or_else(default_file);
    let (mut archive, verb) = if session.globals.dry_run {
        (Archive::dry_run(&file)?, "Would write")
    } else {
        (Archive::create(&file)?, "Wrote")
    };

    let cluster = session.connect().await?;
    let namespace = place_to_look(&cluster, session, args.all_namespaces).await?;
    let (findings, page) = match diagnose::scan(&cluster, namespace).await {
        Ok(survey) if survey.findings.is_empty() => {
            (Vec::new(), "Nothing was found to be wrong.".to_owned())
        }
        Ok(survey) => {
            let page = report::describe(&survey.findings);
            (survey.findings, page)
        }
        Err(error) => (Vec::new(), format!("No diagnosis could be made: {error}")),
    };

    let namespaces = namespace.map(|namespace| {
        support::namespaces_in(&findings)
            .chain([namespace.to_owned()])
            .collect()
    });
    let gaps = support::collect(&mut archive, Some(&cluster), namespaces, &page, &findings).await?;
    if cluster.deadline().is_interrupted() {
        return Err(Failure::new(Exit::Interrupted, ""));
    }

    let contents = describe_contents(findings.len(), archive.finish()?, gaps);
    let words = format!("{verb} {}: {contents}", file.display());
    let mut output = Output::text(words).with("file", file.to_string_lossy());
    output.findings = findings;
    Ok(output)
}

fn default_file() -> PathBuf {
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    format!("hubwright-support-{now}.tar.gz").into()
}

fn describe_contents(findings: usize, files: usize, gaps: usize) -> String {
    let mut words = format!(
        "{}, {}.",
        text::count(findings, "finding"),
        text::count(files, "file")
    );
    if gaps > 0 {
        let gaps = text::count(gaps, "item");
        words = format!("{words} {gaps} could not be read: see not-collected.txt.");
    }
    words + "\nSecrets are removed where they can be recognised. Look it over before you share it."
}

/// Honours `--support-bundle`. Whatever goes wrong here, the failure itself is still reported.
pub(super) async fn after(result: &Result<Output>, session: &Session) {
    let Some(file) = &session.globals.support_bundle else {
        return;
    };
    let (exit, findings, message) = match result {
        Ok(output) => (output.exit, &output.findings, ""),
        Err(failure) => (failure.exit, &failure.findings, failure.message.as_str()),
    };
    let has_failed = matches!(
        exit,
        Exit::Failed | Exit::Refused | Exit::Unreachable | Exit::Deadline
    );
    if !has_failed || session.globals.dry_run {
        return;
    }

    let outcome = match write_after_failure(file, findings, message, session).await {
        Ok(()) => format!("Wrote the support bundle {}.", file.display()),
        Err(error) => format!("! No support bundle was written: {error:#}"),
    };
    session.reporter.say(&outcome);
}

async fn write_after_failure(
    file: &Path,
    findings: &[Finding],
    message: &str,
    session: &Session,
) -> anyhow::Result<()> {
    let cluster = session
        .connected
        .get()
        .filter(|cluster| cluster.outage().is_none())
        .map(|cluster| cluster.until(Deadline::after(TIME_AFTER_FAILURE, &session.interrupt)));

    let mut namespaces: BTreeSet<String> = support::namespaces_in(findings)
        .chain(session.reporter.namespaces())
        .chain(session.globals.namespace.clone())
        .collect();
    if namespaces.is_empty()
        && let Some(cluster) = &cluster
    {
        namespaces.insert(cluster.endpoint().namespace.clone());
    }

    let page = format!("{}\n\n{message}", report::describe(findings));
    let mut archive = Archive::create(file)?;
    support::collect(
        &mut archive,
        cluster.as_ref(),
        Some(namespaces),
        page.trim(),
        findings,
    )
    .await?;
    archive.finish().map(drop)
}
