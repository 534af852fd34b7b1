//! Telling a secret from a plain setting, by its name and the look of its value.

/// What Secrets often carry beside the password.
const PLAIN_KEYS: &[&str] = &[
    "database",
    "db",
    "dbname",
    "host",
    "hostname",
    "id",
    "name",
    "namespace",
    "port",
    "region",
    "type",
    "user",
    "username",
];

const PLACEHOLDERS: &[&str] = &[
    "", "true", "false", "null", "...", "FILE", "VALUE", "TOKEN", "PASSWORD", "{", "{}",
];

/// Last words that say only how the secret is written, as in `tokenBase64`.
const ENCODINGS: &[&str] = &["data", "value", "hash", "base", "b", "string"];

const PASSWORD_ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "pass",
    "pwd",
    "pw",
    "masterauth",
];

const OTHER_SECRET_ENDINGS: &[&str] = &[
    "token",
    "secret",
    "credential",
    "credentials",
    "dsn",
    "psk",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "masterkey",
    "authkey",
    "licensekey",
];

/// Words that only end like a password's name.
const LOOKALIKES: &[&str] = &["bypass", "compass", "encompass", "overpass", "surpass"];

/// The first word of nginx's `proxy_pass` and its like, which take an address.
const FORWARDERS: &[&str] = &["proxy", "fastcgi", "uwsgi", "scgi", "grpc", "memcached"];

/// The word before `secret` in a name that refers to a Secret.
const SECRET_REFERENCES: &[&str] = &["pull", "tls", "existing", "cert", "kubeconfig"];

/// The word before `key` in a name that is not a secret's.
const PLAIN_KEY_KINDS: &[&str] = &[
    "",
    "topology",
    "label",
    "annotation",
    "public",
    "taint",
    "reconcile",
    "queue",
];

/// Whether this entry of a Secret is an address, a user's name or the like.
pub(super) fn is_plain_setting(key: &str, value: &str) -> bool {
    let last_word = words_of(key).pop().unwrap_or_default();
    is_harmless(value) || (could_be_a_name(value) && PLAIN_KEYS.contains(&last_word.as_str()))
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
    let is_bracketed = value.starts_with('<') && value.ends_with('>');

    is_path || is_reference || is_variable || is_bracketed || PLACEHOLDERS.contains(&value)
}

/// Whether a variable, flag or key of this name holds a secret, and does not just point at one.
pub(super) fn is_secret_name(name: &str) -> bool {
    let (before, last) = last_two_words(name);
    match last.as_str() {
        "secret" => !SECRET_REFERENCES.contains(&before.as_str()),
        "key" => !PLAIN_KEY_KINDS.contains(&before.as_str()),
        "auth" => true,
        _ => ends_in(&last, OTHER_SECRET_ENDINGS) || is_password(&before, &last),
    }
}

/// Narrower than `is_secret_name`: these words seldom stand in a sentence about something else.
pub(super) fn is_password_name(name: &str) -> bool {
    let (before, last) = last_two_words(name);
    is_password(&before, &last)
}

fn is_password(before: &str, last: &str) -> bool {
    match last {
        // Alone, it is the working folder.
        "pwd" => !before.is_empty(),
        "pass" => !FORWARDERS.contains(&before),
        _ => ends_in(last, PASSWORD_ENDINGS) && !LOOKALIKES.contains(&last),
    }
}

fn ends_in(word: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| word.ends_with(ending))
}

fn last_two_words(name: &str) -> (String, String) {
    let mut words = words_of(name)
        .into_iter()
        .rev()
        .skip_while(|word| ENCODINGS.contains(&word.as_str()));
    let last = words.next().unwrap_or_default();
    (words.next().unwrap_or_default(), last)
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
