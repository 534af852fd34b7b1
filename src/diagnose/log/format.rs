//! From one line of a log to a message with a level: klog, logfmt, JSON, zap and plain text.

use serde_json::Value;

use crate::manifest::Json;

/// How loud a record is.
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

/// The level and the message, without time or source.
pub(super) fn read(line: &str) -> (Level, String) {
    from_json(line)
        .or_else(|| from_klog(line))
        .or_else(|| from_logfmt(line))
        .unwrap_or_else(|| from_plain(line))
}

/// Whether a logger wrote this line, so that it starts a record of its own.
pub(super) fn has_header(line: &str) -> bool {
    let (level, message) = read(line);
    message != line || (level != Level::Plain && !is_exception(line))
}

/// `java.net.BindException: Address in use`, or `TypeError [ERR_INVALID_URL]: Invalid URL`.
pub(super) fn is_exception(line: &str) -> bool {
    let first = line.split([' ', ':']).next().unwrap_or_default();
    first.ends_with("Exception") || first.ends_with("Error")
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
const CLUTTER: &[&str] = &[
    "ts",
    "time",
    "timestamp",
    "@timestamp",
    "t",
    "caller",
    "logger",
    "source",
    "file",
    "func",
    "stacktrace",
    "stack",
    "stack_trace",
    "pid",
    "hostname",
    "thread",
    "thread_name",
    "logger_name",
    "v",
    "reconcileID",
    "component",
    "module",
];

fn from_json(line: &str) -> Option<(Level, String)> {
    let record: Value = serde_json::from_str(line.starts_with('{').then_some(line)?).ok()?;
    let fields: Vec<(String, String)> = record
        .entries("")
        .map(|(key, value)| (key.clone(), words_in(value)))
        .collect();
    let (level, text) = from_fields(&fields);
    if text.is_empty() {
        return Some((level, line.to_owned()));
    }
    Some((level, text))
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

/// The value of the first of these keys that has one.
fn field<'a>(fields: &'a [(String, String)], keys: &[&str]) -> &'a str {
    let found = keys.iter().find_map(|key| {
        let mut fields = fields.iter();
        fields.find(|(name, value)| name == key && !value.is_empty())
    });
    found.map_or("", |(_, value)| value)
}

/// As pino and bunyan number them.
fn level_numbered(number: u8) -> Level {
    match number {
        60.. => Level::Fatal,
        50.. => Level::Error,
        40.. => Level::Warning,
        _ => Level::Info,
    }
}

fn from_fields(fields: &[(String, String)]) -> (Level, String) {
    let mut error = field(fields, &ERROR_KEYS);
    if error.starts_with("Traceback") {
        error = error.trim_end().lines().next_back().unwrap_or(error);
    }

    let written = field(fields, &LEVEL_KEYS);
    let unwritten = if error.is_empty() {
        Level::Plain
    } else {
        Level::Error
    };
    let level = level_named(written)
        .or_else(|| level_lettered(written))
        .or_else(|| written.parse().ok().map(level_numbered))
        .unwrap_or(unwritten);

    let mut text = joined(field(fields, &MESSAGE_KEYS), error);
    // With no error beside it, a message such as "variable is not set" needs its other fields.
    if error.is_empty() && !text.is_empty() {
        let others = fields.iter().filter(|(key, value)| {
            let known = [&LEVEL_KEYS[..], &MESSAGE_KEYS, CLUTTER];
            !value.is_empty() && !known.iter().any(|keys| keys.contains(&key.as_str()))
        });
        text.extend(others.take(4).map(|(key, value)| format!(" {key}={value}")));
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

/// A part of a date or a time, a process id, or a separator between such parts.
fn is_stamp(word: &str) -> bool {
    const NAMES: [&str; 17] = [
        "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "UTC",
        "GMT", "-", "|", "",
    ];
    let word = word.trim_matches(['[', ']']);
    let is_address = word.matches('.').count() == 3;
    let is_numeric = word.starts_with(|first: char| first.is_ascii_digit() || first == '+')
        && word
            .chars()
            .all(|letter| letter.is_ascii_digit() || "-:./,+TZe#MCS".contains(letter));
    (is_numeric && !is_address) || NAMES.contains(&word)
}

fn without_stamps(line: &str) -> &str {
    let mut rest = line;
    while let Some((first, after)) = rest.split_once([' ', '\t'])
        && is_stamp(first)
    {
        rest = after.trim_start();
    }
    rest
}

/// The level in `ERROR x`, `[warn] x` or `psql: error: x`.
fn labelled_level(message: &str) -> Option<Level> {
    let mut words = message.split_whitespace().take(4).enumerate();
    words.find_map(|(place, word)| {
        let unbracketed = word.trim_start_matches(['[', '<', '(']);
        let name = unbracketed.split(|c: char| !c.is_alphabetic()).next()?;
        let is_marked = name.chars().all(char::is_uppercase)
            || word.starts_with('[')
            || (place <= 1 && word.strip_prefix(name) == Some(":"));
        let is_label = (is_marked && !word.contains(['_', '='])) || (place == 0 && word == "fatal");
        if is_label { level_named(name) } else { None }
    })
}

/// Drops the process and connection numbers after a level, as in `[error] 7#7: *31 connect() failed`.
fn without_process_ids(message: &str) -> String {
    let Some((label, mut rest)) = message.split_once("] ") else {
        return message.to_owned();
    };
    while let Some((word, after)) = rest.trim_start().split_once(' ')
        && word.contains(['#', '*', '(', ':'])
        && word
            .chars()
            .all(|c| c.is_ascii_digit() || "#*():".contains(c))
    {
        rest = after;
    }
    format!("{label}] {}", rest.trim_start())
}

fn from_plain(line: &str) -> (Level, String) {
    let mut message = without_stamps(line);
    if message != line {
        // Redis marks its ordinary lines with a star, and all others with a hash.
        if let Some(ordinary) = message.strip_prefix("* ") {
            return (Level::Info, ordinary.to_owned());
        }
        message = message.trim_start_matches("# ");
    }

    let uncaught = ["Exception in thread ", "Unhandled exception"];
    let level = if uncaught.iter().any(|start| message.starts_with(start)) {
        Level::Fatal
    } else if let Some(level) = labelled_level(message) {
        level
    } else if is_exception(message) {
        Level::Error
    } else {
        Level::Plain
    };

    // zap's console form: level, logger and message between tabs, then the fields as JSON.
    if let Some((head, fields)) = message.split_once("\t{")
        && let Ok(fields) = serde_json::from_str::<Value>(&format!("{{{fields}"))
    {
        let message = head.rsplit('\t').next().unwrap_or_default();
        return (level, joined(message, fields.text("error")));
    }
    (level, without_process_ids(message))
}
