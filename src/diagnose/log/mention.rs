//! The things that any program's error may mention: paths, lines, ports and values.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::words::contains_any;

/// Logs are matched as ASCII and in any letter case, which keeps patterns quick to compile.
pub(super) fn compile(pattern: &str) -> Option<Regex> {
    let mut builder = RegexBuilder::new(pattern);
    builder.unicode(false).case_insensitive(true).build().ok()
}

type Pattern = LazyLock<Option<Regex>>;

/// The first group that took part in each match.
fn found<'t>(pattern: &Pattern, text: &'t str) -> Vec<&'t str> {
    let matches = pattern
        .iter()
        .flat_map(|regex| regex.captures_iter(text.as_bytes()));
    matches
        .filter_map(|groups| text.get(groups.iter().skip(1).flatten().next()?.range()))
        .take(50)
        .collect()
}

/// Absolute paths, in order. A script's name in front of its own message comes last.
pub fn paths(text: &str) -> Vec<&str> {
    static PATH: Pattern =
        LazyLock::new(|| compile(r#"(?:^|[\s"'=(\[`]|file:)(/[\w.@+-][^\s"',:;()\[\]`\\]*)"#));
    let mut paths = found(&PATH, text);
    for path in &mut paths {
        *path = path.trim_end_matches(['.', '/']);
    }
    if text.starts_with('/') && !paths.is_empty() {
        paths.rotate_left(1);
    }
    paths
}

/// What stands in quotation marks.
pub fn quoted(text: &str) -> Vec<&str> {
    static QUOTED: Pattern =
        LazyLock::new(|| compile(r#""([^"\n]{1,300})"|\B'([^'\n]{1,300})'|`([^`'\n]{1,300})[`']"#));
    found(&QUOTED, text)
}

/// The number in `at line 3`.
pub fn line_number(text: &str) -> Option<usize> {
    static LINE: Pattern = LazyLock::new(|| compile(r"\bline:? ?(\d{1,6})\b"));
    found(&LINE, text).first()?.parse().ok()
}

/// What follows each place where `name` stands as a word of its own.
pub fn after_each<'t>(text: &'t str, name: &str) -> Vec<&'t str> {
    let mut rests = Vec::new();
    for (start, _) in text.match_indices(name).take(50) {
        let before = text.get(..start).unwrap_or_default();
        let rest = text.get(start + name.len()..).unwrap_or_default();
        let has_ending = rest
            .strip_prefix('.')
            .is_some_and(|end| end.starts_with(is_in_name));
        let runs_on = before.ends_with(is_in_name) || rest.starts_with(is_in_name) || has_ending;
        if !name.is_empty() && !runs_on {
            rests.push(rest);
        }
    }
    rests
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

pub fn has_word(text: &str, word: &str) -> bool {
    !after_each(text, word).is_empty()
}

/// The line numbers given with a file, as in `app.conf:4` or `"main.py", line 2`.
pub fn lines_of(text: &str, file: &str) -> Vec<usize> {
    static NUMBER: Pattern =
        LazyLock::new(|| compile(r#"^["']?(?::|\(|[,:]? \(?(?:at |on )?line:? )(\d{1,6})\b"#));
    let rests = after_each(text, file).into_iter();
    rests
        .filter_map(|rest| found(&NUMBER, rest).first()?.parse().ok())
        .collect()
}

/// The port given with a host, as in `db:5432`, `"db" (10.0.0.1), port 5432` or `-h db -p 5432`.
pub fn port_of(text: &str, host: &str) -> Option<i64> {
    static PORT: Pattern = LazyLock::new(|| {
        compile(concat!(
            r#"^["']?(?:/[\d.]+|/<unresolved>| \([\d.:a-f]+\))?"#,
            r"(?::|,? ?(?:on )?port[ =:]+|, | -p ?| --port[ =]| )(\d{2,5})(?:$|[^\w.]|\.(?:\s|$))"
        ))
    });
    let mut rests = after_each(text, host).into_iter();
    rests.find_map(|rest| found(&PORT, rest).first()?.parse().ok())
}

/// The host (empty for any) and port in a line such as `listening on 127.0.0.1:8080`.
pub fn listening_on(text: &str) -> Option<(&str, i64)> {
    static PORT: Pattern = LazyLock::new(|| {
        compile(r"(?:^|[^\d:]|\.\d{1,3}|::):(\d{2,5})\b|port(?:\(s\))?[ =:]+(\d{2,5})\b")
    });
    static HOST: Pattern = LazyLock::new(|| compile(r"(localhost|\d+(?:\.\d+){3}|\[::1\]|::1\b)"));
    #[rustfmt::skip]
    const PHRASES: &[&str] =
        &["listen", "serving", "running on", "running at", "started on", "starting server", "bound to"];

    if !contains_any(&text.to_lowercase(), PHRASES) {
        return None;
    }
    let port = found(&PORT, text).first()?.parse().ok()?;
    Some((found(&HOST, text).first().unwrap_or(&""), port))
}

pub fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "::1" | "[::1]") || host.starts_with("127.")
}
