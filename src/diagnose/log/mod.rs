//! Reading a container's log: its records, and which of them, among the noise, say why.
//!
//! `format` reads one line, `record` keeps together the lines that belong together, `signature` knows what errors
//! mean, `rank` picks the errors that matter, and `mention` finds the paths, ports and values in them.

mod format;
pub(super) mod mention;
mod rank;
mod record;
mod signature;
#[cfg(test)]
mod tests;
mod words;

use std::collections::HashMap;

pub(super) use format::Level;
pub(super) use mention::listening_on;
pub(super) use record::Record;
pub(super) use signature::{Denial, LogSignature, Problem, Sign};
pub(super) use words::{contains_any, is_about_connecting, sounds_like_failure};

/// A log of up to this many lines is shown whole, and an excerpt is no longer.
const EXCERPT_LINES: usize = 6;
/// Signatures are tried on this many errors from each end of a log.
const MOST_MATCHED: usize = 100;

/// The tail of one run's log.
#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    /// Each distinct record once, in the order of its last appearance.
    pub lines: Vec<Record>,
    /// How many lines were read.
    pub length: usize,
    /// Places in `lines`, the likeliest reason first.
    decisive: Vec<usize>,
}

impl Log {
    pub fn parse(text: &str) -> Self {
        let mut records = without_repeats(record::read(text));

        let mut errors: Vec<&mut Record> = records.iter_mut().collect();
        errors.retain(|record| record.may_be_an_error());
        let count = errors.len();
        for (place, error) in errors.into_iter().enumerate() {
            if place < MOST_MATCHED || count - place <= MOST_MATCHED {
                error.match_signatures();
            }
        }

        Self {
            decisive: rank::decisive(&records),
            lines: records,
            length: text.lines().count(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// The record that most likely says why the program stopped, then the others of its run of errors.
    pub fn decisive(&self) -> Vec<&Record> {
        let places = self.decisive.iter();
        places.filter_map(|place| self.lines.get(*place)).collect()
    }

    /// Whether what was read begins in the middle of the final errors, or holds none.
    pub fn may_start_too_late(&self) -> bool {
        let is_error = self.decisive().iter().any(|record| record.is_error());
        !is_error || self.decisive.contains(&0)
    }

    /// What the program was doing when it was told to stop.
    pub fn last_before_stopping(&self) -> Option<&Record> {
        let mut records = self.lines.iter();
        records.rfind(|record| !contains_any(&record.raw, words::STOPPING))
    }

    /// What a running program complains of, the latest first.
    pub fn complaints(&self) -> impl Iterator<Item = &Record> {
        let latest_first = self.lines.iter().rev();
        latest_first.filter(|record| record.level >= Level::Suspect || record.signature().is_some())
    }

    /// The lines to quote for one record: all of a short log, or else the record and the errors around it.
    pub fn excerpt(&self, chosen: &Record) -> Vec<String> {
        let length: usize = self.lines.iter().map(|record| record.shown.len()).sum();
        if length <= EXCERPT_LINES {
            return self.lines.iter().flat_map(Record::quoted).collect();
        }

        let mut room = EXCERPT_LINES.saturating_sub(chosen.shown.len());
        let mut places = Vec::new();
        for place in &self.decisive {
            if let Some(other) = self.lines.get(*place)
                && other.text != chosen.text
                && other.shown.len() <= room
                && places.len() < 2
            {
                room -= other.shown.len();
                places.push(*place);
            }
        }

        let in_order = self.lines.iter().enumerate();
        let kept =
            in_order.filter(|(place, record)| record.text == chosen.text || places.contains(place));
        kept.flat_map(|(_, record)| record.quoted()).collect()
    }
}

fn without_repeats(records: Vec<Record>) -> Vec<Record> {
    let mut places: HashMap<String, usize> = HashMap::new();
    let mut distinct: Vec<Record> = Vec::new();
    // For each distinct record, how many ordinary ones follow its last appearance.
    let mut work_after: Vec<usize> = Vec::new();
    let mut work = 0;

    for record in records.into_iter().rev() {
        work += usize::from(record.level == Level::Info);
        // Counters and addresses differ from one repeat to the next.
        let likeness = record.text.replace(|c: char| c.is_ascii_digit(), "");

        let place = *places.entry(likeness).or_insert(distinct.len());
        if let Some(later) = distinct.get_mut(place) {
            later.times += 1;
            later.was_survived_before |= work_after.get(place) < Some(&work);
        } else {
            distinct.push(record);
            work_after.push(work);
        }
    }
    distinct.reverse();
    distinct
}
