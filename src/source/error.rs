//! The usual ways to say that an input is wrong.

use std::fmt::Display;
use std::path::Path;

use crate::failure::Failure;
use crate::text;

/// One sentence about what is wrong with a file, or a place in it.
pub(crate) fn invalid(place: &str, reason: impl Display) -> Failure {
    Failure::bad_input(format!("{place}: {reason}."))
}

/// Says that `word` is none of `known`, and which one may have been meant.
pub(crate) fn unknown<'a>(
    message: String,
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Failure {
    let known: Vec<&str> = known.into_iter().collect();
    let failure = Failure::bad_input(message);
    match text::closest(word, known.iter().copied()) {
        Some(likely) => failure.fix(format!("Did you mean {likely}?")),
        None if known.is_empty() => failure,
        None => failure.fix(format!("There are {}.", text::list(known, 20))),
    }
}

/// `Cannot read a.yaml: permission denied.`
pub(crate) fn cannot(action: &str, path: &Path, error: &std::io::Error) -> Failure {
    let reason = error.to_string().to_lowercase();
    let reason = reason.split(" (os error").next().unwrap_or_default();
    Failure::bad_input(format!("Cannot {action} {}: {reason}.", path.display()))
}
