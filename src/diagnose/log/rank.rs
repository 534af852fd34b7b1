//! Which records say why a program stopped.
//!
//! An error that ordinary work follows was survived, and one that comes while stopping is a consequence. Of the errors
//! that remain, the first usually brought on the others.

use std::cmp::Reverse;

use super::format::Level;
use super::record::Record;
use super::words::{self, contains_any};

const MOST_CANDIDATES: usize = 5;
/// A record whose weight is this close to the best is quoted too.
const NEARLY_AS_LIKELY: i32 = 7;

/// Places of the records that may be the reason, the likeliest first.
pub(super) fn decisive(records: &[Record]) -> Vec<usize> {
    let weights = weigh(records);
    let mut by_weight: Vec<(usize, i32)> = weights.into_iter().enumerate().collect();
    by_weight.retain(|(_, weight)| *weight > 0);
    by_weight.sort_by_key(|(place, weight)| Reverse((*weight, *place)));
    let Some(&(loudest, best)) = by_weight.first() else {
        return Vec::new();
    };

    let run = run_up_to(records, loudest);
    let first = run.iter().copied().find(|place| {
        let pair = records.get(*place).zip(records.get(loudest));
        pair.is_some_and(|(earlier, later)| may_have_caused(earlier, later))
    });
    let close = by_weight
        .into_iter()
        .take_while(|(_, weight)| best - weight <= NEARLY_AS_LIKELY);

    let mut places = vec![first.unwrap_or(loudest)];
    let others = run.into_iter().take(MOST_CANDIDATES - 2).chain([loudest]);
    for place in others.chain(close.map(|(place, _)| place)) {
        if !places.contains(&place) && places.len() < MOST_CANDIDATES {
            places.push(place);
        }
    }
    places
}

/// The errors that lead up to this record with no ordinary work between them, in order.
fn run_up_to(records: &[Record], end: usize) -> Vec<usize> {
    let mut run = Vec::new();
    let mut work = 0;
    for (place, record) in records.iter().enumerate().take(end).rev() {
        work += work_shown_by(record);
        if work >= 2 {
            break;
        }
        let is_noise = record.is_tolerated() || record.was_survived_before || is_telemetry(record);
        let is_error = record.is_error() || !record.signs().is_empty();
        if is_error && !is_noise && !says_nothing(record) {
            run.push(place);
        }
    }
    run.reverse();
    run
}

/// A quieter record takes the headline from a later one only if that is vague, or speaks of the same thing.
fn may_have_caused(earlier: &Record, later: &Record) -> bool {
    let is_as_loud =
        earlier.level >= later.level || (earlier.is_error() && later.level < Level::Fatal);
    if !earlier.is_specific() && later.is_specific() {
        return false;
    }
    is_as_loud || (earlier.is_error() && !later.is_specific()) || share_a_subject(earlier, later)
}

fn share_a_subject(one: &Record, other: &Record) -> bool {
    let theirs = other.text.to_lowercase();
    let own = one.text.to_lowercase();
    let mut names = own.split(|letter: char| !letter.is_alphanumeric());
    names
        .any(|name| name.len() >= 6 && !contains_any(name, words::FAILURE) && theirs.contains(name))
}

fn says(record: &Record, phrases: &[&str]) -> bool {
    contains_any(&record.text.to_lowercase(), phrases)
}

fn is_telemetry(record: &Record) -> bool {
    record.level < Level::Fatal && says(record, words::TELEMETRY)
}

fn says_nothing(record: &Record) -> bool {
    let lower = record.text.to_lowercase();
    let end = lower.rsplit(": ").next().unwrap_or_default();
    record.signs().is_empty() && contains_any(end, words::SAYS_NOTHING)
}

/// How strongly a record shows that the program was still at work.
fn work_shown_by(record: &Record) -> usize {
    match record.level {
        _ if says(record, words::STOPPING) || says(record, words::FAILURE) => 0,
        Level::Info => 2,
        Level::Plain => 1,
        _ => 0,
    }
}

/// Where a record stands in its log.
struct Position {
    is_last: bool,
    follows_an_error: bool,
    is_while_stopping: bool,
    work_after: usize,
}

fn weigh(records: &[Record]) -> Vec<i32> {
    let first_error = records.iter().position(Record::is_error);
    let last_work = records
        .iter()
        .rposition(|record| work_shown_by(record) == 2);
    let stop_began = first_error.and_then(|first| {
        let mut later = records
            .iter()
            .enumerate()
            .skip(first.max(last_work.unwrap_or(0)) + 1);
        later.find(|(_, record)| !record.is_error() && says(record, words::STOPPING))
    });

    let mut weights = Vec::new();
    let mut work_after = 0;
    for (place, record) in records.iter().enumerate().rev() {
        let position = Position {
            is_last: place + 1 == records.len(),
            follows_an_error: first_error.is_some_and(|first| place > first),
            is_while_stopping: stop_began.is_some_and(|(began, _)| place > began),
            work_after,
        };
        weights.push(weight(record, &position));
        work_after += work_shown_by(record);
    }
    weights.reverse();
    weights
}

/// How likely it is that this record is the reason. Zero or less if it is not.
fn weight(record: &Record, position: &Position) -> i32 {
    let mut weight = match record.level {
        Level::Fatal => 50,
        Level::Error => 40,
        Level::Suspect => 34,
        Level::Plain if position.is_last => 23,
        Level::Warning => 20,
        Level::Info if says(record, words::FAILURE) => 12,
        Level::Info | Level::Plain => 0,
    };
    let is_fatal = record.level == Level::Fatal;
    let gives_a_reason = record.text.contains(": ");
    let only_stops = says(record, words::STOPPING)
        && record.signs().is_empty()
        && (!gives_a_reason || (!is_fatal && position.follows_an_error));

    if !record.signs().is_empty() {
        weight += 6;
    }
    if record.is_tolerated() {
        weight -= 22;
    } else if is_telemetry(record) {
        weight -= 13;
    }
    if says_nothing(record) || only_stops {
        weight -= 30;
    }
    if position.work_after >= if is_fatal { 6 } else { 2 } {
        weight -= if is_fatal { 24 } else { 18 };
    }
    if position.is_while_stopping && !is_fatal {
        weight -= 10;
    }
    weight.max(i32::from(record.is_error()))
}
