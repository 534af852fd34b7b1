//! Findings and failures in words.

use console::{Style, Term, measure_text_width, style};

use super::Output;
use super::history::History;
use super::series::folded;
use super::streams::safe;
use crate::event::StepState;
use crate::failure::Failure;
use crate::finding::{Finding, FindingId, Severity};
use crate::text;

const MARGIN: &str = "       ";
const LONGEST_EVIDENCE: usize = 500;
const MOST_CONSEQUENCES: usize = 3;
const MOST_CLUSTERS: usize = 5;
/// On a narrower screen, wrapping between words helps nobody.
const NARROWEST: usize = 40;

/// The columns that text may take. A file or a pipe has no limit, so that each line can be searched for whole.
#[derive(Clone, Copy)]
pub(super) struct Width(pub Option<usize>);

impl Width {
    pub const UNLIMITED: Self = Self(None);

    fn of(terminal: &Term) -> Self {
        let size = terminal.size_checked();
        Self(size.map(|(_, columns)| usize::from(columns)))
    }

    fn less(self, columns: usize) -> Self {
        Self(self.0.map(|width| width.saturating_sub(columns)))
    }

    /// Breaks a line between words. What runs over starts under the first word.
    fn wrap(self, line: &str) -> Vec<String> {
        let Some(width) = self.0.filter(|width| *width >= NARROWEST) else {
            return vec![line.to_owned()];
        };
        let words = line.trim_start_matches([' ', '└']);
        let start = line.strip_suffix(words).unwrap_or_default();
        let indent = " ".repeat(measure_text_width(start));

        let mut lines = Vec::new();
        let mut current = start.to_owned();
        for word in words.split_inclusive(' ') {
            let used = measure_text_width(&current);
            if used > indent.len() && used + measure_text_width(word.trim_end()) > width {
                lines.push(current.trim_end().to_owned());
                current.clone_from(&indent);
            }
            if current != indent || word != " " {
                current += word;
            }
        }
        lines.push(current);
        lines
    }

    fn prose(self, text: &str) -> Vec<String> {
        let text = safe(text);
        text.trim_end()
            .lines()
            .flat_map(|line| self.wrap(line))
            .collect()
    }

    /// A command to paste is indented, and stays in one piece.
    fn fix(self, fix: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for line in safe(fix).trim_end().lines() {
            if line.starts_with("  ") {
                lines.push(line.to_owned());
            } else {
                lines.extend(self.wrap(line));
            }
        }
        lines
    }

    /// The cause, then its id.
    fn headline(self, sentence: &str, id: FindingId) -> Vec<String> {
        let tag = format!("[{id}]");
        let mut lines = self.prose(&format!("{sentence}  {tag}"));
        if let Some(last) = lines.last_mut()
            && let Some(before) = last.strip_suffix(&tag)
        {
            *last = format!("{before}{}", style(tag).dim().for_stderr());
        }
        lines
    }
}

/// Findings in full and without colour, for a command whose result they are.
pub(crate) fn describe(findings: &[Finding]) -> String {
    described(findings, Width::UNLIMITED)
}

impl Output {
    /// As `describe`, wrapped if stdout is a terminal.
    pub fn describe_for_stdout(findings: &[Finding]) -> String {
        described(findings, Width::of(&Term::stdout()))
    }
}

fn described(findings: &[Finding], width: Width) -> String {
    let blocks: Vec<String> = folded(findings)
        .iter()
        .map(|finding| block(finding, width))
        .collect();
    console::strip_ansi_codes(&blocks.join("\n\n")).into_owned()
}

fn labelled(label: &str, look: &Style, lines: &[String]) -> String {
    let label = look.apply_to(format!("{label:<7}")).for_stderr();
    format!("{label}{}", lines.join(&format!("\n{MARGIN}")))
}

fn is_said(finding: &Finding, words: &str) -> bool {
    let mut lines = std::iter::once(&finding.cause)
        .chain(&finding.evidence)
        .chain(&finding.fix);
    lines.any(|line| line.contains(words))
}

/// The object and its place in the manifests, unless the words say them already.
fn whereabouts(finding: &Finding) -> Option<String> {
    let subject = finding.subject.as_ref();
    let subject = subject.filter(|subject| !is_said(finding, &subject.to_string()));
    let origin = finding.origin.as_ref();
    let origin = origin.filter(|origin| !is_said(finding, &origin.to_string()));

    match (subject, origin) {
        (Some(subject), Some(origin)) => Some(format!("{} ({origin})", subject.located())),
        (Some(subject), None) => Some(subject.located()),
        (None, Some(origin)) => Some(format!("at {origin}")),
        (None, None) => None,
    }
}

fn details(finding: &Finding, width: Width) -> Vec<String> {
    let evidence = finding.evidence.iter();
    let mut lines: Vec<String> = evidence
        .map(|line| text::clip(&crate::redact::scrub(line), LONGEST_EVIDENCE))
        .collect();

    let subject = finding.subject.as_ref().map(|subject| subject.located());
    let subject_line = lines
        .iter_mut()
        .find(|line| Some(&**line) == subject.as_ref());
    match (subject_line, &finding.origin) {
        (Some(line), Some(origin)) => *line = format!("{line} ({origin})"),
        _ => lines.extend(whereabouts(finding)),
    }
    if !finding.also.is_empty() {
        lines.push(format!("The same for {}.", text::list(&finding.also, 3)));
    }
    lines.extend(on_clusters(finding));
    lines.iter().flat_map(|line| width.prose(line)).collect()
}

fn on_clusters(finding: &Finding) -> Option<String> {
    let (first, others) = finding.clusters.split_first()?;
    if others.is_empty() {
        return Some(format!("On {first}."));
    }
    let mut line = format!(
        "On {}: {}.",
        text::count(finding.clusters.len(), "cluster"),
        text::list(&finding.clusters, MOST_CLUSTERS)
    );
    if !finding.evidence.is_empty() {
        line.push_str(&format!(" The evidence is from {first}."));
    }
    Some(line)
}

fn consequences(finding: &Finding, width: Width) -> Vec<String> {
    let shown = finding.consequences.iter().take(MOST_CONSEQUENCES);
    let mut lines: Vec<String> = shown.flat_map(|line| width.prose(line)).collect();
    if let more @ 1.. = finding.consequences.len().saturating_sub(MOST_CONSEQUENCES) {
        lines.push(format!("and {more} more"));
    }
    lines
}

fn block(finding: &Finding, width: Width) -> String {
    let width = width.less(MARGIN.len());
    let mut lines = width.headline(&finding.cause, finding.id);
    lines.extend(details(finding, width));
    let mut parts = vec![match finding.severity {
        Severity::Note => labelled("Note", &Style::new().bold(), &lines),
        _ => labelled("Cause", &Style::new().red().bold(), &lines),
    }];

    if !finding.consequences.is_empty() {
        parts.push(labelled(
            "So",
            &Style::new().bold(),
            &consequences(finding, width),
        ));
    }
    parts.extend(finding.fix.as_ref().map(|fix| fix_block(fix, width)));
    parts.join("\n")
}

fn fix_block(fix: &str, width: Width) -> String {
    labelled("Fix", &Style::new().green().bold(), &width.fix(fix))
}

/// What may be no more than a stage of a healthy start, without the alarm of a cause.
fn tentative_block(finding: &Finding, width: Width) -> String {
    let width = width.less(2);
    let mut lines = width.headline(&format!("Waiting on: {}", finding.cause), finding.id);
    lines.extend(details(finding, width));
    lines.extend(consequences(finding, width));
    if let Some(fix) = &finding.fix {
        lines.extend(width.fix(&format!("If it lasts: {fix}")));
    }
    lines.join("\n  ")
}

/// A finding under the line of a step that is still waiting.
pub(super) fn interim(finding: &Finding, width: Width) -> String {
    let block = if finding.is_tentative() {
        tentative_block(finding, width.less(2))
    } else {
        block(finding, width.less(2))
    };
    format!("  {}", block.replace('\n', "\n  "))
}

/// Only its headline.
pub(super) fn interim_in_short(finding: &Finding, width: Width) -> String {
    let mut short = Finding::new(finding.id, finding.severity, &finding.cause);
    short.is_confirmed = finding.is_confirmed;
    interim(&short, width)
}

/// A warning or a note, as it comes up.
pub(super) fn notice(finding: &Finding) -> String {
    let width = Width::of(&Term::stderr()).less(2);
    let mark = match finding.severity {
        Severity::Note => style("·").dim(),
        _ => style("!").yellow(),
    };

    let mut lines = width.headline(&finding.cause, finding.id);
    lines.extend(details(finding, width));
    lines.extend(finding.fix.iter().flat_map(|fix| width.fix(fix)));
    format!("{} {}", mark.for_stderr(), lines.join("\n  "))
}

/// The last words of a run: outages, and for a failure its causes and what was never reached.
pub(super) fn closing(history: &History, failure: Option<&Failure>) -> String {
    let mut lines = Vec::new();
    if !history.outages.is_empty() {
        let times = text::count(history.outages.len(), "outage");
        let total = text::duration(history.outages.iter().sum());
        let mark = style("!").yellow().for_stderr();
        lines.push(format!(
            "{mark} The API server had {times}, {total} in all."
        ));
    }
    let Some(failure) = failure else {
        return lines.join("\n");
    };

    let unreached = history.in_state(StepState::NotAttempted);
    let unreached: Vec<_> = unreached.map(|step| &step.name).collect();
    if !unreached.is_empty() {
        lines.push(safe(&format!(
            "- not attempted: {}",
            text::list(unreached, 8)
        )));
    }
    if !history.steps.is_empty() || !lines.is_empty() {
        lines.push(String::new());
    }
    lines.push(failure_blocks(failure, Width::of(&Term::stderr())).join("\n\n"));
    lines.join("\n")
}

fn failure_blocks(failure: &Failure, width: Width) -> Vec<String> {
    if failure.findings.is_empty() {
        let width = width.less(MARGIN.len());
        let error = labelled(
            "Error",
            &Style::new().red().bold(),
            &width.fix(&failure.message),
        );
        let fix = failure.fix.as_ref().map(|fix| fix_block(fix, width));
        return vec![
            [error]
                .into_iter()
                .chain(fix)
                .collect::<Vec<_>>()
                .join("\n"),
        ];
    }

    let findings = folded(&failure.findings);
    let mut blocks: Vec<String> = findings
        .iter()
        .map(|finding| block(finding, width))
        .collect();
    let mut last_words = Vec::new();
    if failure
        .findings
        .iter()
        .all(|finding| finding.cause != failure.message)
    {
        last_words.push(failure.message.as_str());
    }
    last_words.extend(failure.fix.as_deref());
    if !last_words.is_empty() {
        blocks.push(width.fix(&last_words.join(" ")).join("\n"));
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_wraps_between_words_and_a_command_stays_whole() {
        let command = format!("kubectl -n shop logs {}", "web ".repeat(20).trim_end());
        let finding = Finding::certain(
            crate::finding::FindingId::CauseUnknown,
            "word ".repeat(14) + "end.",
        )
        .evidence(format!("  └ log: {}", "more ".repeat(20)))
        .fix(format!("Read it:\n  {command}"));
        let expected = format!(
            "Cause  word word word word word word word word word word word word word word\n       end.  [cause-unknown]\n         \
             └ log: more more more more more more more more more more more more more\n           \
             more more more more more more more\nFix    Read it:\n         {command}"
        );
        assert_eq!(described(&[finding], Width(Some(80))), expected);
    }
}
