//! Under GitHub Actions, findings also become annotations on the manifest's line, and a step summary.

use std::io::Write;
use std::path::Path;

use super::history::History;
use super::{Output, findings, streams};
use crate::failure::{Exit, Result};
use crate::finding::{Finding, Severity};
use crate::manifest::Origin;

/// GitHub shows ten annotations of each level for a step, and drops a summary over 1 MiB.
const MOST_ANNOTATIONS: usize = 10;
const MOST_IN_SUMMARY: usize = 50;

pub(super) fn publish(command: &str, history: &History, result: &Result<Output>) {
    if std::env::var_os("GITHUB_ACTIONS").is_none_or(|value| value != "true") {
        return;
    }
    let (own, exit) = match result {
        Ok(output) => (&output.findings, output.exit),
        Err(failure) => (&failure.findings, failure.exit),
    };
    let notices = history.notices.iter();
    let notices = notices.filter(|notice| !own.contains(notice));
    let all: Vec<Finding> = own.iter().chain(notices).cloned().collect();

    // The runner reads commands on stderr too, which leaves stdout to the result.
    let errors: &[Finding] = if exit == Exit::Done { &[] } else { own };
    for wanted in ["error", "warning", "notice"] {
        let of_level = all
            .iter()
            .filter(|finding| level(finding, errors) == wanted);
        for finding in of_level.take(MOST_ANNOTATIONS) {
            streams::to_stderr(&annotation(wanted, finding));
        }
    }

    let mut body = findings::describe(all.get(..MOST_IN_SUMMARY).unwrap_or(&all));
    if let Err(failure) = result
        && own.is_empty()
    {
        let error = streams::safe(&failure.message);
        streams::to_stderr(&format!("::error title=hubwright::{}", escaped(&error)));
        body = format!("{error}\n\n{body}");
    }
    if !body.is_empty() {
        append_to_summary(&summary(command, exit, body.trim()));
    }
}

fn level(finding: &Finding, errors: &[Finding]) -> &'static str {
    match finding.severity {
        Severity::Note => "notice",
        _ if errors.contains(finding) => "error",
        _ => "warning",
    }
}

/// The same words are on stderr, so a summary that cannot be written loses nothing.
fn append_to_summary(text: &str) {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") else {
        return;
    };
    if let Ok(mut file) = std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
    {
        let _ = file.write_all(text.as_bytes());
    }
}

fn escaped(message: &str) -> String {
    message
        .replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn property(value: &str) -> String {
    escaped(&streams::safe(value))
        .replace(':', "%3A")
        .replace(',', "%2C")
}

/// GitHub wants a path from the root of the checkout. A URL or a built-in bundle has none.
fn in_workspace(origin: &Origin) -> Option<String> {
    let file = Path::new(&*origin.file).canonicalize().ok()?;
    let root = Path::new(&std::env::var_os("GITHUB_WORKSPACE").unwrap_or(".".into()))
        .canonicalize()
        .ok()?;
    Some(file.strip_prefix(root).ok()?.to_str()?.to_owned())
}

fn annotation(level: &str, finding: &Finding) -> String {
    let place = finding.origin.as_ref().and_then(|origin| {
        Some(format!(
            "file={},line={},",
            property(&in_workspace(origin)?),
            origin.line
        ))
    });
    let words = findings::describe(std::slice::from_ref(finding));
    format!(
        "::{level} {}title={}::{}",
        place.unwrap_or_default(),
        property(finding.id.as_str()),
        escaped(&words)
    )
}

/// Words from a cluster stay in a code block, behind a fence that they cannot close.
fn summary(command: &str, exit: Exit, body: &str) -> String {
    let longest_run = body
        .split(|letter| letter != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let outcome = if exit == Exit::Done {
        "succeeded".to_owned()
    } else {
        format!("failed (exit {})", exit as u8)
    };
    format!("### hubwright {command} {outcome}\n\n{fence}text\n{body}\n{fence}\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_line_cannot_leave_its_annotation_or_its_code_block() {
        let finding = Finding::may_heal(
            crate::finding::FindingId::ContainerCrashed,
            "100%0A\n::stop-commands::x\r```\n# Heading",
        );
        let line = annotation("error", &finding);
        assert!(
            line.starts_with("::error title=container-crashed::Cause  100%250A%0A"),
            "{line}"
        );
        assert!(
            !line.contains(['\n', '\r']) && !line.contains("::stop-commands"),
            "{line}"
        );
        assert_eq!(
            summary("why", Exit::Failed, "```"),
            "### hubwright why failed (exit 1)\n\n````text\n```\n````\n\n"
        );
    }
}
