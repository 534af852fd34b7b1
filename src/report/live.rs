//! Progress for a terminal: running steps redraw in place, with their causes under them.

use console::{AnsiCodeIterator, Term, measure_text_width, style, truncate_str};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::findings::Width;
use super::history::History;
use super::{View, findings, series, streams};
use crate::event::{Event, StepState, Transfer};
use crate::finding::Finding;
use crate::text;

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

pub(super) struct Live {
    /// The redrawn region, while there is one.
    region: Option<ProgressBar>,
    spinner: std::iter::Cycle<std::array::IntoIter<char, 10>>,
}

impl Live {
    pub fn new() -> Self {
        Self {
            region: None,
            spinner: SPINNER.into_iter().cycle(),
        }
    }
}

impl View for Live {
    fn changed(&mut self, history: &History, event: &Event) {
        if let Event::Step { name, .. } = event
            && let Some(line) = history.step(name).and_then(|step| history.last_line(step))
        {
            self.print(&line);
        }
    }

    fn tick(&mut self, history: &History) {
        let mark = style(self.spinner.next().unwrap_or(' '))
            .cyan()
            .for_stderr();
        let (rows, columns) = Term::stderr().size();
        let columns = usize::from(columns).saturating_sub(1).max(1);
        let rows = usize::from(rows).saturating_sub(2).max(1);
        let fitted = region_lines(history, &mark.to_string(), rows, columns);
        if fitted.is_empty() {
            return self.clear();
        }

        let region = self.region.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style)
        });
        region.set_message(fitted.join("\n"));
    }

    fn transfer(&mut self, transfer: &Transfer) -> Option<String> {
        Some(super::transfer::with_bar(transfer))
    }

    fn print(&mut self, lines: &str) {
        self.clear();
        streams::to_stderr(lines);
    }

    fn clear(&mut self) {
        if let Some(region) = self.region.take() {
            region.finish_and_clear();
        }
    }
}

/// A region taller or wider than the screen cannot be erased again. Where the causes do not fit, their headlines do.
fn region_lines(history: &History, mark: &str, rows: usize, columns: usize) -> Vec<String> {
    let mut lines = draw(history, mark, columns, findings::interim);
    if lines.len() > rows {
        lines = draw(history, mark, columns, findings::interim_in_short);
    }
    lines.truncate(rows);
    lines
}

fn draw(
    history: &History,
    mark: &str,
    columns: usize,
    tell: fn(&Finding, Width) -> String,
) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some((began, reason)) = &history.outage {
        let lasted = text::duration(began.elapsed());
        let words =
            format!("The API server has not answered for {lasted} ({reason}). Still trying.");
        let line = format!(
            "{} {}",
            style("!").yellow().for_stderr(),
            streams::safe(&words)
        );
        lines.extend(line.lines().flat_map(|line| broken(line, columns)));
    }

    for step in history.in_state(StepState::Running) {
        lines.push(truncate_str(&history.line(mark, step), columns, "…").into_owned());
        for cause in series::folded(&step.causes) {
            let block = tell(&cause, Width(Some(columns)));
            lines.extend(block.lines().flat_map(|line| broken(line, columns)));
        }
    }
    lines
}

/// Breaks at the screen's edge what could not be wrapped between words, so that its end is not lost.
fn broken(line: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut current = String::new();
    let mut used = 0;
    for (part, is_colour) in AnsiCodeIterator::new(line) {
        if is_colour {
            current += part;
            continue;
        }
        for letter in part.chars() {
            let width = measure_text_width(letter.encode_utf8(&mut [0; 4]));
            if used + width > columns {
                lines.push(std::mem::take(&mut current));
                used = 0;
            }
            current.push(letter);
            used += width;
        }
    }
    lines.push(current);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_keeps_its_end_on_a_narrow_screen_and_on_a_short_one() {
        let sentence = format!(
            "It fails with {} at {} the-end",
            "word ".repeat(20),
            "x".repeat(90)
        );
        let cause = Finding::may_heal(crate::finding::FindingId::CauseUnknown, sentence)
            .evidence("a\n".repeat(10));
        let mut history = History::new();
        history.add(&Event::Step {
            name: "app".into(),
            state: StepState::Running,
            detail: String::new(),
        });
        history.add(&Event::Causes {
            step: "app".into(),
            findings: vec![cause],
        });

        for rows in [40, 8] {
            let lines = region_lines(&history, "*", rows, 79);
            assert!(lines.len() <= rows && lines.iter().all(|line| measure_text_width(line) <= 79));
            assert!(lines.concat().contains("the-end"), "{lines:#?}");
        }
    }
}
