//! From the lines of a log to messages with a level: klog, logfmt, JSON, zap, plain text, and stack traces.

use serde_json::Value;

use crate::manifest::Json;
use crate::text;

const LONGEST_LINE: usize = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::diagnose) enum Level {
    Info,
    /// It has no level.
    Plain,
    Warning,
    /// It has no level, and sounds like a failure.
    Suspect,
    Error,
    Fatal,
}

pub(super) struct Entry {
    pub level: Level,
    pub text: String,
    pub raw: String,
}

/// What the lines before make of the next one.
#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    Anything,
    /// After a Python traceback, a Rust panic or Spring's `Description:`, the next flush line is the reason.
    Reason,
    /// Inside klog's `err=<` ... `>`.
    Rest,
}

pub(super) fn entries(log: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut expecting = Expecting::Anything;
    let mut in_usage = false;
    for line in log.lines() {
        let line = text::clip(&console::strip_ansi_codes(line), LONGEST_LINE);
        let (bare, is_indented) = (line.trim(), line.starts_with([' ', '\t']));
        let continues =
            expecting == Expecting::Rest && is_indented || bare.starts_with("{APIGroups:");
        let is_detail = is_indented
            && entries
                .last()
                .is_some_and(|last| last.level >= Level::Error && last.text.ends_with(':'));
        if let Some(last) = entries
            .last_mut()
            .filter(|_| continues || (is_detail && !is_frame(bare)))
        {
            if bare.starts_with('>') {
                expecting = Expecting::Anything;
            } else if last.text.len() < LONGEST_LINE {
                last.text = format!("{} {bare}", last.text);
            }
            continue;
        }
        if bare.starts_with("Traceback (most recent call last)")
            || bare == "Description:"
            || bare.contains("' panicked at ") && bare.ends_with(':')
        {
            expecting = Expecting::Reason;
            continue;
        }
        in_usage |= bare.to_lowercase().starts_with("usage");
        let is_aside = is_indented && (in_usage || expecting == Expecting::Reason);
        if !bare.contains(char::is_alphabetic)
            || is_aside
            || is_frame(bare)
            || bare.to_lowercase().starts_with("usage of")
        {
            continue;
        }
        let (level, text) = match expecting {
            Expecting::Reason => (Level::Fatal, bare.to_owned()),
            _ => from_json(bare)
                .or_else(|| from_klog(bare))
                .or_else(|| from_logfmt(bare))
                .unwrap_or_else(|| from_plain(bare)),
        };
        expecting = if bare.ends_with("=<") {
            Expecting::Rest
        } else {
            Expecting::Anything
        };
        entries.push(Entry {
            level,
            text,
            raw: bare.to_owned(),
        });
    }
    entries
}

/// A line of a stack trace, whose function names are full of words like `Error` and `panic`.
fn is_frame(line: &str) -> bool {
    const STARTS: [&str; 11] = [
        "at ",
        "File \"",
        "goroutine ",
        "created by ",
        "... ",
        "[signal ",
        "note: run with",
        "stack backtrace",
        "During handling of",
        "The above exception",
        "Node.js v",
    ];
    let first = line.split(' ').next().unwrap_or_default();
    let is_place = first.contains(".go:") && (first == line || line.contains(" +0x"));
    let is_call = (first.contains('.') || first.starts_with("panic("))
        && ((first.contains('(') && line.ends_with(')') && !line.contains(": "))
            || (first == line && line.contains('/')));
    STARTS.iter().any(|start| line.starts_with(start)) || is_place || is_call
}

fn level_named(word: &str) -> Option<Level> {
    Some(match &*word.to_lowercase() {
        "fatal" | "panic" | "dpanic" | "crit" | "critical" | "emerg" | "emergency" | "alert"
        | "ftl" | "fata" => Level::Fatal,
        "error" | "err" | "erro" | "severe" | "eror" => Level::Error,
        "warn" | "warning" | "wrn" => Level::Warning,
        "info" | "inf" | "information" | "notice" | "note" | "debug" | "dbg" | "trace" | "log"
        | "hint" => Level::Info,
        _ => return None,
    })
}

fn level_lettered(letter: &str) -> Option<Level> {
    [
        ("F", Level::Fatal),
        ("E", Level::Error),
        ("W", Level::Warning),
        ("I", Level::Info),
    ]
    .into_iter()
    .find_map(|(known, level)| (known == letter).then_some(level))
}

fn joined(message: &str, error: &str) -> String {
    match (message, error) {
        ("" | "Unhandled Error" | "Reconciler error", error) if !error.is_empty() => {
            error.to_owned()
        }
        (message, error) if message.contains(error) => message.to_owned(),
        _ => format!("{}: {error}", message.trim_end_matches([':', '.'])),
    }
}

const LEVEL_KEYS: [&str; 9] = [
    "level",
    "lvl",
    "severity",
    "levelname",
    "log.level",
    "@level",
    "@l",
    "LogLevel",
    "s",
];
const MESSAGE_KEYS: [&str; 7] = [
    "msg", "message", "@message", "Message", "@m", "event", "log",
];
const ERROR_KEYS: [&str; 9] = [
    "error",
    "err",
    "error.message",
    "exception",
    "Exception",
    "exc_info",
    "cause",
    "reason",
    "detail",
];
const CLUTTER: &str = "ts time timestamp @timestamp t caller logger source file func stacktrace stack stack_trace pid \
    hostname thread thread_name logger_name v reconcileID component module";

fn from_json(line: &str) -> Option<(Level, String)> {
    let record: Value = serde_json::from_str(line.starts_with('{').then_some(line)?).ok()?;
    let fields: Vec<(String, String)> = record
        .entries("")
        .map(|(key, value)| (key.clone(), words_in(value)))
        .collect();
    let (level, text) = from_fields(&fields);
    Some((
        level,
        if text.is_empty() {
            line.to_owned()
        } else {
            text
        },
    ))
}

fn words_in(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Object(_) => MESSAGE_KEYS
            .iter()
            .chain(&ERROR_KEYS)
            .find_map(|key| value.get(key))
            .map(words_in)
            .unwrap_or_default(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn from_fields(fields: &[(String, String)]) -> (Level, String) {
    let field = |keys: &[&str]| {
        let found = keys.iter().find_map(|key| {
            fields
                .iter()
                .find(|(name, value)| name == key && !value.is_empty())
        });
        found.map_or("", |(_, value)| value.as_str())
    };
    let (level, message, mut error) =
        (field(&LEVEL_KEYS), field(&MESSAGE_KEYS), field(&ERROR_KEYS));
    if error.starts_with("Traceback") {
        error = error.trim_end().lines().next_back().unwrap_or(error);
    }
    let numbered = |number: u8| match number {
        60.. => Level::Fatal,
        50.. => Level::Error,
        40.. => Level::Warning,
        _ => Level::Info,
    };
    let level = level_named(level)
        .or_else(|| level_lettered(level))
        .or_else(|| level.parse().ok().map(numbered));
    let level = level.unwrap_or(if error.is_empty() {
        Level::Plain
    } else {
        Level::Error
    });
    let mut text = joined(message, error);
    // With no error beside it, a message such as "variable is not set" needs its other fields.
    if error.is_empty() && !text.is_empty() {
        let is_known = |key: &str| {
            LEVEL_KEYS.contains(&key)
                || MESSAGE_KEYS.contains(&key)
                || CLUTTER.split(' ').any(|word| word == key)
        };
        let others = fields
            .iter()
            .filter(|(key, value)| !is_known(key) && !value.is_empty())
            .take(4);
        text.extend(others.map(|(key, value)| format!(" {key}={value}")));
    }
    (level, text)
}

/// A string in double quotes at the start of `text`, and what follows it.
fn unquoted(text: &str) -> Option<(String, &str)> {
    let mut letters = text.strip_prefix('"')?.chars();
    let mut value = String::new();
    loop {
        match letters.next() {
            Some('"') | None => return Some((value, letters.as_str())),
            Some('\\') => value.extend(
                letters
                    .next()
                    .map(|next| if matches!(next, 'n' | 't') { ' ' } else { next }),
            ),
            Some(letter) => value.push(letter),
        }
    }
}

fn pairs(mut text: &str) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    while let Some((before, after)) = text.split_once('=') {
        let key = before.rsplit(' ').next().unwrap_or_default();
        let (value, rest) = unquoted(after).unwrap_or_else(|| {
            let (value, rest) = after.split_once(' ').unwrap_or((after, ""));
            (value.trim_start_matches('<').to_owned(), rest)
        });
        pairs.push((key.to_owned(), value));
        text = rest;
    }
    pairs
}

/// `E1225 10:00:00.000000  1 file.go:278] "message" err="..."`.
fn from_klog(line: &str) -> Option<(Level, String)> {
    let (letter, rest) = line.split_at_checked(1)?;
    let level = level_lettered(letter)?;
    rest.get(..4)?.parse::<u16>().ok()?;
    let (_, message) = rest.split_once("] ")?;
    Some(match unquoted(message) {
        Some((message, rest))
            if rest.is_empty()
                || rest
                    .split_whitespace()
                    .next()
                    .is_some_and(|word| word.contains('=')) =>
        {
            let mut fields = pairs(rest);
            fields.insert(0, ("msg".into(), message));
            (level, from_fields(&fields).1)
        }
        _ => (level, message.to_owned()),
    })
}

fn from_logfmt(line: &str) -> Option<(Level, String)> {
    let fields = pairs(line.split(' ').next()?.contains('=').then_some(line)?);
    Some(from_fields(&fields)).filter(|(_, text)| !text.is_empty())
}

fn is_time(word: &str) -> bool {
    let word = word.trim_matches(['[', ']']);
    let is_stamp = word.starts_with(|first: char| first.is_ascii_digit())
        && word
            .chars()
            .all(|letter| letter.is_ascii_digit() || "-:./,+TZe#".contains(letter));
    is_stamp || matches!(word, "UTC" | "-" | "|" | "")
}

fn from_plain(line: &str) -> (Level, String) {
    let mut rest = line;
    while let Some((_, after)) = rest
        .split_once([' ', '\t'])
        .filter(|(first, _)| is_time(first))
    {
        rest = after.trim_start();
    }
    if rest.starts_with("Caused by: ")
        || rest.starts_with("Exception in thread ")
        || rest.starts_with("Unhandled exception")
    {
        return (
            Level::Fatal,
            rest.trim_start_matches("Caused by: ").to_owned(),
        );
    }
    let labelled = rest
        .split_whitespace()
        .take(4)
        .enumerate()
        .find_map(|(place, word)| {
            let name = word
                .trim_start_matches(['[', '<', '('])
                .split(|letter: char| !letter.is_alphabetic())
                .next()?;
            let is_marked = name.chars().all(char::is_uppercase)
                || word.starts_with('[')
                || (place <= 1 && word.strip_prefix(name) == Some(":"));
            level_named(name).filter(|_| {
                is_marked && !word.contains(['_', '=']) || (place == 0 && word == "fatal")
            })
        });
    let first = rest.split([' ', ':']).next().unwrap_or_default();
    let is_thrown = first.ends_with("Exception") || first.ends_with("Error");
    let level = labelled.unwrap_or(if is_thrown {
        Level::Error
    } else {
        Level::Plain
    });
    // zap's console form: level, logger and message between tabs, then the fields as JSON.
    if let Some((head, fields)) = rest.split_once("\t{")
        && let Ok(record) = serde_json::from_str::<Value>(&format!("{{{fields}"))
    {
        return (
            level,
            joined(
                head.rsplit('\t').next().unwrap_or_default(),
                record.text("error"),
            ),
        );
    }
    (level, rest.to_owned())
}
