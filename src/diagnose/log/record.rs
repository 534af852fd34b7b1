//! Keeps together the lines that tell of one event: a trace, a printed object, a banner and what follows it.

use super::format::{self, Level};
use super::signature::{self, LogSignature, Problem, Sign};
use super::words::{self, contains_any, sounds_like_failure};
use crate::text;

const LONGEST_LINE: usize = 8000;
const LONGEST_RECORD: usize = 32_000;
const MOST_SHOWN: usize = 5;
const MOST_FOLLOWERS: usize = 8;

/// One event in a log, with all of its lines.
#[derive(Clone, Debug)]
pub(in crate::diagnose) struct Record {
    pub level: Level,
    /// The message and its error, without time, level or source. For a trace, the exception.
    pub text: String,
    /// Every line as written, with the frames of a trace.
    pub whole: String,
    /// The first line in lower case, for the names in its other fields.
    pub raw: String,
    pub times: usize,
    /// What it claims about the cluster.
    claim: Option<LogSignature>,
    signs: Vec<Sign>,
    /// The lines worth quoting.
    pub(super) shown: Vec<String>,
    /// The same error came earlier too, and ordinary work followed it.
    pub(super) was_survived_before: bool,
}

impl Record {
    fn new(level: Level, text: String, line: &str) -> Self {
        let is_suspect = level == Level::Plain && sounds_like_failure(&text);
        Self {
            level: if is_suspect { Level::Suspect } else { level },
            shown: vec![text.clone()],
            text,
            whole: line.to_owned(),
            raw: line.to_lowercase(),
            times: 1,
            claim: None,
            signs: Vec::new(),
            was_survived_before: false,
        }
    }

    pub fn signature(&self) -> Option<&LogSignature> {
        self.claim.as_ref()
    }

    /// The known errors that it matches, the most particular first.
    pub fn signs(&self) -> &[Sign] {
        &self.signs
    }

    pub fn sign(&self, problem: Problem) -> Option<&Sign> {
        self.signs.iter().find(|sign| sign.problem == problem)
    }

    /// All that it says, without frames: the message first, then its details and inner errors.
    pub fn said(&self) -> String {
        let others = self.shown.iter().filter(|line| !self.text.contains(*line));
        let lines: Vec<&str> = std::iter::once(&self.text)
            .chain(others)
            .map(String::as_str)
            .collect();
        lines.join("\n")
    }

    pub fn is_error(&self) -> bool {
        self.level >= Level::Suspect
    }

    /// The program itself says that it goes on regardless.
    pub fn is_tolerated(&self) -> bool {
        let first = self.shown.first().unwrap_or(&self.text);
        self.level < Level::Fatal && contains_any(&first.to_lowercase(), words::TOLERATED)
    }

    /// Whether it names something: a known error, a quoted value, a path or a number.
    pub fn is_specific(&self) -> bool {
        let message = self.text.split_once("] ").map_or(&*self.text, |(_, m)| m);
        let has_path = message.contains(" /");
        let has_value = message.contains(|c: char| c.is_ascii_digit() || "\"'`_".contains(c));
        !self.signs.is_empty() || has_path || has_value
    }

    /// `log`, or `log (3 times)`.
    pub fn with_times(&self) -> String {
        if self.times > 1 {
            format!("log ({} times)", self.times)
        } else {
            "log".into()
        }
    }

    pub(super) fn may_be_an_error(&self) -> bool {
        self.is_error() || sounds_like_failure(&self.text)
    }

    pub(super) fn match_signatures(&mut self) {
        self.signs = signature::signs_in(&self.said(), &self.whole);
        self.claim = LogSignature::among(&self.signs, &self.text);
    }

    /// Its lines for an excerpt. Of many, the first and the last ones.
    pub(super) fn quoted(&self) -> Vec<String> {
        let mut lines = self.shown.clone();
        if lines.len() > MOST_SHOWN {
            lines.drain(2..lines.len() + 2 - MOST_SHOWN);
        }
        if let Some(first) = lines.first_mut()
            && self.times > 1
            && self.level > Level::Info
        {
            *first += &format!(" ({} times)", self.times);
        }
        lines
    }

    fn keep(&mut self, line: &str) {
        if self.whole.len() < LONGEST_RECORD {
            self.whole = format!("{}\n{line}", self.whole);
        }
    }

    fn show(&mut self, line: &str) {
        self.keep(line);
        let is_new = self.shown.iter().all(|shown| shown != line);
        if is_new && self.shown.len() < 3 * MOST_FOLLOWERS {
            self.shown.push(line.to_owned());
        }
    }

    /// Makes the line a part of the message.
    fn extend(&mut self, line: &str) {
        self.show(line);
        if self.text.len() < LONGEST_LINE {
            self.text = format!("{} {line}", self.text);
            self.raw = format!("{} {}", self.raw, line.to_lowercase());
        }
    }

    /// Makes the exception the message, since it says more than what announced or wrapped it.
    fn raise(&mut self, exception: &str) {
        self.show(exception);
        exception.clone_into(&mut self.text);
        self.raw = format!("{} {}", self.raw, exception.to_lowercase());
    }
}

/// What the lines so far make of the next one.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Anything,
    /// In a Python traceback, or after a Rust panic or Spring's `Description:`. The next flush line is the reason.
    BeforeReason,
    /// Between two tracebacks of one chain.
    Chained,
    /// Lines without a header go on with the message, up to this many more.
    Following(usize),
    /// Inside klog's `err=<` ... `>`.
    Quoted,
    /// In a usage text, whose indented lines describe flags.
    Usage,
    /// A syntax error's place has been given, and the next line is the source there.
    BeforeSource,
}

struct Reader {
    records: Vec<Record>,
    state: State,
    /// The place and source that Python and Node.js print ahead of an error.
    preamble: String,
}

pub(super) fn read(log: &str) -> Vec<Record> {
    let mut reader = Reader {
        records: Vec::new(),
        state: State::Anything,
        preamble: String::new(),
    };
    for line in log.lines() {
        let line = text::clip(&console::strip_ansi_codes(line), LONGEST_LINE);
        // A carriage return in the middle of a line is often the very fault.
        reader.take(&line.trim_end().replace('\r', "\\r"));
    }
    reader.records.retain(|record| !record.text.is_empty());
    reader.records
}

impl Reader {
    fn take(&mut self, line: &str) {
        let bare = line.trim();
        if self.state == State::Quoted && bare.starts_with('>') {
            self.state = State::Anything;
        } else if !bare.contains(char::is_alphabetic) || is_blob(bare) {
            // Blank lines, rules and carets part nothing.
        } else if opens_trace(bare) {
            self.open_trace(bare);
        } else if self.state == State::BeforeSource && !format::is_exception(bare) {
            self.state = State::Anything;
        } else if self.state != State::BeforeReason && is_source_place(bare) {
            bare.clone_into(&mut self.preamble);
            self.state = State::BeforeSource;
        } else if !self.continue_record(line) {
            self.start_record(bare);
        }
    }

    /// A trace belongs to the error that announces it, if there is one.
    fn open_trace(&mut self, line: &str) {
        let is_announced = self.records.last().is_some_and(announces_a_trace);
        if self.state != State::Chained && !is_announced {
            let mut record = Record::new(Level::Fatal, String::new(), "");
            record.shown.clear();
            self.records.push(record);
        }
        if let Some(last) = self.records.last_mut() {
            last.keep(line);
        }
        self.state = State::BeforeReason;
    }

    /// Adds the line to the last record, if that is where it belongs.
    fn continue_record(&mut self, line: &str) -> bool {
        let bare = line.trim();
        let is_indented = line.starts_with([' ', '\t']);
        let Some(last) = self.records.last_mut() else {
            return is_frame(bare);
        };

        match self.state {
            State::BeforeReason | State::Usage if is_indented => last.keep(bare),
            State::BeforeReason => {
                last.raise(bare);
                self.state = followers_of(bare);
            }
            State::Quoted if is_indented => last.extend(bare),
            _ if is_chain_link(bare) => self.state = State::Chained,
            _ if is_frame(bare) => last.keep(bare),
            _ if bare.starts_with("{APIGroups:") => last.extend(bare),
            _ if bare.starts_with("Caused by: ") => last.raise(inner_exception(bare)),
            State::Following(left @ 1..) if is_indented || !format::has_header(bare) => {
                last.extend(bare);
                self.state = State::Following(left - 1);
            }
            _ if format::is_exception(bare) && is_java(bare) && announces_a_trace(last) => {
                last.raise(bare);
            }
            _ if last.level < Level::Warning => return false,
            _ if is_detail(bare) || (is_indented && !format::has_header(bare)) => last.show(bare),
            _ => return false,
        }
        true
    }

    fn start_record(&mut self, line: &str) {
        let (level, message) = format::read(line);
        let lower = message.to_lowercase();
        let mut record = Record::new(level, message, line);
        if record.is_error() && !self.preamble.is_empty() {
            record.keep(&std::mem::take(&mut self.preamble));
        }

        self.state = if lower.starts_with("usage") {
            State::Usage
        } else if line.ends_with("=<") {
            State::Quoted
        } else if record.is_error() {
            followers_of(&record.text)
        } else {
            State::Anything
        };
        if !lower.starts_with("usage of") {
            self.records.push(record);
        }
    }
}

/// A banner, or a message that ends in a colon, is completed by the lines under it.
fn followers_of(message: &str) -> State {
    let is_banner = ["***", "===", "!!!"]
        .iter()
        .any(|rule| message.starts_with(rule));
    let is_count = message.contains("validation error");
    if is_banner || is_count || message.ends_with(':') {
        State::Following(MOST_FOLLOWERS)
    } else {
        State::Anything
    }
}

/// `/srv/server.js:3`, or `File "/srv/main.py", line 3` with no traceback around it.
fn is_source_place(line: &str) -> bool {
    let place = line.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let is_node = !place.contains(' ') && place.contains('/') && place.ends_with("js:");
    is_node || (place.starts_with("File \"") && place.ends_with("\", line "))
}

fn opens_trace(line: &str) -> bool {
    line.starts_with("Traceback (most recent call last)")
        || line == "Description:"
        || (line.contains("' panicked at ") && line.ends_with(':'))
}

/// A logger's one-line error or warning, with nothing under it yet.
fn announces_a_trace(record: &Record) -> bool {
    let is_logged = matches!(record.level, Level::Warning | Level::Error | Level::Fatal);
    (is_logged || record.is_tolerated())
        && !record.whole.contains('\n')
        && !format::is_exception(&record.text)
}

fn is_java(exception: &str) -> bool {
    let class = exception.split(':').next().unwrap_or_default();
    class.matches('.').count() >= 2
}

fn inner_exception(line: &str) -> &str {
    line.trim_start_matches("Caused by: ")
}

fn is_chain_link(line: &str) -> bool {
    line.starts_with("During handling of") || line.starts_with("The above exception")
}

/// What PostgreSQL and its tools add under an error.
fn is_detail(line: &str) -> bool {
    const LABELS: [&str; 6] = ["DETAIL:", "HINT:", "LINE ", "CONTEXT:", "detail:", "hint:"];
    let (_, message) = format::read(line);
    let mut starts = std::iter::once(&*message).chain(message.split_once(": ").map(|(_, m)| m));
    starts.any(|start| LABELS.iter().any(|label| start.starts_with(label)))
}

/// Encoded bytes, such as a line of a key, which explain nothing and may be secret.
fn is_blob(line: &str) -> bool {
    line.len() >= 40
        && line
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
}

/// A line of a stack trace, whose function names are full of words like `Error` and `panic`.
fn is_frame(line: &str) -> bool {
    #[rustfmt::skip]
    const STARTS: &[&str] = &[
        "at ", "File \"", "goroutine ", "created by ", "... ", "[signal ", "note: run with",
        "stack backtrace", "Node.js v", "node:internal/", "node:events", "throw e", "throw new ",
        "Emitted 'error' event", "Require stack:", "- /", "from /", "(Background on this error",
        "<--- ",
    ];
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let is_native = first.ends_with(':') && rest.starts_with("0x");
    let is_place = first.contains(".go:") && (rest.is_empty() || rest.starts_with("+0x"));
    let is_call = (first.contains('.') || first.starts_with("panic("))
        && ((first.contains('(') && line.ends_with(')') && !line.contains(": "))
            || (rest.is_empty() && line.contains('/')));
    STARTS.iter().any(|start| line.starts_with(start)) || is_native || is_place || is_call
}
