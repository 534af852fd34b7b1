//! Helm's grammar for `--set` and its kin: `a=1,b[0].c=x,d={y,z}`, where a backslash escapes any character.

use serde_json::Value;

use super::setting::{MAX_PATH, Setting, Step};

/// Helm's own limit.
const MAX_INDEX: usize = 65_536;

/// How the text after `=` is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// Booleans, integers and null are recognised.
    Typed,
    Text,
    Json,
}

/// `None` for what Helm would refuse.
pub(super) fn parse(argument: &str, reading: Reading) -> Option<Vec<Setting>> {
    let mut parser = Parser {
        rest: argument,
        reading,
    };
    let mut settings = Vec::new();
    while !parser.rest.is_empty() {
        let key = parser.key()?;
        let below = parser.steps()?;
        settings.push(Setting {
            below,
            ..Setting::new(key, parser.value()?)
        });
    }
    Some(settings)
}

struct Parser<'a> {
    rest: &'a str,
    reading: Reading,
}

impl Parser<'_> {
    fn take(&mut self, sign: char) -> bool {
        let after = self.rest.strip_prefix(sign);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    /// The text before the next of `stops`, or to the end.
    fn until(&mut self, stops: &[char]) -> String {
        let mut text = String::new();
        let mut letters = self.rest.chars();
        while !letters.as_str().starts_with(stops) {
            match letters.next() {
                Some('\\') => text.extend(letters.next()),
                Some(letter) => text.push(letter),
                None => break,
            }
        }
        self.rest = letters.as_str();
        text
    }

    fn key(&mut self) -> Option<String> {
        let key = self.until(&['=', '[', ',', '.']);
        (!key.is_empty()).then_some(key)
    }

    /// The rest of a path, and the `=` after it.
    fn steps(&mut self) -> Option<Vec<Step>> {
        let mut steps = Vec::new();
        while steps.len() < MAX_PATH {
            if self.take('=') {
                return Some(steps);
            } else if self.take('.') {
                steps.push(Step::Key(self.key()?));
            } else if self.take('[') {
                steps.push(Step::Index(self.index()?));
            } else {
                break;
            }
        }
        None
    }

    fn index(&mut self) -> Option<usize> {
        let index = self.until(&[']']).parse().ok()?;
        (self.take(']') && index <= MAX_INDEX).then_some(index)
    }

    /// A value, and the comma after it.
    fn value(&mut self) -> Option<Value> {
        let value = if self.reading == Reading::Json {
            self.json()?
        } else if self.take('{') {
            self.list()?
        } else {
            self.scalar(&[','])
        };
        self.take(',');
        Some(value)
    }

    fn list(&mut self) -> Option<Value> {
        let mut items = vec![self.scalar(&[',', '}'])];
        while self.take(',') {
            items.push(self.scalar(&[',', '}']));
        }
        self.take('}').then(|| items.into())
    }

    fn scalar(&mut self, stops: &[char]) -> Value {
        let text = self.until(stops);
        if self.reading == Reading::Text {
            return text.into();
        }
        match text.to_ascii_lowercase().as_str() {
            "true" => true.into(),
            "false" => false.into(),
            "null" => Value::Null,
            "0" => 0.into(),
            digits if digits.starts_with('0') => text.into(),
            digits => digits
                .parse::<i64>()
                .map_or_else(|_| text.into(), Value::from),
        }
    }

    fn json(&mut self) -> Option<Value> {
        let text = self.rest.trim_start();
        if text.is_empty() || text.starts_with(',') {
            self.rest = text;
            return Some(Value::Null);
        }
        let mut stream = serde_json::Deserializer::from_str(text).into_iter();
        let value = stream.next()?.ok()?;
        self.rest = text.get(stream.byte_offset()..)?.trim_start();
        Some(value)
    }
}
