//! The likely reason that a text is not a manifest. The text itself is never quoted, since it may hold secrets.

use super::document::Problem;
use crate::failure::Failure;

pub(super) fn at_line(file: &str, line: usize, message: &str) -> Failure {
    Failure::bad_input(format!("{file}:{line}: {message}."))
}

/// What people download by mistake.
pub(super) fn wrong_download(file: &str, text: &str) -> Option<Failure> {
    let start = text
        .trim_start()
        .chars()
        .take(60)
        .collect::<String>()
        .to_lowercase();
    let line = 1 + text
        .lines()
        .take_while(|line| line.trim().is_empty())
        .count();
    let (message, fix) = if start.starts_with('<') && !start.starts_with("<<") {
        (
            "this is a web page (HTML or XML), not a manifest",
            "Use the address of the raw file, and check that no login or proxy page is in the way.",
        )
    } else if ["404", "403", "401", "not found"]
        .iter()
        .any(|word| start.starts_with(word))
        && text.len() < 200
    {
        (
            "this is a web server's error message, not a manifest",
            "Check the address, and download it again.",
        )
    } else if start.starts_with("version https://git-lfs") {
        (
            "this is a Git LFS pointer, not the file itself",
            "Fetch the file:\n  git lfs pull",
        )
    } else {
        return None;
    };
    Some(at_line(file, line, message).fix(fix))
}

pub(super) fn explain(file: &str, text: &str, problem: &Problem) -> Failure {
    if problem.in_syntax
        && let Some(failure) = suspect_near(file, text, problem.line)
    {
        return failure;
    }
    at_line(file, problem.line, &problem.message)
}

/// A parser stops at or a little after the line at fault, in the same document.
fn suspect_near(file: &str, text: &str, stopped_at: usize) -> Option<Failure> {
    let near: Vec<(usize, &str)> = (1..)
        .zip(text.lines())
        .take(stopped_at)
        .skip(stopped_at.saturating_sub(3))
        .collect();
    near.into_iter()
        .rev()
        .take_while(|(_, line)| !line.starts_with("---"))
        .find_map(|(number, line)| {
            suspect(line).map(|(message, fix)| at_line(file, number, message).fix(fix))
        })
}

fn suspect(line: &str) -> Option<(&'static str, &'static str)> {
    let content = line.trim_start();
    let indentation = line.strip_suffix(content).unwrap_or_default();
    let unquoted = content.split(['"', '\'', '#']).next().unwrap_or_default();
    if unquoted.contains("{{") || unquoted.contains("{%") {
        let fix = "Name the chart's or the bundle's folder instead of this file. If the braces are meant as text, quote the value.";
        Some(("this is a template that has not been rendered", fix))
    } else if ["<<<<<<<", "=======", ">>>>>>>"]
        .iter()
        .any(|marker| line.starts_with(marker))
    {
        Some(("this is a merge conflict's marker", "Resolve the conflict."))
    } else if line.starts_with("```") {
        Some((
            "this is a Markdown code fence",
            "Keep only the YAML between the fences.",
        ))
    } else if indentation.contains('\t') && !content.is_empty() {
        Some((
            "a tab is used to indent",
            "YAML is indented with spaces only.",
        ))
    } else if indentation.contains('\u{a0}') {
        Some((
            "a no-break space is used to indent",
            "Text copied from a web page often has them. Use plain spaces.",
        ))
    } else if unquoted.contains(":\u{a0}") {
        Some((
            "a no-break space follows a key",
            "Text copied from a web page often has them. Use plain spaces.",
        ))
    } else if content.starts_with("//") || content.starts_with("/*") {
        Some((
            "JSON and YAML have no comments of this form",
            "Remove it. In YAML, a comment starts with #.",
        ))
    } else {
        None
    }
}

/// Mistakes that are valid YAML with another meaning. Only unindented lines count, since no block of text has those.
pub(super) fn silent_mistake(file: &str, text: &str) -> Option<Failure> {
    let (number, line) = (1..).zip(text.lines()).find(|(_, line)| is_misread(line))?;
    suspect(line).map(|(message, fix)| at_line(file, number, message).fix(fix))
}

fn is_misread(line: &str) -> bool {
    let after_key = line.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
    line.starts_with(['\u{a0}', '/']) || after_key.starts_with(":\u{a0}")
}
