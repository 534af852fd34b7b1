//! Secrets that are known by their shape alone.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Each has one group, which is the secret.
const SHAPES: [&str; 11] = [
    r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^-]|-[^-])*(?:-----END [A-Z ]*-----)?)",
    // A JSON web token.
    r"(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
    r"(?-u:\b)[Bb]earer ([A-Za-z._~+/=-]*[0-9][A-Za-z0-9._~+/=-]{6,})",
    r#"(?i-u:authorization)["':= \[]+(?i-u:basic|bearer|token) ([A-Za-z0-9._~+/=-]+)"#,
    // The password of an address, a token in its user's place, and the password in Go's form for MySQL.
    r"://[^/:@ \n]*:([^/ \n]+)@",
    r"(?:https?|oci)://([A-Za-z0-9_.%~-]{16,})@",
    r"[A-Za-z0-9_]:([^/: \n]+)@tcp\(",
    // The tokens of well-known services.
    r"(?-u:\b)((?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_|hvs\.|sha256~)[A-Za-z0-9_-]{16,})",
    r"IDENTIFIED BY '([^'\n]+)'",
    // The API server, about a Secret's value that is not text.
    r"\.stringData[^ \n]*: expected [a-z]+, got ([^\n]+)",
    r#"(?:^|[ "'=])(?<bootstrap>[a-z0-9]{6}\.[a-z]{0,15}[0-9][a-z0-9]{0,15})(?:$|[ "',\n])"#,
];

/// As in `abcdef.0123456789abcdef`.
const BOOTSTRAP_TOKEN_LENGTH: usize = 23;

pub(super) static PATTERN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&SHAPES.join("|")).ok());

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    // Every shape has one of these, and a short run is spared building the pattern.
    if !text.contains([':', '.', '-', '_', '~', 'A', 'B', 'b']) {
        return Vec::new();
    }
    let mut places = Vec::new();
    for found in PATTERN.iter().flat_map(|shapes| shapes.captures_iter(text)) {
        let dotted = found.name("bootstrap");
        if dotted.is_none_or(|token| token.len() == BOOTSTRAP_TOKEN_LENGTH) {
            places.extend(found.iter().skip(1).flatten().map(|secret| secret.range()));
        }
    }
    places
}
