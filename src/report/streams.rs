//! Writing to stdout and stderr, so that text stays text and a closed pipe is no crash.

use std::io::{self, IsTerminal, Write};

use crate::{redact, text};

pub(super) fn stderr_can_redraw() -> bool {
    io::stderr().is_terminal()
        && std::env::var("TERM").is_ok_and(|term| !term.is_empty() && term != "dumb")
}

/// By the convention, an empty `NO_COLOR` counts as unset. `console` takes it as set.
pub(super) fn choose_colours() {
    let is = |name, value| std::env::var_os(name).is_some_and(|set| set == value);
    if is("NO_COLOR", "") && !is("CLICOLOR", "0") && stderr_can_redraw() {
        console::set_colors_enabled_stderr(true);
    }
}

/// Text that neither a terminal nor a CI runner will act on.
pub(super) fn inert(words: &str) -> String {
    let words = text::printable(words);
    if !words.contains("::") && !words.contains("##") {
        return words;
    }
    // Runners obey `::name::` at the start of a line, after any white space, and `##[name]` anywhere.
    let is_command = |line: &str| {
        line.trim_start()
            .strip_prefix("::")
            .is_some_and(|rest| rest.starts_with(char::is_alphabetic) && rest.contains("::"))
    };
    let lines = words.split_inclusive('\n').map(|line| {
        if is_command(line) {
            line.replacen("::", ": :", 1)
        } else {
            line.to_owned()
        }
    });
    lines
        .collect::<String>()
        .replace("##[", "## [")
        .replace("##vso[", "## vso[")
}

/// Inert, and without secrets.
pub(super) fn safe(words: &str) -> String {
    inert(&redact::scrub(words))
}

pub(super) fn to_stderr(lines: &str) {
    // With stderr gone there is nobody to tell, and the install should still finish.
    let _ = io::stderr().write_all(format!("{lines}\n").as_bytes());
}

/// A reader that has stopped reading, as `head` does, is not an error.
pub(super) fn to_stdout(words: &str) -> io::Result<()> {
    let ending = if words.is_empty() || words.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    let mut stdout = io::stdout().lock();
    match write!(stdout, "{words}{ending}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workflow_commands_are_disarmed_and_addresses_are_not() {
        assert_eq!(
            inert("ok\n  ::error::boom\nx ##[group]y"),
            "ok\n  : :error::boom\nx ## [group]y"
        );
        assert_eq!(inert("::1 localhost"), "::1 localhost");
    }
}
