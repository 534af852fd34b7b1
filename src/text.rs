//! Small helpers for wording messages.

use std::time::Duration;

/// One word, safe to paste into a shell.
pub(crate) fn shell(word: &str) -> String {
    let plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:=,+@%".contains(letter);
    if !word.is_empty() && word.chars().all(plain) {
        return word.to_owned();
    }
    format!(
        "'{}'",
        printable(word).replace('\n', " ").replace('\'', r"'\''")
    )
}

pub(crate) fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(shell).collect::<Vec<_>>().join(" ")
}

/// Control characters other than newline and tab, and those that reorder a line.
pub(crate) fn drives_terminal(letter: char) -> bool {
    (letter.is_control() && !matches!(letter, '\n' | '\t'))
        || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with everything that could drive a terminal spelled out.
pub(crate) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if drives_terminal(letter) {
            safe.extend(letter.escape_default());
        } else {
            safe.push(letter);
        }
    }
    safe
}

/// At most `limit` characters, ending in `...` if cut.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars()
        .take(limit.saturating_sub(3))
        .chain("...".chars())
        .collect()
}

/// `start` and then `words`, broken between words into lines that fit 80 columns. Later lines are indented.
pub(crate) fn wrap(start: &str, words: &str) -> String {
    const WIDTH: usize = 78;
    let mut lines = String::new();
    let mut line = start.to_owned();
    for word in words.split(' ') {
        if line.len() + 1 + word.len() > WIDTH {
            lines.push_str(&line);
            lines.push('\n');
            line = "     ".to_owned();
        }
        line.push(' ');
        line.push_str(word);
    }
    format!("{lines}{line}\n")
}

/// `1 pod`, `3 pods`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b and c`; past `limit` names, `a, b and 5 more`.
pub(crate) fn list<T: ToString>(names: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
    if names.len() > limit.saturating_add(1) {
        let more = names.len() - limit;
        names.truncate(limit);
        names.push(format!("{more} more"));
    }
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {last}", names.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// `0.2s`, `45s`, `5m`, `2m10s`.
pub(crate) fn duration(span: Duration) -> String {
    match span.as_secs_f64().round() as u64 {
        0..10 => format!("{:.1}s", span.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds if seconds % 60 == 0 => format!("{}m", seconds / 60),
        seconds => format!("{}m{}s", seconds / 60, seconds % 60),
    }
}

/// `999 B`, `1.5 kB`, `2.0 GB`.
pub(crate) fn bytes(count: u64) -> String {
    let units = [("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)];
    match units.iter().find(|(_, size)| count as f64 >= *size) {
        Some((unit, size)) => format!("{:.1} {unit}", count as f64 / size),
        None => format!("{count} B"),
    }
}

/// Reads `300`, `90s`, `5m` or `1h30m`.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
    let parsed = text.parse().map(Duration::from_secs).ok().or_else(|| {
        text.parse::<jiff::SignedDuration>()
            .ok()
            .and_then(|span| Duration::try_from(span).ok())
    });
    parsed
        .filter(|span| *span <= LONGEST)
        .ok_or_else(|| "write it as 300, 90s, 5m or 1h, up to ten years".to_owned())
}

/// The candidate that `word` is most likely a slip for.
pub(crate) fn closest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word = clip(word, 200).to_lowercase();
    let likeness = |candidate: &str| {
        strsim::normalized_damerau_levenshtein(&word, &clip(candidate, 200).to_lowercase())
    };
    let scored = candidates
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate));
    scored
        .filter(|(score, _)| *score >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Whether this is a lower-case DNS label, as the names of namespaces and installs must be.
pub(crate) fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
        && !name.starts_with('-')
        && !name.ends_with('-')
}

/// The prefix of an image's name, without a closing slash.
pub(crate) fn parse_registry(text: &str) -> Result<String, &'static str> {
    let text = text.trim_end_matches('/');
    let is_part = |part: &str| {
        !part.is_empty()
            && part
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || ".-_:[]".contains(letter))
    };
    text.split('/')
        .all(is_part)
        .then(|| text.to_owned())
        .ok_or("write it as HOST[:PORT][/PATH], with no https://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_word_is_one_word_to_a_shell() {
        for word in ["plain", "two words", "$(id)", "it's", "", "a;b`c`"] {
            let script = format!("printf %s {}", shell(word));
            let echoed = std::process::Command::new("sh")
                .args(["-c", &script])
                .output()
                .unwrap();
            assert_eq!(String::from_utf8(echoed.stdout).unwrap(), word);
        }
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(
            printable("a\x1b[2J\rb\u{202e}\n"),
            "a\\u{1b}[2J\\rb\\u{202e}\n"
        );
    }

    #[test]
    fn durations_read_as_documented() {
        for (text, seconds) in [("300", 300), ("90s", 90), ("5m", 300), ("1h30m", 5400)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)));
        }
        for bad in ["-5s", "soon", "", "18446744073709551615"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }
}
