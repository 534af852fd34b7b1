//! Finding the values of password-like settings in text: logs, command lines, INI, YAML, JSON and XML.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Author;
use super::names::{could_be_a_name, is_harmless, is_password_name, is_secret_name};

/// Any name that may be a secret's. `is_secret_name` decides.
const NAME: &str =
    "[A-Za-z0-9_.-]*(?i-u:pass|pw|secret|token|key|credential|auth|dsn|psk)[A-Za-z0-9_.-]*";
const QUOTED: &str = r#"\\"[^"]*\\"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'"#;
const QUOTES: [char; 3] = ['"', '\'', '\\'];

/// How a sentence goes on in `DB_PASSWORD: must be set`.
const COMPLAINTS: &[&str] = &[
    "is",
    "not",
    "no",
    "must",
    "missing",
    "required",
    "unbound",
    "parameter",
    "invalid",
    "empty",
    "expired",
    "unset",
    "cannot",
    "failed",
    "error",
    "the",
    "open",
    "read",
    "unknown",
    "undefined",
    "variable",
    "environment",
    "secret",
    "secrets",
    "authentication",
    "incorrect",
    "wrong",
];

/// Names that are everyday words in a log too.
const EVERYDAY_NAMES: &[&str] = &["secret", "token", "credentials", "auth", "pass"];

/// `name=value`, `name: value`, `"name":"value"`, `name => value`, `'name', 'value'` and `name value`.
pub(super) static ASSIGNMENTS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let joint = r#"\\?["']?[ \t]*(?:=>|:=|[=:])[ \t]*|["'], ?|[ \t]+"#;
    let value = format!(r#"{QUOTED}|[^ \t\r\n,;&"'\\]+"#);
    Regex::new(&format!("({NAME})({joint})({value})")).ok()
});

/// Forms that cannot be prose. Each has two groups: the name and the value.
pub(super) static STRUCTURES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let content = r"(<!\[CDATA\[[^\n]*?\]\]>|[^<]+)</";
    let space = r"[ \t\r\n]*";
    let forms = [
        // <entry key="password">value</entry>
        format!(r#" (?:name|key)=["']({NAME})["']>{content}"#),
        // <password>value</password>
        format!(r"<(?:[A-Za-z0-9]+:)?({NAME})(?: [^<>\n]*)?>{content}"),
        // <name>password</name> <value>value</value>
        format!(r">({NAME})</(?:name|key)>{space}<(?:value|string)>{content}"),
        // A name and a value side by side, as a container's variable is in YAML, JSON, Go and XML.
        format!(
            r#"(?i-u:name|key)\\?"?[:=] ?\\?["']?({NAME})\\?["']?,?{space}\\?"?[Vv]alue\\?"?[:=] ?({QUOTED}|[^ \t\r\n,}}]+)"#
        ),
    ];
    Regex::new(&forms.join("|")).ok()
});

/// Where the values of password-like settings stand.
pub(super) fn find(text: &str, author: Author) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    // These tests spare most runs from building the patterns.
    if text.contains("</") || text.contains("alue") {
        places.extend(in_structures(text));
    }
    if author == Author::Other || text.contains('=') {
        places.extend(in_assignments(text, author));
    }
    places
}

fn in_structures(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    for found in STRUCTURES
        .iter()
        .flat_map(|forms| forms.captures_iter(text))
    {
        let mut groups = found.iter().skip(1).flatten();
        if let (Some(name), Some(value)) = (groups.next(), groups.next()) {
            let bare = value.as_str().trim().trim_matches(QUOTES);
            let is_data = bare.starts_with("<![CDATA[") || !is_harmless(bare);
            if is_data && is_secret_name(name.as_str()) {
                let start = value.start() + value.as_str().find(bare).unwrap_or(0);
                places.push(start..start + bare.len());
            }
        }
    }
    places
}

fn in_assignments(text: &str, author: Author) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    let mut from = 0;
    while let Some(setting) = ASSIGNMENTS
        .as_ref()
        .and_then(|pattern| Assignment::of(text, &pattern.captures_at(text, from)?))
    {
        if setting.holds_a_secret(author) {
            let place = setting.place(author);
            from = place.end;
            places.push(place);
        } else {
            from = setting.before.len() + setting.name.len();
        }
    }
    places
}

/// One match of `ASSIGNMENTS`, with the text around it.
struct Assignment<'a> {
    before: &'a str,
    name: &'a str,
    joint: &'a str,
    /// As written, with any quotes.
    value: &'a str,
    after: &'a str,
}

impl<'a> Assignment<'a> {
    fn of(text: &'a str, found: &Captures<'a>) -> Option<Self> {
        let (name, joint, value) = (found.get(1)?, found.get(2)?, found.get(3)?);
        Some(Self {
            before: text.get(..name.start())?,
            name: name.as_str(),
            joint: joint.as_str(),
            value: value.as_str(),
            after: text.get(value.end()..)?,
        })
    }

    fn bare_value(&self) -> &'a str {
        self.value.trim_matches(QUOTES)
    }

    fn is_quoted(&self) -> bool {
        self.value.starts_with(QUOTES)
    }

    /// `None` unless the name is the first word of its line, as in a configuration file.
    fn indentation(&self) -> Option<usize> {
        let before = self.before.strip_suffix("export ").unwrap_or(self.before);
        let above = before.trim_end_matches([' ', '\t']);
        (above.is_empty() || above.ends_with('\n')).then_some(before.len() - above.len())
    }

    fn rest_of_line(&self) -> &'a str {
        self.after.lines().next().unwrap_or_default()
    }

    fn holds_a_secret(&self, author: Author) -> bool {
        if !is_secret_name(self.name) || is_harmless(self.bare_value()) {
            return false;
        }
        match self.joint {
            "=" => !(self.name == "secret" && self.is_prose()),
            // In our own messages, a colon follows `token` and `secret` all the time.
            _ if author == Author::Us => false,
            joint if joint.trim().is_empty() => self.is_directive(),
            joint if joint.contains(',') => self.is_argument_pair(),
            _ => !self.is_prose(),
        }
    }

    /// As in `failed to get token: connection refused`.
    fn is_prose(&self) -> bool {
        let value = self.bare_value();
        let is_wordy = value.contains('/')
            || (could_be_a_name(value) && !value.contains(|c: char| c.is_ascii_digit()));
        let is_everyday = EVERYDAY_NAMES.contains(&self.name.to_lowercase().as_str());
        is_wordy && (is_everyday || COMPLAINTS.contains(&value))
    }

    /// With only a space between: `--token x`, `requirepass x`, or SQL's `PASSWORD 'x'`.
    fn is_directive(&self) -> bool {
        let value = self.bare_value();
        if value.starts_with('-') || COMPLAINTS.contains(&value) {
            return false;
        }
        if self.name.starts_with("--") || matches!(self.name, "requirepass" | "masterauth") {
            return true;
        }
        let fills_its_line = self.indentation().is_some() && {
            let rest = self.rest_of_line().trim_start_matches([' ', '\t', ';']);
            rest.is_empty() || rest.starts_with('#')
        };
        is_password_name(self.name) && (self.is_quoted() || (fills_its_line && !self.is_prose()))
    }

    /// `"--token", "x"`, or PHP's `define('DB_PASSWORD', 'x')`.
    fn is_argument_pair(&self) -> bool {
        let is_flag = self.name.starts_with("--") && !self.bare_value().starts_with('-');
        let is_call = self
            .before
            .trim_end_matches(['\'', '"', ' '])
            .ends_with("define(");
        self.is_quoted() && (is_flag || is_call)
    }

    /// Where the secret is. In a configuration file, one without quotes may hold spaces and signs, or span lines.
    fn place(&self, author: Author) -> Range<usize> {
        let written_at = self.before.len() + self.name.len() + self.joint.len();
        let start = written_at + self.value.find(self.bare_value()).unwrap_or(0);
        let end = start + self.bare_value().len();

        let more = match self.indentation() {
            _ if self.is_quoted() || author == Author::Us => 0,
            Some(indentation) if self.opens_a_block() => block_length(self.after, indentation),
            Some(_) => self.continuation().len(),
            None => 0,
        };
        start..end + more
    }

    fn opens_a_block(&self) -> bool {
        matches!(self.value, "|" | "|-" | "|+" | ">" | ">-" | ">+")
    }

    /// What follows the first word on its line and still belongs to the value.
    fn continuation(&self) -> &'a str {
        let rest = self.rest_of_line();
        let rest = rest.split(" #").next().unwrap_or_default().trim_end();
        let is_sentence = rest.split(' ').any(|word| COMPLAINTS.contains(&word));
        if self.joint == "=" || is_sentence {
            rest.split([' ', '\t']).next().unwrap_or_default()
        } else {
            rest
        }
    }
}

/// How far a YAML block reaches: the rest of this line, and the lines that are indented further than its key.
fn block_length(text: &str, key_indentation: usize) -> usize {
    let mut lines = text.split('\n');
    let mut seen = lines.next().map_or(0, str::len);
    let mut length = seen;
    for line in lines {
        seen += 1 + line.len();
        let content = line.trim_start();
        if content.is_empty() {
            continue;
        }
        if line.len() - content.len() <= key_indentation {
            break;
        }
        length = seen;
    }
    length
}
