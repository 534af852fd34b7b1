//! Keeps secrets out of everything that is shown.

use std::sync::{Mutex, PoisonError};

const MASK: &str = "[redacted]";

static KNOWN: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// From now on, `scrub` removes this exact value.
pub(crate) fn remember(secret: &str) {
    if secret.len() >= 6 {
        KNOWN.lock().unwrap_or_else(PoisonError::into_inner).push(secret.to_owned());
    }
}

pub(crate) fn scrub(text: &str) -> String {
    KNOWN
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .iter()
        .fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
}
