//! Telling a secret from a plain setting, by its name and the look of its value.

use std::sync::LazyLock;

use regex::Regex;

/// `name=value`, `name: value`, `"name":"value"` and `--name value`, where the name may be a secret's.
static SETTINGS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = "[A-Za-z0-9_.-]*(?i-u:pass|pwd|secret|token|key|credential|auth|dsn)[A-Za-z0-9_.-]*";
    let value = r#"\\"[^"]*\\"|"[^"\n]*"|'[^'\n]*'|[^ \t\r\n,;&"'\\]+"#;
    Regex::new(&format!(r#"({name})(\\?["']?[ \t]?[=:][ \t]?| )({value})"#)).ok()
});

/// Secrets often carry the address and the user's name beside the password.
pub(super) fn is_plain_setting(key: &str, value: &str) -> bool {
    const PLAIN: &str =
        "user username host hostname port database db dbname namespace name region type id";
    let last_word = words_of(key).pop().unwrap_or_default();
    is_harmless(value)
        || (could_be_a_name(value) && PLAIN.split(' ').any(|plain| plain == last_word))
}

pub(super) fn could_be_a_name(value: &str) -> bool {
    value.bytes().all(|byte| {
        byte.is_ascii_lowercase() || byte.is_ascii_digit() || matches!(byte, b'-' | b'.')
    })
}

/// A placeholder, a switch or a path.
pub(super) fn is_harmless(value: &str) -> bool {
    let is_path = value.starts_with('/')
        && value.matches('/').count() > 1
        && !value.contains(char::is_uppercase);
    let is_reference =
        value.starts_with("$(") || value.starts_with("${") || value.starts_with("[redacted");
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name.chars().all(|c| c.is_uppercase() || c == '_'));
    let is_placeholder = value.starts_with('<') && value.ends_with('>');
    let is_word = matches!(
        value,
        "" | "true"
            | "false"
            | "null"
            | "..."
            | "FILE"
            | "VALUE"
            | "TOKEN"
            | "PASSWORD"
            | "{"
            | "{}"
    );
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
        spaced.push(if letter.is_alphabetic() {
            letter.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether a variable, flag or key of this name holds a secret, and does not just point at one.
pub(super) fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 9] = [
        "password",
        "passwd",
        "passphrase",
        "token",
        "apikey",
        "credential",
        "credentials",
        "dsn",
        "secret",
    ];
    let mut words = words_of(name);
    while words
        .last()
        .is_some_and(|word| matches!(&**word, "data" | "value" | "hash" | "base" | "b" | "string"))
    {
        words.pop();
    }
    let (last, before) = (
        words.pop().unwrap_or_default(),
        words.pop().unwrap_or_default(),
    );
    match &*last {
        "secret" => !matches!(
            &*before,
            "pull" | "tls" | "existing" | "cert" | "kubeconfig"
        ),
        "key" => !matches!(
            &*before,
            "" | "topology" | "label" | "annotation" | "public" | "taint" | "reconcile" | "queue"
        ),
        "pass" | "auth" => true,
        "pwd" => !before.is_empty(),
        _ => ENDINGS.iter().any(|ending| last.ends_with(ending)),
    }
}

/// Where the values of password-like settings stand. In prose a colon follows `token` and `secret` all the time, so
/// without `any_form` only `name=value` counts.
pub(super) fn secret_settings(text: &str, any_form: bool) -> Vec<std::ops::Range<usize>> {
    let mut places = Vec::new();
    let mut from = 0;
    while let Some(found) = SETTINGS
        .as_ref()
        .and_then(|settings| settings.captures_at(text, from))
    {
        let (Some(name), Some(joint), Some(value)) = (found.get(1), found.get(2), found.get(3))
        else {
            break;
        };
        let bare = value.as_str().trim_matches(['"', '\'', '\\']);
        let is_alone = matches!(
            &*name.as_str().to_lowercase(),
            "secret" | "token" | "credentials" | "auth" | "pass"
        );
        let is_wordy = bare.contains('/')
            || (could_be_a_name(bare) && !bare.contains(|c: char| c.is_ascii_digit()));
        let is_prose = is_wordy && (is_alone || is_complaint(bare));
        let is_setting = match joint.as_str() {
            " " => {
                any_form
                    && name.as_str().starts_with("--")
                    && !bare.starts_with('-')
                    && !is_complaint(bare)
            }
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
