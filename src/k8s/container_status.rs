//! What the kubelet reports about a container.

use jiff::Timestamp;
use serde_json::Value;

use crate::json::Json;

/// An entry of `containerStatuses` or `initContainerStatuses`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ContainerStatus<'a>(pub &'a Value);

impl<'a> ContainerStatus<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("name")
    }

    pub fn image(self) -> &'a str {
        self.0.text("image")
    }

    pub fn is_ready(self) -> bool {
        self.0.is_true("ready")
    }

    pub fn has_started(self) -> bool {
        self.0.is_true("started")
    }

    pub fn restart_count(self) -> i64 {
        self.0.int("restartCount").unwrap_or(0)
    }

    pub fn running_since(self) -> Option<Timestamp> {
        self.0.time("state.running.startedAt")
    }

    pub fn waiting(self) -> Option<Waiting<'a>> {
        let found = self.0.at("state.waiting");
        found.is_object().then_some(Waiting(found))
    }

    /// How it ended, if it is not running now.
    pub fn termination(self) -> Option<Termination<'a>> {
        let found = self.0.at("state.terminated");
        found.is_object().then_some(Termination(found))
    }

    /// How the run before this one ended.
    pub fn last_termination(self) -> Option<Termination<'a>> {
        let found = self.0.at("lastState.terminated");
        found.is_object().then_some(Termination(found))
    }
}

/// Why a container is not running yet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Waiting<'a>(pub &'a Value);

impl<'a> Waiting<'a> {
    pub fn reason(self) -> &'a str {
        self.0.text("reason")
    }

    pub fn message(self) -> &'a str {
        self.0.text("message")
    }
}

/// How one run of a container ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Termination<'a>(pub &'a Value);

impl<'a> Termination<'a> {
    pub fn exit_code(self) -> Option<i64> {
        self.0.int("exitCode")
    }

    pub fn reason(self) -> &'a str {
        self.0.text("reason")
    }

    pub fn message(self) -> &'a str {
        self.0.text("message")
    }

    pub fn started_at(self) -> Option<Timestamp> {
        self.0.time("startedAt")
    }

    pub fn finished_at(self) -> Option<Timestamp> {
        self.0.time("finishedAt")
    }
}
