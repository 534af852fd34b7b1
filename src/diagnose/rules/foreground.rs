//! A container that finishes well, but is meant to keep running.

use super::container::Container;
use super::inputs::{Inputs, Setting, base_name};
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Log, mention};
use crate::finding::FindingId;

/// Settings that send a server to the background.
#[rustfmt::skip]
const DETACHING: &[&str] =
    &["daemonize yes", "daemon on", "--daemon", "--daemonize", "--detach", "--fork", "--background", "-detached"];
/// Servers that go to the background unless they are given this.
const STAYING: [(&str, &str); 5] = [
    ("nginx", "-g \"daemon off;\""),
    ("httpd", "-f, or -DFOREGROUND for Apache"),
    ("apachectl", "-DFOREGROUND"),
    ("sshd", "-D"),
    ("crond", "-f"),
];

pub(super) fn exits<'i>(
    context: &'i RuleContext<'i>,
    container: &Container<'i>,
    log: Option<&Log>,
) -> Cause {
    let sentence = format!(
        "{} finishes with exit code 0, but is meant to keep running.",
        container.title()
    );
    let inputs = Inputs::of(context, container);
    let mut cause = Cause::new(FindingId::ContainerExits, sentence);

    cause = match detaching_setting(&inputs).or_else(|| detaching_command(&inputs)) {
        Some(fix) => cause.fix(fix).confirmed(),
        None => cause.fix("Give it a command that stays in the foreground. Work that is done once belongs in a Job or an init container."),
    };
    match log.and_then(|log| log.decisive().first().copied().or(log.lines.last())) {
        Some(last) => cause.quoting("log", &last.text),
        None => cause,
    }
}

fn detaching_setting(inputs: &Inputs<'_>) -> Option<String> {
    let (setting, place) = DETACHING
        .iter()
        .find_map(|setting| Some((*setting, inputs.where_is(setting)?)))
        .or_else(|| Some(("daemon", line_of_its_own(inputs, "daemon")?)))?;
    Some(format!(
        "Remove `{setting}` from {place}, so that it stays in the foreground."
    ))
}

fn line_of_its_own(inputs: &Inputs<'_>, word: &str) -> Option<String> {
    inputs.files.iter().find_map(|file| {
        let index = file.text.lines().position(|line| line.trim() == word)?;
        Some(inputs.describe(Setting::Line(file, index + 1)))
    })
}

fn detaching_command(inputs: &Inputs<'_>) -> Option<String> {
    let words = inputs.container.command_line();
    let place = inputs.describe(Setting::CommandLine);
    let last = words.last()?.trim_end();
    if last.ends_with('&') {
        return Some(format!(
            "Remove the & at the end of {place}, so that it stays in the foreground."
        ));
    }
    if let [shell, "-c", script, _, ..] = words[..]
        && shell.ends_with("sh")
        && !script.contains([' ', '$'])
    {
        return Some(format!(
            "sh -c runs only the next item. Join the rest of {place} to it, in one string."
        ));
    }

    let last_command = last.lines().next_back()?.rsplit(['&', ';']).next()?.trim();
    let (program, flag) = STAYING.into_iter().find(|(program, _)| {
        words
            .first()
            .is_some_and(|first| base_name(first) == *program)
            || last_command.trim_start_matches("exec ") == *program
    })?;
    let has_flags =
        mention::has_word(&words.join(" "), "-f") || !inputs.places_of("daemon off").is_empty();
    (!has_flags).then(|| format!("{program} goes to the background by default. Keep it in the foreground: add {flag} to {place}."))
}
