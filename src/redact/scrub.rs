//! Text without its secrets.

use std::ops::Range;

use super::{Author, MASK, known, settings, shapes};

/// For every line that is printed.
pub(crate) fn scrub(text: &str) -> String {
    without_secrets(text, Author::Us)
}

/// For words that another program wrote, such as a log or a server's refusal. Stricter than `scrub`.
pub(crate) fn scrub_quotation(text: &str) -> String {
    without_secrets(text, Author::Other)
}

fn without_secrets(text: &str, author: Author) -> String {
    let text = masked(text, known::find(text, author));
    let text = masked(&text, shapes::find(&text));
    masked(&text, settings::find(&text, author))
}

/// Places that overlap become one mask.
fn masked(text: &str, mut places: Vec<Range<usize>>) -> String {
    places.sort_by_key(|place| place.start);

    let mut result = String::with_capacity(text.len());
    let mut done = 0;
    for place in places {
        if let Some(between) = text.get(done..place.start) {
            result.push_str(between);
            result.push_str(MASK);
        }
        done = done.max(place.end);
    }
    result.push_str(text.get(done..).unwrap_or_default());
    result
}
