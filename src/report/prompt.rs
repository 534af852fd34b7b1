//! Questions on a terminal.

use std::sync::{Mutex, MutexGuard, PoisonError};

use dialoguer::{Input, Password};

use super::streams::safe;
use crate::failure::{Exit, Failure, Result};

/// Held while the terminal is restored, so that the other thread that Ctrl-C wakes prints only afterwards.
fn asking() -> MutexGuard<'static, bool> {
    static ASKING: Mutex<bool> = Mutex::new(false);
    ASKING.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) enum Prompt<'a> {
    Text {
        question: &'a str,
        default: Option<&'a str>,
    },
    /// Hidden, and asked twice.
    Secret { question: &'a str },
    /// Hidden, and asked once, since it is one that exists.
    Password { question: &'a str },
}

pub(super) fn ask(prompt: Prompt<'_>) -> Result<String> {
    *asking() = true;
    let answer = match prompt {
        Prompt::Text {
            question,
            default: None,
        } => Input::new().with_prompt(safe(question)).interact_text(),
        Prompt::Text {
            question,
            default: Some(""),
        } => Input::new()
            .with_prompt(safe(question))
            .allow_empty(true)
            .interact_text(),
        Prompt::Text {
            question,
            default: Some(default),
        } => Input::new()
            .with_prompt(safe(question))
            .default(safe(default))
            .interact_text(),
        Prompt::Secret { question } => Password::new()
            .with_prompt(safe(question))
            .with_confirmation("Once more", "The two do not match.")
            .interact(),
        Prompt::Password { question } => Password::new()
            .with_prompt(safe(question))
            .allow_empty_password(true)
            .interact(),
    };
    if answer.is_err() {
        restore_terminal();
    }
    *asking() = false;
    answer.map_err(|_| {
        Failure::new(
            Exit::Interrupted,
            "Stopped at a question. Nothing was changed.",
        )
    })
}

/// Undoes what an unanswered question did to the terminal, and says whether there was one.
pub(crate) fn restore_terminal() -> bool {
    let mut asking = asking();
    if *asking {
        let _ = console::Term::stderr().show_cursor();
        let _ = std::process::Command::new("stty")
            .args(["echo", "icanon"])
            .status();
        super::streams::to_stderr("");
    }
    std::mem::take(&mut asking)
}
