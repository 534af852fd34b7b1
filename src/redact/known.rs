//! The exact values of the secrets that this run has seen.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::Author;
use super::names::could_be_a_name;

/// A shorter value would be found inside any word.
const SHORTEST: usize = 4;
const LONGEST: usize = 16_384;

/// Indexed by how they begin, so that searching a text costs the same however many there are.
#[derive(Default)]
struct Secrets {
    values: HashSet<Box<str>>,
    lengths_by_start: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
}

impl Secrets {
    fn add(&mut self, value: &str) {
        if let Some(start) = value.as_bytes().first_chunk() {
            let lengths = self.lengths_by_start.entry(*start).or_default();
            lengths.insert(value.len());
            self.values.insert(value.into());
        }
    }

    /// The secrets that `text` begins with, longest first.
    fn at_start_of<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let start = text.as_bytes().first_chunk::<SHORTEST>();
        start
            .and_then(|start| self.lengths_by_start.get(start))
            .into_iter()
            .flat_map(|lengths| lengths.range(..=text.len()).rev())
            .filter_map(|length| text.get(..*length))
            .filter(|candidate| self.values.contains(*candidate))
    }
}

/// Tests run side by side, and one's secrets must not be masked in another's output.
#[cfg(test)]
fn secrets() -> MutexGuard<'static, Secrets> {
    thread_local!(static SECRETS: &'static Mutex<Secrets> = Box::leak(Box::default()));
    SECRETS.with(|secrets| secrets.lock().unwrap_or_else(PoisonError::into_inner))
}

#[cfg(not(test))]
fn secrets() -> MutexGuard<'static, Secrets> {
    static SECRETS: std::sync::LazyLock<Mutex<Secrets>> = std::sync::LazyLock::new(Mutex::default);
    SECRETS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on this exact value is removed. One that could be a name too, such as `postgres`, goes only from
/// quotations, or every message about `Deployment/postgres` would be lost with it.
pub(crate) fn remember(secret: &str) {
    let secret = secret.trim();
    // A switch such as ALLOW_EMPTY_PASSWORD=true is no secret, and messages are full of these words.
    if !(SHORTEST..=LONGEST).contains(&secret.len()) || matches!(secret, "true" | "false") {
        return;
    }
    let in_json = Value::from(secret).to_string();
    let in_url: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();

    let mut secrets = secrets();
    secrets.add(secret);
    secrets.add(in_json.trim_matches('"'));
    secrets.add(&in_url);
    secrets.add(&BASE64_STANDARD.encode(secret));
    // A key's lines are often logged one by one.
    for line in secret.lines().map(str::trim) {
        if line.len() >= 24 && !line.contains(' ') {
            secrets.add(line);
        }
    }
}

/// Remembers an address's password, or the token that stands in its user's place.
pub(crate) fn remember_address(url: &Url) {
    let secret = url.password().unwrap_or(url.username());
    remember(secret);
    remember(&percent_decode_str(secret).decode_utf8_lossy());
}

/// Where remembered values stand in the text.
pub(super) fn find(text: &str, author: Author) -> Vec<Range<usize>> {
    let secrets = secrets();
    let mut places: Vec<Range<usize>> = Vec::new();
    if secrets.values.is_empty() {
        return places;
    }

    for (start, _) in text.char_indices() {
        if places.last().is_some_and(|last| start < last.end) {
            continue;
        }
        let (before, rest) = text.split_at(start);
        let found = secrets.at_start_of(rest).find(|secret| {
            let after = rest.get(secret.len()..).unwrap_or_default();
            is_distinctive(secret) || is_meant_as_secret(before, after, author)
        });
        places.extend(found.map(|secret| start..start + secret.len()));
    }
    places
}

fn is_distinctive(secret: &str) -> bool {
    secret.len() >= 16 || (secret.len() >= 8 && !could_be_a_name(secret))
}

/// For a value that could be an ordinary word, judged by the text around it.
fn is_meant_as_secret(before: &str, after: &str, author: Author) -> bool {
    let is_whole_word = !word_goes_on(before.chars().rev()) && !word_goes_on(after.chars());
    is_whole_word && (author == Author::Other || introduces_a_value(before))
}

/// Leaves `example.org` alone when the secret is `example`.
fn word_goes_on(mut letters: impl Iterator<Item = char>) -> bool {
    match letters.next() {
        Some('.' | '-' | '_') => letters.next().is_some_and(char::is_alphanumeric),
        next => next.is_some_and(char::is_alphanumeric),
    }
}

/// How the API server quotes what it refuses: `Invalid value: "x"`, `{Value:x}` or `"value":"x"`.
fn introduces_a_value(before: &str) -> bool {
    let Some(label) = before.trim_end_matches([' ', '"', '\\']).strip_suffix(':') else {
        return false;
    };
    let label = label.trim_end_matches(['"', '\\']);
    label.ends_with("value") || label.ends_with("Value")
}
