use std::collections::BTreeSet;
use std::path::PathBuf;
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
    let stamped = || {
        format!(
            "hubwright-support-{}.tar.gz",
            jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S")
        )
        .into()
    };
    let file: PathBuf = args
        .file
        .or(session.globals.support_bundle.clone())
        .unwrap_or_else(stamped);
    let mut archive = Archive::create(&file, session.globals.dry_run)?;
    let cluster = session.connect().await?;
    let namespace = place_to_look(&cluster, session, args.all_namespaces).await?;
    let (findings, verdict) = match diagnose::survey(&cluster, namespace).await {
        Ok(survey) if survey.findings.is_empty() => {
            (Vec::new(), "Nothing was found to be wrong.".to_owned())
        }
        Ok(survey) => (survey.findings, String::new()),
        Err(error) => (Vec::new(), format!("No diagnosis could be made: {error}")),
    };
    let namespaces = namespace.map(|namespace| {
        support::namespaces_in(&findings)
            .chain([namespace.to_owned()])
            .collect()
    });
    let page = format!("{}{verdict}", report::describe(&findings));
    let gaps = support::collect(&mut archive, Some(&cluster), namespaces, &page, &findings).await?;
    if cluster.deadline().is_interrupted() {
        return Err(Failure::new(Exit::Interrupted, ""));
    }
    let files = text::count(archive.finish()?, "file");
    let verb = if session.globals.dry_run {
        "Would write"
    } else {
        "Wrote"
    };
    let gaps = if gaps == 0 {
        String::new()
    } else {
        format!(
            " {} could not be read: see not-collected.txt.",
            text::count(gaps, "item")
        )
    };
    let words = format!(
        "{verb} {}: {}, {files}.{gaps}\nSecrets are removed where they can be recognised. Look it over before you share it.",
        file.display(),
        text::count(findings.len(), "finding")
    );
    Ok(Output {
        findings,
        ..Output::text(words).with("file", file.to_string_lossy())
    })
}

/// Honours `--support-bundle`. Whatever goes wrong here, the failure itself is still reported.
pub(super) async fn after(result: &Result<Output>, session: &Session) {
    let (exit, findings, message): (_, &[Finding], _) = match result {
        Ok(output) => (output.exit, &output.findings, ""),
        Err(failure) => (failure.exit, &failure.findings, failure.message.as_str()),
    };
    let is_wanted = matches!(
        exit,
        Exit::Failed | Exit::Refused | Exit::Unreachable | Exit::Deadline
    ) && !session.globals.dry_run;
    let Some(file) = session
        .globals
        .support_bundle
        .as_ref()
        .filter(|_| is_wanted)
    else {
        return;
    };
    let cluster = session
        .connected
        .get()
        .filter(|cluster| cluster.outage().is_none());
    let cluster = cluster
        .map(|cluster| cluster.until(Deadline::after(TIME_AFTER_FAILURE, &session.interrupt)));
    let mut namespaces: BTreeSet<String> = support::namespaces_in(findings)
        .chain(session.reporter.namespaces())
        .collect();
    let own = cluster
        .as_ref()
        .map(|cluster| cluster.endpoint().namespace.clone())
        .filter(|_| namespaces.is_empty());
    namespaces.extend(session.globals.namespace.clone().or(own));
    let page = format!("{}\n\n{message}", report::describe(findings));
    let written = async {
        let mut archive = Archive::create(file, false)?;
        support::collect(
            &mut archive,
            cluster.as_ref(),
            Some(namespaces),
            page.trim(),
            findings,
        )
        .await?;
        archive.finish()
    };
    session.reporter.say(&match written.await {
        Ok(_) => format!("Wrote the support bundle {}.", file.display()),
        Err(error) => format!("! No support bundle was written: {error:#}"),
    });
}
