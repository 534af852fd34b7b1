//! Reading `bundle.yaml`.

use super::spec::{API_VERSION, BundleSpec};
use super::validate;
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::manifest::{self, Json, Origin, Outline, Unquoted};
use crate::source::{Folder, invalid, unknown};

pub(crate) const FILE: &str = "bundle.yaml";
const MAX_BYTES: usize = 1 << 20;

/// The keys under which any data may stand, on its way into a manifest or a chart.
const DATA_KEYS: &[&str] = &["default", "choices", "merge", "accepts", "fields"];

/// A bundle's file, read and checked.
pub(crate) struct Bundle {
    /// How messages name the file.
    pub file: String,
    pub text: String,
    pub spec: BundleSpec,
    pub warnings: Vec<Finding>,
}

/// Other projects also call a plain manifest `bundle.yaml`.
pub(crate) fn is_ours(bytes: &[u8]) -> bool {
    manifest::decode(FILE, bytes).is_ok_and(|text| text.lines().any(declares_a_bundle))
}

fn declares_a_bundle(line: &str) -> bool {
    let content = line.trim_start_matches([' ', '{', '"']);
    let is_our_version = content.starts_with("apiVersion") && content.contains("hubwright");
    !line.starts_with("    ") && (is_our_version || content.trim_end() == "components:")
}

pub(crate) fn read(folder: &Folder) -> Result<Bundle> {
    let file = folder.label(FILE);
    let bytes = folder.read(FILE)?;
    if bytes.len() > MAX_BYTES {
        return Err(invalid(&file, "larger than the limit of 1 MiB"));
    }
    let text = manifest::decode(&file, &bytes)?.into_owned();
    let outline = Outline::read(&file, &text)?;
    check_version(&file, &bytes)?;

    // serde_yaml keeps `on` and `no` as text, and knows no merge keys.
    let expanded = outline.with_merges_expanded(|key| key.starts_with("x-"));
    let mut spec: BundleSpec = serde_yaml::from_str(expanded.as_deref().unwrap_or(&text))
        .map_err(|error| misread(&file, &error))?;
    validate::check(&spec).map_err(|reason| invalid(&file, reason))?;
    validate::sort_components(&file, &mut spec.components)?;

    let warnings = ambiguities(&file, &outline);
    Ok(Bundle {
        file,
        text,
        spec,
        warnings,
    })
}

fn check_version(file: &str, bytes: &[u8]) -> Result<()> {
    let documents = manifest::parse_values(file, bytes)?;
    let declared = documents.first().map_or("", Json::api_version);
    if declared.starts_with("hubwright/") && declared != API_VERSION {
        let reason = format!("this program reads {API_VERSION}, not {declared}");
        return Err(invalid(file, reason).fix("Upgrade hubwright."));
    }
    Ok(())
}

fn misread(file: &str, error: &serde_yaml::Error) -> Failure {
    let place = match error.location() {
        Some(at) => format!("{file}:{}", at.line()),
        None => file.to_owned(),
    };
    let said = error.to_string();
    let said = said
        .rsplit_once(" at line ")
        .map_or(said.as_str(), |(said, _)| said);

    // serde names the unknown field and then the known ones, each between backticks.
    let mut quoted = said.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(key) if said.contains("unknown field") => {
            unknown(format!("{place}: there is no key {key} here."), key, quoted)
        }
        _ => invalid(&place, said),
    }
}

/// Unquoted words that are text here, and would be a boolean or a number in a manifest.
fn ambiguities(file: &str, outline: &Outline) -> Vec<Finding> {
    let mut words = outline.unquoted_non_text();
    words.retain(|word| is_data(word) && is_text_here(word));
    words.sort_by_key(|word| (word.line, word.text));
    words.dedup_by_key(|word| (word.line, word.text));
    words
        .iter()
        .take(20)
        .map(|word| ambiguous(file, word))
        .collect()
}

fn is_data(word: &Unquoted<'_>) -> bool {
    word.keys.starts_with(&["components", "values"])
        || word.keys.iter().skip(2).any(|key| DATA_KEYS.contains(key))
}

fn is_text_here(word: &Unquoted<'_>) -> bool {
    serde_yaml::from_str(word.text).is_ok_and(|value: serde_yaml::Value| value.is_string())
}

fn ambiguous(file: &str, word: &Unquoted<'_>) -> Finding {
    let Unquoted {
        text,
        meaning,
        line,
        ..
    } = word;
    let cause = format!("{text} is text in {FILE}, though in a manifest it would mean {meaning}.");
    Finding::may_heal(FindingId::AmbiguousValue, cause)
        .at(Origin {
            file: file.into(),
            line: *line,
        })
        .fix(format!(
            "Write {meaning} if that is meant, or \"{text}\" for the text."
        ))
}
