//! Templates. A substitution leaves a marker in the text and is filled in after parsing, so it cannot add YAML.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, OutputSpan, OutputSpanKind, UndefinedBehavior};
use serde_json::{Map, Value};

use super::download::sha256;
use super::invalid;
use crate::failure::{Failure, Result};
use crate::manifest::{self, Object, Reader, Rendered};

/// Enough for any bundle, and an end to a loop that has none.
const MAX_STEPS: u64 = 1_000_000;

pub(super) struct Templates {
    environment: Environment<'static>,
    variables: minijinja::Value,
    markers: Arc<Markers>,
}

/// A marker is `opening`, an index into `values`, and `CLOSING`. Nobody can write one, since `opening` is random.
struct Markers {
    opening: String,
    /// With the bytes that they take.
    values: Mutex<(Vec<Value>, usize)>,
}

const CLOSING: char = '\u{e001}';

impl Markers {
    fn lock(&self) -> MutexGuard<'_, (Vec<Value>, usize)> {
        self.values.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` past the limit of size.
    fn mark(&self, value: Value) -> Option<String> {
        // The output of a macro holds markers itself.
        let value = value
            .as_str()
            .and_then(|text| self.fill(text, false))
            .unwrap_or(value);
        let (values, bytes) = &mut *self.lock();
        *bytes += as_text(&value).len();
        values.push(value);
        (*bytes <= manifest::MAX_BYTES)
            .then(|| format!("{}{}{CLOSING}", self.opening, values.len() - 1))
    }

    /// `None` if the text has no marker. A marker that stands alone keeps its value's type, if `typed`.
    fn fill(&self, text: &str, typed: bool) -> Option<Value> {
        let (head, rest) = text.split_once(&self.opening)?;
        let (values, _) = &*self.lock();
        let mut filled = head.to_owned();
        for part in rest.split(&self.opening) {
            let (index, tail) = part.split_once(CLOSING)?;
            let value = values.get(index.parse::<usize>().ok()?)?;
            if typed && head.is_empty() && tail.is_empty() && part == rest {
                return Some(value.clone());
            }
            filled.extend([as_text(value).as_str(), tail]);
        }
        Some(filled.into())
    }

    fn text(&self, text: &str) -> String {
        self.fill(text, false)
            .map_or_else(|| text.to_owned(), |filled| as_text(&filled))
    }
}

pub(super) fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl Templates {
    pub fn new(variables: &Map<String, Value>) -> Self {
        let markers = Arc::new(Markers {
            opening: format!("\u{e000}{}", fastrand::u64(..)),
            values: Mutex::default(),
        });
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(MAX_STEPS));
        if let Ok(syntax) = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()
        {
            environment.set_syntax(syntax);
        }
        let [for_output, for_base64, for_digest] = [(); 3].map(|()| markers.clone());
        environment.set_formatter(move |out, _, value| {
            let marker = if value.is_undefined() {
                Some(String::new())
            } else {
                serde_json::to_value(value)
                    .ok()
                    .and_then(|value| for_output.mark(value))
            };
            let unusable = || {
                minijinja::Error::new(
                    minijinja::ErrorKind::InvalidOperation,
                    "this value is too large or is not data",
                )
            };
            Ok(out.write_str(&marker.ok_or_else(unusable)?)?)
        });
        environment.add_filter("b64encode", move |text: String| {
            BASE64_STANDARD.encode(for_base64.text(&text))
        });
        environment.add_filter("sha256", move |text: String| {
            sha256(for_digest.text(&text).as_bytes())
        });
        Self {
            environment,
            variables: Serde(variables).into(),
            markers,
        }
    }

    pub fn objects(&self, reader: &mut Reader, file: &str, bytes: &[u8]) -> Result<Vec<Object>> {
        let source = manifest::decode(file, bytes)?;
        let at_line = |error: minijinja::Error| {
            explain(
                &format!("{file}:{}", error.line().unwrap_or(1)),
                &source,
                &error,
            )
        };
        let template = self
            .environment
            .template_from_str(&source)
            .map_err(at_line)?;
        let (text, spans) = template
            .render_with_spans(self.variables.clone())
            .map_err(at_line)?;
        let fill = |scalar: &str, typed| self.markers.fill(scalar, typed);
        reader.read_rendered(
            file,
            &text,
            Rendered {
                fill: &fill,
                source_lines: &source_lines(&text, &spans),
            },
        )
    }

    /// Renders every string in `value`. One that is a single substitution takes that value's type.
    pub fn render(&self, place: &str, value: &mut Value) -> Result<()> {
        match value {
            Value::String(source) if source.contains("{{") || source.contains("{%") => {
                let text = self.environment.render_str(source, self.variables.clone());
                let text = text.map_err(|error| explain(place, source, &error))?;
                *value = self
                    .markers
                    .fill(&text, true)
                    .unwrap_or_else(|| text.into());
            }
            Value::Array(items) => items
                .iter_mut()
                .try_for_each(|item| self.render(place, item))?,
            Value::Object(map) => map
                .values_mut()
                .try_for_each(|item| self.render(place, item))?,
            _ => {}
        }
        Ok(())
    }

    pub fn text(&self, place: &str, source: &str) -> Result<String> {
        let mut value = source.into();
        self.render(place, &mut value).map(|()| as_text(&value))
    }

    /// Whether a `when` holds. An absent one does.
    pub fn holds(&self, place: &str, condition: Option<&str>) -> Result<bool> {
        let Some(condition) = condition else {
            return Ok(true);
        };
        if condition.contains("{{") {
            return Err(invalid(place, "when takes an expression without braces"));
        }
        Ok(!self
            .text(place, &format!("{{% if {condition} %}}holds{{% endif %}}"))?
            .is_empty())
    }
}

/// For each line of the output, the line of the template that it began on.
fn source_lines(text: &str, spans: &[OutputSpan]) -> Vec<usize> {
    let mut lines = Vec::new();
    let mut at_line_start = true;
    for span in spans {
        let step = usize::from(span.kind() == OutputSpanKind::Raw);
        for (offset, piece) in text
            .get(span.output_range())
            .unwrap_or_default()
            .split_inclusive('\n')
            .enumerate()
        {
            if at_line_start {
                lines.push(span.line() + offset * step);
            }
            at_line_start = piece.ends_with('\n');
        }
    }
    lines
}

fn explain(place: &str, source: &str, error: &minijinja::Error) -> Failure {
    let written = crate::text::clip(
        error
            .range()
            .and_then(|range| source.get(range))
            .unwrap_or("a name"),
        80,
    );
    match error.kind() {
        minijinja::ErrorKind::UndefinedError => invalid(place, format!("{written} is not defined"))
            .fix("Declare it under values in bundle.yaml. For braces that are meant as text, use {% raw %}."),
        minijinja::ErrorKind::OutOfFuel => {
            invalid(place, format!("the template runs past the limit of {MAX_STEPS} steps"))
        }
        kind => invalid(place, error.detail().map_or_else(|| kind.to_string(), |detail| format!("{kind}: {detail}"))),
    }
}
