//! Keeps secrets out of everything that is shown: by their shape, by the name beside them, and by their exact value.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::manifest::Json;

const MASK: &str = "[redacted]";
const CHANGED: &str = "[redacted, changed]";
const LAST_APPLIED: [&str; 2] = ["kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original"];

/// Longest first, so that a secret which holds another goes whole.
static KNOWN: Mutex<BTreeSet<(Reverse<usize>, String)>> = Mutex::new(BTreeSet::new());

/// Secrets that are known by their shape. What a group matches is kept.
static SHAPES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let shapes = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^-]|-[^-])*(?:-----END [A-Z ]*-----)?",
        r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
        r"((?-u:\b)(?:Bearer|bearer) )[A-Za-z._~+/=-]*[0-9][A-Za-z0-9._~+/=-]{6,}",
        r#"((?i-u:authorization)["':= \[]+(?i-u:basic|bearer|token) )[A-Za-z0-9._~+/=-]+"#,
        r"(://[^/:@ \n]*:)[^/ \n]+(@)",
        r"([A-Za-z0-9_]:)[^/: \n]+(@tcp\()",
        r"(?-u:\b)(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_|hvs\.|sha256~)[A-Za-z0-9_-]{16,})",
        r#"(^|[ "'=])[a-z0-9]{6}\.[a-z]{0,15}[0-9][a-z0-9]{0,15}($|[ "',\n])"#,
    ];
    Regex::new(&shapes.join("|")).ok()
});

/// `name=value`, `name: value`, `"name":"value"` and `--name value`, where the name may be a secret's.
static SETTINGS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = "[A-Za-z0-9_.-]*(?i-u:pass|pwd|secret|token|key|credential|auth|dsn)[A-Za-z0-9_.-]*";
    let value = r#"\\"[^"]*\\"|"[^"\n]*"|'[^'\n]*'|[^ \t\r\n,;&"'\\]+"#;
    Regex::new(&format!(r#"({name})(\\?["']?[ \t]?[=:][ \t]?| )({value})"#)).ok()
});

fn known() -> MutexGuard<'static, BTreeSet<(Reverse<usize>, String)>> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on this exact value is removed. One that could be a name too, such as `postgres`, goes only from
/// quotations, or every message about `Deployment/postgres` would be lost with it.
pub(crate) fn remember(secret: &str) {
    let secret = secret.trim();
    let escaped = Value::from(secret).to_string();
    let encoded: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let forms = [secret, escaped.trim_matches('"'), &encoded, &STANDARD.encode(secret)];
    let lines = secret.lines().map(str::trim).filter(|line| line.len() >= 24 && !line.contains(' '));
    if (4..=16_384).contains(&secret.len()) {
        known().extend(forms.into_iter().chain(lines).map(|form| (Reverse(form.len()), form.to_owned())));
    }
}

/// Remembers a Secret's values, or the password-like variables of anything that has containers.
pub(crate) fn remember_from(object: &Value) {
    if !is_secret(object) {
        return remember_variables(object);
    }
    let decode = |value: &Value| String::from_utf8(STANDARD.decode(value.as_str()?).ok()?).ok();
    let stored = object.entries("data").map(|(key, value)| (key, decode(value)));
    let written = object.entries("stringData").map(|(key, value)| (key, value.as_str().map(str::to_owned)));
    for (key, value) in stored.chain(written) {
        let Some(value) = value.filter(|value| !is_plain_setting(key, value)) else { continue };
        remember(&value);
        // A whole file, such as a kubeconfig: the passwords inside it can turn up alone.
        secret_settings(&value, true).iter().filter_map(|place| value.get(place.clone())).for_each(remember);
    }
}

fn remember_variables(value: &Value) {
    match value {
        Value::Object(_) if is_secret_name(value.text("name")) => {
            Some(value.text("value")).filter(|value| !is_harmless(value)).into_iter().for_each(remember);
        }
        Value::Object(map) => map.values().for_each(remember_variables),
        Value::Array(items) => items.iter().for_each(remember_variables),
        _ => {}
    }
}

fn is_secret(object: &Value) -> bool {
    object.kind() == "Secret" && object.group().is_empty()
}

/// Secrets often carry the address and the user's name beside the password.
fn is_plain_setting(key: &str, value: &str) -> bool {
    const PLAIN: &str = "user username host hostname port database db dbname namespace name region type id";
    let last_word = words_of(key).pop().unwrap_or_default();
    is_harmless(value) || (could_be_a_name(value) && PLAIN.split(' ').any(|plain| plain == last_word))
}

fn could_be_a_name(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || matches!(byte, b'-' | b'.'))
}

/// A placeholder, a switch or a path.
fn is_harmless(value: &str) -> bool {
    let is_path = value.starts_with('/') && value.matches('/').count() > 1 && !value.contains(char::is_uppercase);
    let is_reference = value.starts_with("$(") || value.starts_with("${") || value.starts_with("[redacted");
    let is_variable = value.strip_prefix('$').is_some_and(|name| name.chars().all(|c| c.is_uppercase() || c == '_'));
    let is_placeholder = value.starts_with('<') && value.ends_with('>');
    let is_word =
        matches!(value, "" | "true" | "false" | "null" | "..." | "FILE" | "VALUE" | "TOKEN" | "PASSWORD" | "{" | "{}");
    is_path || is_reference || is_variable || is_placeholder || is_word
}

/// The lower-case words of `DB_PASSWORD`, `db-password` or `dbPassword`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = letter.is_lowercase();
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether a variable, flag or key of this name holds a secret, and does not just point at one.
fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["password", "passwd", "passphrase", "token", "apikey", "credential", "credentials", "dsn", "secret"];
    let mut words = words_of(name);
    while words.last().is_some_and(|word| matches!(&**word, "data" | "value" | "hash" | "base" | "b" | "string")) {
        words.pop();
    }
    let (last, before) = (words.pop().unwrap_or_default(), words.pop().unwrap_or_default());
    match &*last {
        "secret" => !matches!(&*before, "pull" | "tls" | "existing" | "cert" | "kubeconfig"),
        "key" => {
            !matches!(&*before, "" | "topology" | "label" | "annotation" | "public" | "taint" | "reconcile" | "queue")
        }
        "pass" | "auth" => true,
        "pwd" => !before.is_empty(),
        _ => ENDINGS.iter().any(|ending| last.ends_with(ending)),
    }
}

/// Where the values of password-like settings stand. In prose a colon follows `token` and `secret` all the time, so
/// without `any_form` only `name=value` counts.
fn secret_settings(text: &str, any_form: bool) -> Vec<std::ops::Range<usize>> {
    let mut places = Vec::new();
    let mut from = 0;
    while let Some(found) = SETTINGS.as_ref().and_then(|settings| settings.captures_at(text, from)) {
        let (Some(name), Some(joint), Some(value)) = (found.get(1), found.get(2), found.get(3)) else { break };
        let bare = value.as_str().trim_matches(['"', '\'', '\\']);
        let is_alone = matches!(&*name.as_str().to_lowercase(), "secret" | "token" | "credentials" | "auth" | "pass");
        let is_wordy = bare.contains('/') || (could_be_a_name(bare) && !bare.contains(|c: char| c.is_ascii_digit()));
        let is_prose = is_wordy && (is_alone || is_complaint(bare));
        let is_setting = match joint.as_str() {
            " " => any_form && name.as_str().starts_with("--") && !bare.starts_with('-') && !is_complaint(bare),
            "=" => !(is_prose && name.as_str() == "secret"),
            _ => any_form && !is_prose,
        };
        from = name.end();
        if is_setting && is_secret_name(name.as_str()) && !is_harmless(bare) {
            let start = value.start() + value.as_str().find(bare).unwrap_or(0);
            places.push(start..start + bare.len());
            from = value.end();
        }
    }
    places
}

/// How a sentence goes on in `DB_PASSWORD: must be set`.
fn is_complaint(word: &str) -> bool {
    const WORDS: &str = "is not no must missing required unbound parameter invalid empty expired unset cannot failed \
        error the open read unknown undefined variable environment secret secrets authentication incorrect wrong";
    WORDS.split_whitespace().any(|known| known == word)
}

/// For every line that is printed.
pub(crate) fn scrub(text: &str) -> String {
    scrubbed(text, false)
}

/// For words that a program in the cluster wrote, such as a log. Stricter than `scrub`.
pub(crate) fn scrub_quotation(text: &str) -> String {
    scrubbed(text, true)
}

fn scrubbed(text: &str, strictly: bool) -> String {
    let mut text = text.to_owned();
    for (_, secret) in known().iter() {
        let is_distinctive = secret.len() >= 16 || (secret.len() >= 8 && !could_be_a_name(secret));
        if !text.contains(secret) {
            continue;
        } else if is_distinctive {
            text = text.replace(secret, MASK);
        } else if strictly {
            text = without_word(&text, secret);
        }
    }
    if !text.contains([':', '=', '.', '-', '_', '~', 'A', 'B', 'b']) {
        return text;
    }
    if let Some(shapes) = SHAPES.as_ref() {
        text = shapes.replace_all(&text, masked_shape).into_owned();
    }
    if strictly || text.contains('=') {
        for place in secret_settings(&text, strictly).into_iter().rev() {
            text.replace_range(place, MASK);
        }
    }
    text
}

fn masked_shape(found: &Captures<'_>) -> String {
    let whole = found.get(0).map_or("", |whole| whole.as_str());
    let mut kept = found.iter().skip(1).flatten().map(|part| part.as_str());
    let (before, after) = (kept.next().unwrap_or_default(), kept.next());
    // Only one length of `abcdef.0123456789abcdef` is a bootstrap token.
    let is_dotted = after.is_some_and(|after| !after.starts_with('@'));
    let after = after.unwrap_or_default();
    if is_dotted && whole.len() != before.len() + 23 + after.len() {
        return whole.to_owned();
    }
    format!("{before}{MASK}{after}")
}

/// Leaves `example.org` alone when the secret is `example`.
fn without_word(text: &str, word: &str) -> String {
    fn runs_on(mut letters: impl Iterator<Item = char>) -> bool {
        match letters.next() {
            Some('.' | '-' | '_') => letters.next().is_some_and(char::is_alphanumeric),
            next => next.is_some_and(char::is_alphanumeric),
        }
    }
    let mut result = text.to_owned();
    for (start, _) in text.rmatch_indices(word) {
        let (before, after) =
            (text.get(..start).unwrap_or_default(), text.get(start + word.len()..).unwrap_or_default());
        if !runs_on(before.chars().rev()) && !runs_on(after.chars()) {
            result.replace_range(start..start + word.len(), MASK);
        }
    }
    result
}

/// Removes a Secret's values, password-like variables, flags and fields, and copies of the object in its annotations.
pub(crate) fn mask(object: &mut Value) {
    if is_secret(object) {
        for field in ["data", "stringData"] {
            let Some(values) = object.get_mut(field) else { continue };
            match values {
                Value::Object(map) => map.values_mut().for_each(|value| *value = MASK.into()),
                other => *other = MASK.into(),
            }
        }
    }
    for name in LAST_APPLIED {
        let annotations = object.get_mut("metadata").and_then(|metadata| metadata.get_mut("annotations"));
        if let Some(copy) = annotations.and_then(|annotations| annotations.get_mut(name)) {
            *copy = MASK.into();
        }
    }
    // A schema's fields only describe secrets.
    if object.kind() != "CustomResourceDefinition" {
        mask_field("", object);
    }
}

fn mask_field(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if is_secret_name(name) && !is_harmless(text) => *text = MASK.into(),
        Value::String(text) if matches!(name, "name" | "namespace" | "kind" | "image" | "apiVersion") => {
            *text = scrub(text)
        }
        Value::String(text) => *text = scrub_quotation(text),
        Value::Array(items) => {
            let mut flag = String::new();
            for item in items {
                let next = item.as_str().filter(|word| word.starts_with('-') && !word.contains('=')).map(str::to_owned);
                mask_field(if next.is_some() { "" } else { &flag }, item);
                flag = next.unwrap_or_default();
            }
        }
        Value::Object(map) => {
            let variable = map.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
            for (key, field) in map {
                mask_field(if key == "value" { &variable } else { key }, field);
            }
        }
        _ => {}
    }
}

/// Masks two versions of an object so that a diff of them still shows which secrets change.
pub(crate) fn mask_both(before: &mut Value, after: &mut Value) {
    let (old, new) = (before.clone(), after.clone());
    mask(before);
    mask(after);
    mark_changes(&old, &new, before, after);
}

fn mark_changes(old: &Value, new: &Value, masked_old: &Value, masked_new: &mut Value) {
    match masked_new {
        Value::String(text) if old != new && masked_old == text.as_str() => *text = text.replace(MASK, CHANGED),
        Value::Object(map) => {
            map.iter_mut().for_each(|(key, field)| mark_changes(&old[key], &new[key], &masked_old[key], field));
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let name = item.text("name");
                let namesake = old.items("").iter().position(|other| !name.is_empty() && other.text("name") == name);
                let place = namesake.unwrap_or(index);
                mark_changes(&old[place], &new[index], &masked_old[place], item);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn secrets_go_by_shape_and_by_name() {
        let lines = [
            ("dial postgres://app:p@ss@db:5432/shop failed", "dial postgres://app:[redacted]@db:5432/shop failed"),
            ("root:sesame@tcp(db:3306)/shop", "root:[redacted]@tcp(db:3306)/shop"),
            ("Authorization: Basic YWJj", "Authorization: Basic [redacted]"),
            ("got eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln", "got [redacted]"),
            ("join with abcdef.0123456789abcdef now", "join with [redacted] now"),
            ("DB_PASSWORD=sesame next=1", "DB_PASSWORD=[redacted] next=1"),
            (r#"{"apiKey":"open sesame","user":"ann"}"#, r#"{"apiKey":"[redacted]","user":"ann"}"#),
            (r#"err="bad \"password\":\"sesame\"""#, r#"err="bad \"password\":\"[redacted]\"""#),
            ("run --hub-token sesame --wait", "run --hub-token [redacted] --wait"),
            ("bad key password: sesame", "bad key password: [redacted]"),
            ("a\n-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\nb", "a\n[redacted]\nb"),
        ];
        for (line, expected) in lines {
            assert_eq!(scrub_quotation(line), expected);
        }
    }

    #[test]
    fn talk_of_secrets_stays() {
        let lines = [
            r#"secret "web-tls" not found"#,
            "failed to get token: connection refused",
            "DB_PASSWORD: must be set",
            "secretName=web-tls token_file=/var/run/token topologyKey=zone",
            "flag --password is required",
            "pulling worker.v2 from https://quay.io:443/v2/a@sha256:0f",
        ];
        for line in lines {
            assert_eq!(scrub_quotation(line), line);
        }
    }

    #[test]
    fn a_known_value_goes_without_taking_names_with_it() {
        let data = json!({"password": "marmalade", "username": "quince", "token": "Zq7\"rare-value", "conf": "db.pass: Plum99"});
        remember_from(&json!({"apiVersion": "v1", "kind": "Secret", "stringData": data}));
        assert_eq!(
            scrub_quotation(r#"quince sent marmalade, Plum99 and Zq7\"rare-value to marmalade.org"#),
            "quince sent [redacted], [redacted] and [redacted] to marmalade.org"
        );
        assert_eq!(scrub("Deployment/marmalade has Zq7\"rare-value"), "Deployment/marmalade has [redacted]");
    }

    #[test]
    fn an_object_keeps_its_shape_and_a_diff_shows_what_changed() {
        let pod = |password: &str| {
            let env = json!([{"name": "PGPASSWORD", "value": password}, {"name": "MODE", "value": "fast"}]);
            let metadata = json!({"annotations": {LAST_APPLIED[0]: "a copy"}});
            json!({"metadata": metadata, "spec": {"env": env, "args": ["--token", "same", "--port", "80"]}})
        };
        let (mut before, mut after) = (pod("one"), pod("two"));
        mask_both(&mut before, &mut after);
        assert_eq!(
            before.at("spec.env"),
            &json!([{"name": "PGPASSWORD", "value": MASK}, {"name": "MODE", "value": "fast"}])
        );
        assert_eq!(after.items("spec.env")[0].text("value"), CHANGED);
        assert_eq!(after.at("spec.args"), &json!(["--token", MASK, "--port", "80"]));
        assert_eq!(after.annotation(LAST_APPLIED[0]), Some(MASK));

        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "YQ=="}, "stringData": 7});
        mask(&mut secret);
        assert_eq!((secret.text("data.a"), secret.text("stringData")), (MASK, MASK));
    }
}
