//! A probe, with what the kubelet has said about it.

use jiff::Timestamp;

use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::{RuleContext, last_seen, times};
use crate::diagnose::log::contains_any;
use crate::diagnose::rules::between;
use crate::diagnose::rules::container::Container;
use crate::finding::FindingId;
use crate::k8s::objects::Event;
use crate::k8s::runtime::{Probe, ProbeKind};

pub(super) struct FailingProbe<'a> {
    pub spec: Probe<'a>,
    pub container: Container<'a>,
    /// What the kubelet last said. For an exec probe, the command's own output.
    pub failure: &'a str,
    pub failures: i64,
    pub last_failed: Option<Timestamp>,
}

impl<'a> FailingProbe<'a> {
    pub fn of(
        context: &RuleContext<'a>,
        container: &Container<'a>,
        kind: ProbeKind,
    ) -> Option<Self> {
        const LEAD_INS: [&str; 4] = [
            "unable to start container process: ",
            "probe failed:",
            "state: ",
            "errored: ",
        ];
        let spec = Probe::of(container.written(), kind)?;
        let own = format!("{} probe", kind.name());
        let mut events: Vec<Event<'_>> =
            container.warnings(context).into_iter().map(Event).collect();
        events.retain(|event| {
            event.reason() == "Unhealthy" && event.message().to_lowercase().contains(&own)
        });

        let message = events.first().map_or("", |event| event.message());
        let after_lead_in = LEAD_INS
            .into_iter()
            .find_map(|mark| message.split_once(mark));
        Some(Self {
            spec,
            container: *container,
            failure: after_lead_in.map_or(message, |(_, rest)| rest.trim()),
            failures: events.iter().map(|event| times(event.0)).sum(),
            last_failed: events.first().and_then(|event| last_seen(event.0)),
        })
    }

    pub fn says(&self, phrases: &[&str]) -> bool {
        contains_any(&self.failure.to_lowercase(), phrases)
    }

    pub fn is_exec(&self) -> bool {
        !self.spec.command().is_empty()
    }

    pub fn is_refused(&self) -> bool {
        self.says(&["refused", "failed to connect"])
    }

    /// The server takes the connection, and closes it without an answer.
    pub fn is_cut_off(&self) -> bool {
        !self.is_exec() && self.says(&["reset by peer", "\": eof"])
    }

    pub fn has_timed_out(&self) -> bool {
        !self.is_refused() && self.says(&["deadline exceeded", "timeout", "timed out"])
    }

    pub fn status(&self) -> Option<u16> {
        between(self.failure, "statuscode: ", " ")?
            .trim()
            .parse()
            .ok()
    }

    /// `The readiness probe of container web (GET /healthz on port 8080)`, to start a sentence.
    pub fn title(&self) -> String {
        let port = match self.spec.port() {
            Some(number) => number.to_string(),
            None => self.spec.port_name().unwrap_or_default().to_owned(),
        };
        let action = match self.spec.path() {
            Some(path) => format!("GET {} on port {port}", summary(path)),
            None if self.is_exec() => summary(&self.spec.command().join(" ")),
            None => format!("port {port}"),
        };
        format!(
            "The {} probe of container {} ({action})",
            self.spec.kind.name(),
            self.container.name()
        )
    }

    pub fn cause(&self, how: &str) -> Cause {
        self.witnessed(Cause::new(
            FindingId::ProbeFailing,
            format!("{} {how}.", self.title()),
        ))
    }

    /// Adds the kubelet's words.
    pub fn witnessed(&self, cause: Cause) -> Cause {
        match self.failure {
            "" => cause,
            output if self.is_exec() => cause.quoting("its output", output),
            words => cause.quoting("kubelet", words),
        }
    }
}
