//! Reading a container's log: which line, among the noise, says why.

mod clue;
mod format;

use std::collections::HashMap;

pub(super) use clue::{Denial, LogSignature, is_about_connecting, listening_on};
pub(super) use format::Level;

#[derive(Clone, Debug)]
pub(super) struct Line {
    pub level: Level,
    /// The message and its error, without time, level or source.
    pub text: String,
    /// As written, in lower case, for the names in its other fields.
    pub raw: String,
    pub times: usize,
    pub clue: Option<LogSignature>,
    /// How likely this is the reason that the program stopped.
    weight: i32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    /// Each distinct line once, in the order of its last appearance.
    pub lines: Vec<Line>,
    /// How many lines were read.
    pub length: usize,
}

const FAILURE_WORDS: &str = "error|fail|fatal|panic|exception|cannot|can't|can not|could not|couldn't|unable|denied|\
    refused|forbidden|unauthorized|no such|not found|not exist|n't exist|must |required|missing|invalid|unknown|\
    unrecognized|unsupported|not supported|not defined|undefined|not set|unset|unbound|is empty|illegal|timed out|\
    not permitted|not allowed|read-only|in use|expired|corrupt|mismatch|incompatible|no matches for|bad |out of memory|\
    no space|too many|segmentation|killed|aborted|unreachable|not writable|not specified|not provided|not configured";
const TOLERATED: &str = "ignor|continuing|continue without|carrying on|will retry|retrying|optional|falling back|\
    fall back|fallback|non-fatal|not fatal|skipping|harmless|using default|deprecat|disabled|disabling|\
    the object has been modified|exist yet";
const STOPPING: &str = "shutting down|shutdown|shut down|stopping|stopped|exiting|terminating|closing|\
    cleaning up|cleanup|draining|flush|context canceled|waiting for all workers|workers finished|goodbye|wait completed";
const SAYS_NOTHING: &str = "exit status|exit code|exited with|see above|see previous|see the log|see logs|\
    for more information|for usage|--help|run failed|startup failed|command failed|fatal error occurred|giving up|\
    leader election lost|a complete log of this run";

/// Whether lower-case `text` holds one of the phrases between the bars.
pub(super) fn has_any(text: &str, phrases: &str) -> bool {
    phrases.split('|').any(|phrase| text.contains(phrase))
}

pub(super) fn sounds_like_failure(text: &str) -> bool {
    has_any(&text.to_lowercase(), FAILURE_WORDS)
}

impl Log {
    pub fn parse(text: &str) -> Self {
        let entries = format::entries(text);
        let mut places: HashMap<String, usize> = HashMap::new();
        let mut lines: Vec<Line> = Vec::new();
        for entry in entries.into_iter().rev() {
            // Counters and addresses differ from one repeat to the next.
            let likeness = entry
                .text
                .replace(|letter: char| letter.is_ascii_digit(), "");
            match places
                .get(&likeness)
                .and_then(|place| lines.get_mut(*place))
            {
                Some(line) => line.times += 1,
                None => {
                    places.insert(likeness, lines.len());
                    lines.push(Line::new(entry));
                }
            }
        }
        lines.reverse();
        weigh(&mut lines);
        Self {
            lines,
            length: text.lines().count(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// The line that most likely says why the program stopped, then any that is nearly as likely.
    pub fn decisive(&self) -> Vec<&Line> {
        let mut ranked: Vec<&Line> = self
            .lines
            .iter()
            .rev()
            .filter(|line| line.weight > 0)
            .collect();
        ranked.sort_by_key(|line| -line.weight);
        let best = ranked.first().map_or(0, |line| line.weight);
        ranked
            .into_iter()
            .take_while(|line| best - line.weight <= 7)
            .take(3)
            .collect()
    }

    /// What a running program complains of, the latest first.
    pub fn complaints(&self) -> impl Iterator<Item = &Line> {
        self.lines
            .iter()
            .rev()
            .filter(|line| line.level >= Level::Suspect || line.clue.is_some())
    }
}

impl Line {
    fn new(entry: format::Entry) -> Self {
        let is_failure = sounds_like_failure(&entry.text);
        let level = if entry.level == Level::Plain && is_failure {
            Level::Suspect
        } else {
            entry.level
        };
        let clue = if is_failure || level >= Level::Error {
            LogSignature::find(&entry.text)
        } else {
            None
        };
        Self {
            level,
            text: entry.text,
            raw: entry.raw.to_lowercase(),
            times: 1,
            clue,
            weight: 0,
        }
    }

    /// The program itself says that it goes on regardless.
    pub fn is_tolerated(&self) -> bool {
        self.level < Level::Fatal && has_any(&self.text.to_lowercase(), TOLERATED)
    }

    pub fn with_times(&self) -> String {
        if self.times > 1 {
            format!("log ({} times)", self.times)
        } else {
            "log".into()
        }
    }
}

/// An error that ordinary work follows was survived, and one that comes while stopping is a consequence.
fn weigh(lines: &mut [Line]) {
    let is_stopping = |line: &Line| has_any(&line.text.to_lowercase(), STOPPING);
    let is_work =
        |line: &Line| matches!(line.level, Level::Info | Level::Plain) && !is_stopping(line);
    let first_error = lines.iter().position(|line| line.level >= Level::Suspect);
    let last_work = lines
        .iter()
        .rposition(|line| line.level == Level::Info && is_work(line));
    let stop_began = first_error.and_then(|first| {
        let after = first.max(last_work.unwrap_or(0));
        lines.iter().enumerate().position(|(place, line)| {
            place > after && line.level < Level::Suspect && is_stopping(line)
        })
    });
    let mut work_after = 0;
    for (from_end, (place, line)) in lines.iter_mut().enumerate().rev().enumerate() {
        let lower = line.text.to_lowercase();
        let base = match line.level {
            Level::Fatal => 50,
            Level::Error => 40,
            Level::Suspect => 34,
            Level::Plain if from_end == 0 => 23,
            Level::Warning => 20,
            Level::Info if has_any(&lower, FAILURE_WORDS) => 12,
            Level::Info | Level::Plain => 0,
        };
        let is_bare = line.clue.is_none()
            && lower
                .rsplit(": ")
                .next()
                .is_some_and(|end| has_any(end, SAYS_NOTHING));
        let is_about_stopping = is_stopping(line)
            && (line.level < Level::Fatal || !lower.contains(": "))
            && line.clue.is_none();
        let adjustments = [
            (line.clue.is_some(), 6),
            (line.is_tolerated(), -22),
            (
                is_bare
                    || (is_about_stopping
                        && (!lower.contains(": ") || place > first_error.unwrap_or(place))),
                -30,
            ),
            (work_after >= 2 && line.level < Level::Fatal, -18),
            (
                stop_began.is_some_and(|began| place > began) && line.level < Level::Fatal,
                -10,
            ),
        ];
        let weight: i32 = base
            + adjustments
                .iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, by)| by)
                .sum::<i32>();
        line.weight = weight.max(i32::from(line.level >= Level::Suspect));
        if is_work(line) {
            work_after += if line.level == Level::Info { 2 } else { 1 };
        }
    }
}

#[cfg(test)]
mod tests;
