//! The two programs that are ever run, and only to render.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::RenderEnv;
use super::folder::{Folder, cannot};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::MAX_BYTES;
use crate::text;

pub(super) const KUSTOMIZATIONS: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// A folder that only this user can read, since rendered Secrets pass through it.
pub(super) fn scratch() -> Result<TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let made = tempfile::Builder::new()
        .prefix("hubwright-")
        .permissions(private)
        .tempdir();
    made.map_err(|error| {
        cannot("write in", &std::env::temp_dir(), &error)
            .fix("Set TMPDIR to a folder that can be written.")
    })
}

pub(super) fn missing(program: &str, source: &str, how_to_get: &str) -> Failure {
    let cause = format!("{source} needs {program}, which is not on the PATH.");
    Failure::from_finding(
        Exit::BadInput,
        Finding::certain("program-missing", cause).fix(how_to_get),
    )
}

/// The program's output, or `None` if there is no such program.
pub(super) async fn run(
    command: &mut Command,
    input: &[u8],
    source: &str,
    host: &dyn RenderEnv,
) -> Result<Option<Vec<u8>>> {
    let program = Path::new(command.as_std().get_program()).to_owned();
    let spawned = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let mut child = match spawned {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        spawned => spawned.map_err(|error| cannot("run", &program, &error))?,
    };
    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program that fails early does not read it, and says why itself.
            let _ = stdin.write_all(input).await;
        }
    };
    let collect = async {
        let mut output = Vec::new();
        if let Some(stdout) = stdout {
            let _ = stdout
                .take(MAX_BYTES as u64 + 1)
                .read_to_end(&mut output)
                .await;
        }
        output
    };
    let finished = host
        .deadline()
        .run(async { tokio::join!(feed, collect, child.wait_with_output()) })
        .await;
    let late = || {
        Failure::new(
            Exit::Deadline,
            format!(
                "The deadline passed while {} worked on {source}.",
                program.display()
            ),
        )
    };
    let ((), output, ended) = finished.ok_or_else(late)?;
    let ended = ended.map_err(|error| cannot("run", &program, &error))?;
    if output.len() > MAX_BYTES {
        return Err(crate::manifest::too_large(source));
    }
    if ended.status.success() {
        return Ok(Some(output));
    }
    let mut finding = Finding::certain(
        "render-failed",
        format!("{} fails on {source}.", program.display()),
    );
    let said = String::from_utf8_lossy(&ended.stderr);
    let telling = said.lines().filter(|line| {
        !line.trim().is_empty() && !line.starts_with("# Warning") && !line.contains("--debug")
    });
    finding.evidence = telling
        .take(12)
        .map(|line| text::clip(&crate::redact::scrub_quotation(&without_queries(line)), 500))
        .collect();
    Err(Failure::from_finding(Exit::BadInput, finding))
}

pub(super) async fn kustomize_folder(folder: &Folder, host: &dyn RenderEnv) -> Result<Vec<u8>> {
    let scratch = matches!(folder, Folder::Memory { .. })
        .then(scratch)
        .transpose()?;
    let path = folder.on_disk(scratch.as_ref().map_or(Path::new(""), TempDir::path))?;
    kustomize(path.as_os_str(), &folder.label(""), host).await
}

/// Plugins and Helm stay off, as they are by default.
pub(super) async fn kustomize(
    target: &OsStr,
    source: &str,
    host: &dyn RenderEnv,
) -> Result<Vec<u8>> {
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        if let Some(output) = run(
            Command::new(program).arg(verb).arg(target),
            &[],
            source,
            host,
        )
        .await?
        {
            return Ok(output);
        }
    }
    Err(missing(
        "kustomize or kubectl",
        source,
        "Install kubectl: https://kubernetes.io/docs/tasks/tools/",
    ))
}

/// The query of an address may hold a signature.
fn without_queries(line: &str) -> String {
    let words = line.split(' ').map(|word| match word.split_once('?') {
        Some((address, _)) if address.contains("://") => address,
        _ => word,
    });
    words.collect::<Vec<_>>().join(" ")
}
