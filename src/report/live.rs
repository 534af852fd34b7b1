//! Progress for a terminal: running steps redraw in place, with their causes under them.

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::history::History;
use super::{View, findings, series, streams};
use crate::event::{Event, StepState};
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
        let mut lines = Vec::new();
        if let Some((began, reason)) = &history.outage {
            let words = format!(
                "The API server has not answered for {} ({reason}). Still trying.",
                text::duration(began.elapsed())
            );
            lines.push(format!(
                "{} {}",
                style("!").yellow().for_stderr(),
                streams::safe(&words)
            ));
        }
        for step in history.in_state(StepState::Running) {
            lines.push(history.line(&mark, step));
            lines.extend(series::folded(&step.causes).iter().flat_map(|cause| {
                findings::interim(cause)
                    .lines()
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
            }));
        }
        if lines.is_empty() {
            return self.clear();
        }
        // A region taller or wider than the screen cannot be erased again.
        lines.truncate(usize::from(rows).saturating_sub(2).max(1));
        let fitted: Vec<_> = lines
            .iter()
            .map(|line| truncate_str(line, columns, "…"))
            .collect();
        let region = self.region.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style)
        });
        region.set_message(fitted.join("\n"));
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
