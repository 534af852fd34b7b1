//! The only code that prints: progress on stderr, results on stdout.

mod diff;
mod findings;
mod github;
mod history;
mod json;
mod live;
mod plain;
mod prompt;
mod series;
mod streams;
mod table;
mod transfer;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use console::Style;
use serde_json::{Map, Value};

pub(crate) use findings::describe;
pub(crate) use prompt::{Prompt, restore_terminal};
pub(crate) use table::table;

use crate::event::{Event, Events, StepState, Transfer};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use history::History;

/// What a command has to say when it ends well.
#[derive(Default)]
pub(crate) struct Output {
    /// For stdout, unless JSON was asked for.
    pub text: String,
    /// Keys that join the JSON document.
    pub json: Map<String, Value>,
    /// Findings that are the result, as for `why`. They join the JSON document; `text` must show them itself.
    pub findings: Vec<Finding>,
    pub exit: Exit,
    /// The text is YAML that `manifest` has made safe already, and is printed as it is.
    pub verbatim: bool,
    /// The text is a unified diff, which a terminal shows in colour.
    pub is_diff: bool,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn diff(text: String) -> Self {
        Self {
            text,
            is_diff: true,
            ..Self::default()
        }
    }

    pub fn with(mut self, key: &str, value: impl serde::Serialize) -> Self {
        self.json.insert(
            key.to_owned(),
            serde_json::to_value(value).unwrap_or_default(),
        );
        self
    }
}

/// How the result is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Text,
    Json,
}

/// How progress is drawn. Both kinds of view see the history after the event has joined it.
trait View: Send {
    fn changed(&mut self, history: &History, event: &Event);

    fn tick(&mut self, history: &History);

    /// The detail of a step that moves bytes, or `None` to leave it as it is.
    fn transfer(&mut self, transfer: &Transfer) -> Option<String>;

    /// Prints lines that stay.
    fn print(&mut self, lines: &str);

    /// Takes whatever is not meant to stay off the screen.
    fn clear(&mut self) {}
}

struct State {
    history: History,
    view: Box<dyn View>,
    /// While a question is on the screen, and after the end.
    silent: bool,
    ended: Option<Exit>,
}

#[derive(Clone)]
pub(crate) struct Reporter {
    state: Arc<Mutex<State>>,
    command: Arc<str>,
    json: bool,
    verbosity: u8,
    /// For one cluster of a fleet: where its events go instead.
    relay: Option<Events>,
}

impl Reporter {
    pub fn new(command: &str, form: Form, verbosity: u8) -> Self {
        streams::choose_colours();
        let view: Box<dyn View> = if streams::stderr_can_redraw() {
            Box::new(live::Live::new())
        } else {
            Box::new(plain::Plain::new())
        };
        let state = Arc::new(Mutex::new(State {
            history: History::new(),
            view,
            silent: false,
            ended: None,
        }));
        let ticking = Arc::downgrade(&state);
        // Without the thread there is no spinner or heartbeat, and everything else still works.
        let _ = std::thread::Builder::new().spawn(move || tick(&ticking));
        Self {
            state,
            command: command.into(),
            json: form == Form::Json,
            verbosity,
            relay: None,
        }
    }

    /// A reporter that prints nothing, and hands every event on.
    pub fn relaying_to(&self, events: Events) -> Self {
        Self {
            relay: Some(events),
            ..self.clone()
        }
    }

    pub fn events(&self) -> Events {
        if let Some(relay) = &self.relay {
            return relay.clone();
        }
        let reporter = self.clone();
        Events::new(move |event| reporter.take(event))
    }

    fn take(&self, event: Event) {
        if matches!(event, Event::Trace { level, .. } if level > self.verbosity) {
            return;
        }
        let state = &mut *lock(&self.state);
        let event = match event {
            Event::Transfer(transfer) => match state.view.transfer(&transfer) {
                Some(detail) => Event::Step {
                    name: transfer.step,
                    state: StepState::Running,
                    detail,
                },
                None => return,
            },
            other => other,
        };
        if state.ended.is_some() || !state.history.add(&event) {
            return;
        }
        match &event {
            Event::Trace { message, .. } => state.view.print(&streams::safe(message)),
            Event::Object { key, change } if self.verbosity > 0 => {
                state.view.print(&streams::safe(&format!(
                    "  {} {}",
                    history::word(change),
                    key.located()
                )));
            }
            Event::Notice(finding) => state.view.print(&findings::notice(finding)),
            _ => state.view.changed(&state.history, &event),
        }
    }

    /// Says something on stderr that is not a result.
    pub fn say(&self, text: &str) {
        if self.relay.is_none() {
            lock(&self.state).view.print(&streams::safe(text));
        }
    }

    /// The same for a unified diff.
    pub fn say_diff(&self, text: &str) {
        let coloured = diff::coloured(&streams::safe(text), &Style::new().for_stderr());
        lock(&self.state).view.print(&coloured);
    }

    /// Keeps progress off the screen while a question is on it.
    pub fn ask(&self, prompt: Prompt<'_>) -> Result<String> {
        let mut state = lock(&self.state);
        state.view.clear();
        state.silent = true;
        drop(state);
        let answer = prompt::ask(prompt);
        let mut state = lock(&self.state);
        state.silent = state.ended.is_some();
        answer
    }

    /// The namespaces of the objects that this run has handled.
    pub fn namespaces(&self) -> Vec<String> {
        lock(&self.state)
            .history
            .objects
            .iter()
            .filter_map(|(key, _)| key.namespace.clone())
            .collect()
    }

    /// The causes known for the steps that are running.
    pub fn open_causes(&self) -> Vec<Finding> {
        lock(&self.state).history.causes().cloned().collect()
    }

    /// Prints the result or the failure. Only the first call counts, so there is never a second JSON document.
    pub fn finish(&self, result: &Result<Output>) -> Exit {
        let state = &mut *lock(&self.state);
        if let Some(exit) = state.ended {
            return exit;
        }
        state.silent = true;
        state.view.clear();
        for line in state.history.close() {
            streams::to_stderr(&line);
        }
        github::publish(&self.command, &state.history, result);
        let closing = findings::closing(&state.history, result.as_ref().err());
        if !closing.is_empty() {
            streams::to_stderr(&closing);
        }
        let mut exit = result
            .as_ref()
            .map_or_else(|failure| failure.exit, |output| output.exit);
        let written = match result {
            _ if self.json => {
                streams::to_stdout(&json::document(&self.command, exit, &state.history, result))
            }
            Ok(output) if output.verbatim => streams::to_stdout(&output.text),
            Ok(output) if output.is_diff => streams::to_stdout(&diff::coloured(
                &streams::inert(&output.text),
                &Style::new().for_stdout(),
            )),
            Ok(output) => streams::to_stdout(&streams::inert(&output.text)),
            Err(_) => Ok(()),
        };
        if let Err(error) = written {
            let failure = Failure::new(Exit::Failed, format!("Cannot write the result: {error}."));
            streams::to_stderr(&findings::closing(&History::new(), Some(&failure)));
            exit = if exit == Exit::Done {
                failure.exit
            } else {
                exit
            };
        }
        *state.ended.insert(exit)
    }
}

fn tick(state: &Weak<Mutex<State>>) {
    loop {
        std::thread::sleep(Duration::from_millis(100));
        let Some(state) = state.upgrade() else { return };
        let state = &mut *lock(&state);
        if !state.silent {
            state.view.tick(&state.history);
        }
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
