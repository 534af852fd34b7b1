//! Findings and failures in words.

use console::{Style, style};

use super::history::History;
use super::series::folded;
use super::streams::safe;
use crate::event::StepState;
use crate::failure::Failure;
use crate::finding::{Finding, Severity};
use crate::text;

const MARGIN: &str = "       ";
const LONGEST_EVIDENCE: usize = 500;

/// Findings in full and without colour, for a command whose result they are.
pub(crate) fn describe(findings: &[Finding]) -> String {
    let blocks: Vec<_> = folded(findings)
        .iter()
        .map(|finding| console::strip_ansi_codes(&block(finding)).into_owned())
        .collect();
    blocks.join("\n\n")
}

fn labelled(label: &str, look: &Style, body: &str) -> String {
    let label = look.apply_to(format!("{label:<7}")).for_stderr();
    format!(
        "{label}{}",
        safe(body).trim_end().replace('\n', &format!("\n{MARGIN}"))
    )
}

fn tagged(first_line: String, finding: &Finding) -> String {
    format!(
        "{first_line}  {}",
        style(format!("[{}]", finding.id)).dim().for_stderr()
    )
}

/// The object and its place in the manifests, unless the words say them already.
fn whereabouts(finding: &Finding) -> Option<String> {
    let is_said = |words: &str| {
        std::iter::once(&finding.cause)
            .chain(&finding.evidence)
            .chain(&finding.fix)
            .any(|line| line.contains(words))
    };
    let subject = finding
        .subject
        .as_ref()
        .filter(|subject| !is_said(&subject.to_string()))
        .map(|subject| subject.located());
    let origin = finding
        .origin
        .as_ref()
        .map(ToString::to_string)
        .filter(|origin| !is_said(origin));
    match (subject, origin) {
        (Some(subject), Some(origin)) => Some(format!("{subject} ({origin})")),
        (subject, origin) => subject.or(origin.map(|origin| format!("at {origin}"))),
    }
}

fn details(finding: &Finding) -> Vec<String> {
    let mut lines: Vec<String> = finding
        .evidence
        .iter()
        .map(|line| text::clip(&crate::redact::scrub(line), LONGEST_EVIDENCE))
        .collect();
    let is_subject = |line: &&mut String| {
        finding
            .subject
            .as_ref()
            .is_some_and(|subject| **line == subject.located())
    };
    match (lines.iter_mut().find(is_subject), &finding.origin) {
        (Some(line), Some(origin)) => *line = format!("{line} ({origin})"),
        _ => lines.extend(whereabouts(finding)),
    }
    if !finding.also.is_empty() {
        lines.push(format!("The same for {}.", text::list(&finding.also, 3)));
    }
    lines
}

fn block(finding: &Finding) -> String {
    let (label, look) = match finding.severity {
        Severity::Note => ("Note", Style::new().bold()),
        _ => ("Cause", Style::new().red().bold()),
    };
    let mut lines = vec![tagged(labelled(label, &look, &finding.cause), finding)];
    lines.extend(
        details(finding)
            .iter()
            .map(|line| labelled("", &Style::new(), line)),
    );
    if !finding.consequences.is_empty() {
        let mut shown: Vec<String> = finding.consequences.iter().take(3).cloned().collect();
        shown.extend(
            finding
                .consequences
                .len()
                .checked_sub(3)
                .filter(|more| *more > 0)
                .map(|more| format!("and {more} more")),
        );
        lines.push(labelled("So", &Style::new().bold(), &shown.join("\n")));
    }
    lines.extend(
        finding
            .fix
            .as_ref()
            .map(|fix| labelled("Fix", &Style::new().green().bold(), fix)),
    );
    lines.join("\n")
}

/// A cause under the line of a step that is still waiting.
pub(super) fn interim(finding: &Finding) -> String {
    format!("  {}", block(finding).replace('\n', "\n  "))
}

/// A cause that is like one already shown in full.
pub(super) fn interim_in_short(finding: &Finding) -> String {
    interim(&Finding::new(finding.id, finding.severity, &finding.cause))
}

/// A warning or a note, as it comes up.
pub(super) fn notice(finding: &Finding) -> String {
    let mark = if finding.severity == Severity::Note {
        style("·").dim()
    } else {
        style("!").yellow()
    };
    let mut lines = vec![tagged(
        format!("{} {}", mark.for_stderr(), safe(&finding.cause)),
        finding,
    )];
    lines.extend(
        details(finding)
            .iter()
            .chain(&finding.fix)
            .map(|line| safe(line)),
    );
    lines.join("\n").replace('\n', "\n  ")
}

/// The last words of a run: outages, and for a failure its causes and what was never reached.
pub(super) fn closing(history: &History, failure: Option<&Failure>) -> String {
    let mut parts = Vec::new();
    if !history.outages.is_empty() {
        let (times, total) = (
            text::count(history.outages.len(), "outage"),
            text::duration(history.outages.iter().sum()),
        );
        parts.push(format!(
            "{} The API server had {times}, {total} in all.",
            style("!").yellow().for_stderr()
        ));
    }
    let Some(failure) = failure else {
        return parts.join("\n");
    };
    let unreached: Vec<_> = history
        .in_state(StepState::NotAttempted)
        .map(|step| &step.name)
        .collect();
    if !unreached.is_empty() {
        parts.push(safe(&format!(
            "- not attempted: {}",
            text::list(unreached, 8)
        )));
    }
    let gap = |parts: &[String]| {
        if history.steps.is_empty() && parts.is_empty() {
            ""
        } else {
            "\n"
        }
    };
    for finding in &folded(&failure.findings) {
        parts.push(format!("{}{}", gap(&parts), block(finding)));
    }
    if failure.findings.is_empty() {
        parts.push(format!(
            "{}{}",
            gap(&parts),
            labelled("Error", &Style::new().red().bold(), &failure.message)
        ));
        parts.extend(
            failure
                .fix
                .as_ref()
                .map(|fix| labelled("Fix", &Style::new().green().bold(), fix)),
        );
    } else {
        let message = Some(&failure.message).filter(|message| {
            failure
                .findings
                .iter()
                .all(|finding| finding.cause != **message)
        });
        let last: Vec<&str> = message
            .into_iter()
            .chain(&failure.fix)
            .map(String::as_str)
            .collect();
        if !last.is_empty() {
            parts.push(format!("\n{}", safe(&last.join(" "))));
        }
    }
    parts.join("\n")
}
