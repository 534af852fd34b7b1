//! Running helm or kustomize, the only programs that a source can need.

use std::io;
use std::path::Path;
use std::process::{Output, Stdio};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::error::cannot;
use crate::deadline::Deadline;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::manifest::{MAX_BYTES, too_large};
use crate::{redact, text};

/// Lines of these programs' error output that say nothing about the error.
const NOISE: &[&str] = &[
    "# Warning",
    "--debug",
    "found symbolic link",
    "contains CRDs",
];

pub(crate) fn missing(program: &str, source: &str, how_to_get: &str) -> Failure {
    let cause = format!("{source} needs {program}, which is not on the PATH.");
    let finding = Finding::certain(FindingId::ProgramMissing, cause).fix(how_to_get);
    Failure::from_finding(Exit::BadInput, finding)
}

/// The program's output, or `None` if there is no such program. `source` is what it works on, for messages.
pub(crate) async fn run(
    command: &mut Command,
    input: &[u8],
    source: &str,
    deadline: &Deadline,
) -> Result<Option<Vec<u8>>> {
    let program = command
        .as_std()
        .get_program()
        .to_string_lossy()
        .into_owned();
    let spawned = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let child = match spawned {
        Ok(child) => child,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(cannot("run", Path::new(&program), &error)),
    };

    let Some(ended) = deadline.run(converse(child, input)).await else {
        let message = format!("The deadline passed while {program} worked on {source}.");
        return Err(Failure::new(Exit::Deadline, message));
    };
    let ended = ended.map_err(|error| cannot("run", Path::new(&program), &error))?;
    if ended.stdout.len() > MAX_BYTES {
        Err(too_large(source))
    } else if ended.status.success() {
        Ok(Some(ended.stdout))
    } else {
        Err(failed(&program, source, &ended.stderr))
    }
}

async fn converse(mut child: Child, input: &[u8]) -> io::Result<Output> {
    let feeding = feed(child.stdin.take(), input);
    let collecting = collect(child.stdout.take());
    let ((), stdout, ended) = tokio::join!(feeding, collecting, child.wait_with_output());
    Ok(Output { stdout, ..ended? })
}

async fn feed(stdin: Option<ChildStdin>, input: &[u8]) {
    if let Some(mut stdin) = stdin {
        // A program that fails early does not read it, and says why itself.
        let _ = stdin.write_all(input).await;
    }
}

async fn collect(stdout: Option<ChildStdout>) -> Vec<u8> {
    let mut output = Vec::new();
    if let Some(stdout) = stdout {
        let _ = stdout
            .take(MAX_BYTES as u64 + 1)
            .read_to_end(&mut output)
            .await;
    }
    output
}

fn failed(program: &str, source: &str, stderr: &[u8]) -> Failure {
    let mut finding = Finding::certain(
        FindingId::RenderFailed,
        format!("{program} fails on {source}."),
    );
    finding.evidence = String::from_utf8_lossy(stderr)
        .lines()
        .filter(|line| !line.trim().is_empty() && !NOISE.iter().any(|noise| line.contains(noise)))
        .take(12)
        .map(|line| text::clip(&redact::scrub_quotation(&without_queries(line)), 500))
        .collect();
    Failure::from_finding(Exit::BadInput, finding)
}

/// The query of an address may hold a signature.
fn without_queries(line: &str) -> String {
    let words = line.split(' ').map(|word| match word.split_once('?') {
        Some((address, _)) if address.contains("://") => address,
        _ => word,
    });
    words.collect::<Vec<_>>().join(" ")
}
