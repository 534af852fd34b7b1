//! Templates. A substitution leaves a marker in the text and is filled in after parsing, so it cannot add YAML.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{
    AutoEscape, Environment, ErrorKind, OutputSpan, OutputSpanKind, UndefinedBehavior,
};
use serde_json::{Map, Value};

use super::parse::Bundle;
use crate::failure::{Failure, Result};
use crate::manifest::{self, Object, Reader, Rendered, Typing};
use crate::source::digest::sha256;
use crate::source::invalid;
use crate::text;

/// Files with this extension are templates.
pub(super) const EXTENSION: &str = ".j2";

/// Enough for any bundle, and an end to a loop that has none.
const MAX_STEPS: u64 = 1_000_000;

const HOW_TO_ESCAPE: &str = "For braces that are meant as text, such as Helm's or Prometheus's, \
    write {% raw %}{{ ... }}{% endraw %}.";

/// Renders a bundle's templates with one set of variables.
pub(in crate::render) struct Templates<'a> {
    bundle: Option<&'a Bundle>,
    environment: Environment<'static>,
    variables: minijinja::Value,
    markers: Arc<Markers>,
}

/// A marker is `opening`, an index into the values, and `CLOSING`. Nobody can write one, since `opening` is random.
struct Markers {
    opening: String,
    marked: Mutex<Marked>,
}

#[derive(Default)]
struct Marked {
    values: Vec<Value>,
    bytes: usize,
}

const CLOSING: char = '\u{e001}';

impl Markers {
    fn lock(&self) -> MutexGuard<'_, Marked> {
        self.marked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` past the limit of size, and for what is not data.
    fn mark(&self, value: &minijinja::Value) -> Option<String> {
        if value.is_undefined() {
            return Some(String::new());
        }
        // The output of a macro holds markers itself.
        let value = match serde_json::to_value(value).ok()? {
            Value::String(text) => self.text(&text).into(),
            other => other,
        };

        let mut marked = self.lock();
        let marker = format!("{}{}{CLOSING}", self.opening, marked.values.len());
        marked.bytes += as_text(&value).len();
        marked.values.push(value);
        (marked.bytes <= manifest::MAX_BYTES).then_some(marker)
    }

    /// `None` if the text has no marker. A marker that stands alone and unquoted keeps its value's type.
    fn fill(&self, text: &str, typing: Typing) -> Option<Value> {
        let (head, rest) = text.split_once(&self.opening)?;
        let marked = self.lock();
        let mut filled = head.to_owned();
        for part in rest.split(&self.opening) {
            let (index, tail) = part.split_once(CLOSING)?;
            let value = marked.values.get(index.parse::<usize>().ok()?)?;
            if typing == Typing::Unquoted && head.is_empty() && tail.is_empty() && part == rest {
                return Some(value.clone());
            }
            filled.extend([as_text(value).as_str(), tail]);
        }
        Some(filled.into())
    }

    fn text(&self, text: &str) -> String {
        self.fill(text, Typing::Text)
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

fn environment(markers: &Arc<Markers>) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(MAX_STEPS));
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build();
    if let Ok(syntax) = syntax {
        environment.set_syntax(syntax);
    }

    let for_output = markers.clone();
    environment.set_formatter(move |out, _, value| match for_output.mark(value) {
        Some(marker) => Ok(out.write_str(&marker)?),
        None => Err(minijinja::Error::new(
            ErrorKind::InvalidOperation,
            "this value is too large or is not data",
        )),
    });
    let for_base64 = markers.clone();
    environment.add_filter("b64encode", move |text: String| {
        BASE64_STANDARD.encode(for_base64.text(&text))
    });
    let for_digest = markers.clone();
    environment.add_filter("sha256", move |text: String| {
        sha256(for_digest.text(&text).as_bytes())
    });
    environment
}

impl<'a> Templates<'a> {
    pub fn new(bundle: &'a Bundle, variables: &Map<String, Value>) -> Self {
        Self {
            bundle: Some(bundle),
            ..Self::for_files(variables)
        }
    }

    /// For template files that belong to no bundle.
    pub fn for_files(variables: &Map<String, Value>) -> Self {
        let markers = Arc::new(Markers {
            opening: format!("\u{e000}{}", fastrand::u64(..)),
            marked: Mutex::default(),
        });
        Self {
            bundle: None,
            environment: environment(&markers),
            variables: Serde(variables).into(),
            markers,
        }
    }

    /// The objects of a template file.
    pub fn objects(&self, reader: &mut Reader, file: &str, bytes: &[u8]) -> Result<Vec<Object>> {
        self.render_file(file, bytes, |text, rendered| {
            reader.read_rendered(file, text, rendered)
        })
    }

    /// The documents of a template file that holds anything, such as values.
    pub fn documents(&self, file: &str, bytes: &[u8]) -> Result<Vec<Value>> {
        self.render_file(file, bytes, |text, rendered| {
            manifest::parse_rendered_values(file, text, rendered)
        })
    }

    fn render_file<T>(
        &self,
        file: &str,
        bytes: &[u8],
        read: impl FnOnce(&str, Rendered<'_>) -> Result<T>,
    ) -> Result<T> {
        let source = manifest::decode(file, bytes)?;
        let (text, spans) = self
            .environment
            .template_from_str(&source)
            .and_then(|template| template.render_with_spans(self.variables.clone()))
            .map_err(|error| {
                explain(
                    &format!("{file}:{}", error.line().unwrap_or(1)),
                    &source,
                    &error,
                )
            })?;

        let rendered = Rendered {
            fill: &|scalar, typing| self.markers.fill(scalar, typing),
            source_lines: &source_lines(&text, &spans),
        };
        read(&text, rendered)
    }

    /// Renders every string in a part of `bundle.yaml`. One that is a single substitution takes that value's type.
    pub fn render(&self, place: &str, value: &mut Value) -> Result<()> {
        match value {
            Value::String(source) if source.contains("{{") || source.contains("{%") => {
                let text = self.render_text(place, source, source)?;
                *value = self
                    .markers
                    .fill(&text, Typing::Unquoted)
                    .unwrap_or_else(|| text.into());
                Ok(())
            }
            Value::Array(items) => items
                .iter_mut()
                .try_for_each(|item| self.render(place, item)),
            Value::Object(map) => map
                .values_mut()
                .try_for_each(|item| self.render(place, item)),
            _ => Ok(()),
        }
    }

    pub fn text(&self, place: &str, source: &str) -> Result<String> {
        let mut value = source.into();
        self.render(place, &mut value)?;
        Ok(as_text(&value))
    }

    /// Whether a `when` holds. An absent one does.
    pub fn holds(&self, place: &str, condition: Option<&str>) -> Result<bool> {
        let Some(condition) = condition else {
            return Ok(true);
        };
        if condition.contains("{{") {
            return Err(invalid(place, "when takes an expression without braces"));
        }
        let source = format!("{{% if {condition} %}}holds{{% endif %}}");
        Ok(!self.render_text(place, &source, condition)?.is_empty())
    }

    /// `written` is the template as `bundle.yaml` has it. An error names its line there, or else `place`.
    fn render_text(&self, place: &str, source: &str, written: &str) -> Result<String> {
        self.environment
            .render_str(source, self.variables.clone())
            .map_err(|error| {
                let at_fault = written
                    .lines()
                    .nth(error.line().unwrap_or(1).saturating_sub(1));
                let line = at_fault.and_then(|text| self.place_of(text.trim()));
                explain(line.as_deref().unwrap_or(place), source, &error)
            })
    }

    /// The file and line of `bundle.yaml` that has this text.
    fn place_of(&self, text: &str) -> Option<String> {
        let bundle = self.bundle?;
        // Quotes may be escaped in the file.
        let piece = text
            .split(['"', '\'', '\\'])
            .max_by_key(|piece| (piece.contains('{'), piece.len()))?;
        let mut lines = (1..).zip(bundle.text.lines());
        let (number, _) = lines.find(|(_, line)| {
            !line.trim_start().starts_with('#')
                && line.contains(piece)
                && (piece.contains('{') || line.contains("when"))
        })?;
        Some(format!("{}:{number}", bundle.file))
    }
}

/// For each line of the output, the line of the template that it began on.
fn source_lines(text: &str, spans: &[OutputSpan]) -> Vec<usize> {
    let mut lines = Vec::new();
    let mut at_line_start = true;
    for span in spans {
        let step = usize::from(span.kind() == OutputSpanKind::Raw);
        let output = text.get(span.output_range()).unwrap_or_default();
        for (offset, piece) in output.split_inclusive('\n').enumerate() {
            if at_line_start {
                lines.push(span.line() + offset * step);
            }
            at_line_start = piece.ends_with('\n');
        }
    }
    lines
}

fn explain(place: &str, source: &str, error: &minijinja::Error) -> Failure {
    let kind = error.kind();
    match kind {
        ErrorKind::UndefinedError => {
            let written = error.range().and_then(|range| source.get(range));
            let name = text::clip(written.unwrap_or("a name"), 80);
            let failure = invalid(place, format!("{name} is not defined"));
            let line = source
                .lines()
                .nth(error.line().unwrap_or(1).saturating_sub(1));
            let line = line.unwrap_or_default();
            if line.contains("cluster.labels") || line.contains("cluster.claims") {
                return failure.fix(
                    "Give the cluster that label or claim on the hub, or write a default:\n  \
                    {{ cluster.labels.zone | default('none') }}",
                );
            }
            failure.fix(format!(
                "Declare it under values in bundle.yaml. {HOW_TO_ESCAPE}"
            ))
        }
        ErrorKind::OutOfFuel => invalid(
            place,
            format!("the template runs past the limit of {MAX_STEPS} steps"),
        ),
        _ => match error.detail() {
            Some(detail) => invalid(place, format!("{kind}: {detail}")).fix(HOW_TO_ESCAPE),
            None => invalid(place, kind).fix(HOW_TO_ESCAPE),
        },
    }
}
