//! One container of a live pod: its spec beside its status, and its logs.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use crate::cluster::Resource;
use crate::diagnose::cause::kubectl;
use crate::diagnose::context::RuleContext;
use crate::diagnose::evidence::LogSource;
use crate::diagnose::log::{Log, contains_any};
use crate::k8s::objects::Event;
use crate::k8s::runtime::Security;
use crate::k8s::{self, ContainerStatus, Pod, Termination};
use crate::manifest::Json;
use crate::redact;

const LINES: usize = 400;
/// Where the usual tail holds nothing but noise, or starts in the middle of the errors.
const MORE_LINES: usize = 6000;

#[derive(Clone, Copy)]
pub(super) struct Container<'a> {
    pub pod: &'a Value,
    pub spec: &'a Value,
    pub status: &'a Value,
    /// It must finish before the others start. A sidecar among the init containers does not count.
    pub is_init: bool,
}

impl<'a> Container<'a> {
    /// In the order that they start.
    pub fn all_of(pod: &'a Value) -> Vec<Self> {
        let init_count = Pod(pod).init_containers().count();
        let mut all = Vec::new();
        for (place, spec) in Pod(pod).containers().enumerate() {
            let status = Pod(pod).container_status(spec.name());
            all.push(Self {
                pod,
                spec: spec.0,
                status: status.map_or(&Value::Null, |status| status.0),
                is_init: place < init_count && !spec.is_sidecar(),
            });
        }
        all
    }

    pub fn written(&self) -> k8s::Container<'a> {
        k8s::Container(self.spec)
    }

    pub fn state(&self) -> ContainerStatus<'a> {
        ContainerStatus(self.status)
    }

    pub fn security(&self) -> Security<'a> {
        Security {
            pod: Pod(self.pod),
            container: self.written(),
        }
    }

    pub fn name(&self) -> &'a str {
        self.written().name()
    }

    /// `Container web` or `Init container migrate`, to start a sentence.
    pub fn title(&self) -> String {
        if self.is_init {
            format!("Init container {}", self.name())
        } else {
            format!("Container {}", self.name())
        }
    }

    /// The pod's other containers.
    pub fn neighbours(&self) -> Vec<Self> {
        let mut all = Self::all_of(self.pod);
        all.retain(|other| other.name() != self.name());
        all
    }

    pub fn waiting_reason(&self) -> &'a str {
        self.state().waiting().map_or("", |state| state.reason())
    }

    pub fn running_since(&self) -> Option<Timestamp> {
        self.state().running_since()
    }

    pub fn has_succeeded(&self) -> bool {
        self.state().termination().and_then(Termination::exit_code) == Some(0)
    }

    /// The latest run that has ended.
    pub fn last_run(&self) -> Option<Termination<'a>> {
        let state = self.state();
        state.termination().or(state.last_termination())
    }

    pub fn declared_ports(&self) -> Vec<i64> {
        let ports = self.written().ports();
        ports.filter_map(|port| port.number()).collect()
    }

    /// Its Warning events, newest first.
    pub fn warnings<'e>(&self, context: &RuleContext<'e>) -> Vec<&'e Value> {
        let mut events = context.warnings(self.pod);
        events.retain(|event| Event(event).concerns_container(self.name()));
        events
    }

    /// The command, then the arguments.
    pub fn command_line(&self) -> Vec<&'a str> {
        let written = self.written();
        written.command().chain(written.args()).collect()
    }

    /// Its command, arguments and literal variables, which name what it needs and where it listens.
    pub fn settings(&self) -> String {
        let mut words = self.command_line();
        words.extend(self.written().env().filter_map(|variable| variable.value()));
        words.join(" ")
    }

    pub fn flagged_port(&self) -> Option<i64> {
        flagged_port(&self.settings())
    }

    /// The command that shows the log of the run that is under way.
    pub fn running_log_command(&self) -> String {
        kubectl(self.pod.namespace(), &self.log_words())
    }

    /// The command that shows the log of the latest run that has ended.
    pub fn last_run_log_command(&self) -> String {
        let mut words = self.log_words();
        if self.state().termination().is_none() {
            words.push("--previous");
        }
        kubectl(self.pod.namespace(), &words)
    }

    fn log_words(&self) -> Vec<&'a str> {
        vec!["logs", self.pod.name(), "-c", self.name()]
    }

    pub fn running_log<'e>(&self, context: &RuleContext<'e>) -> Option<&'e Log> {
        self.running_since()?;
        self.log(context, None, LINES)
    }

    /// The log of a running container from further back, for a complaint that was made once.
    pub fn long_running_log<'e>(&self, context: &RuleContext<'e>) -> Option<&'e Log> {
        let log = self.running_log(context)?;
        if log.length < LINES {
            return Some(log);
        }
        self.log(context, None, MORE_LINES).or(Some(log))
    }

    pub fn last_run_log<'e>(&self, context: &RuleContext<'e>) -> Option<&'e Log> {
        let run = self.last_run()?;
        let log = self.log(context, Some(run), LINES)?;
        if log.length < LINES || !log.may_start_too_late() {
            return Some(log);
        }
        self.log(context, Some(run), MORE_LINES).or(Some(log))
    }

    /// Of a run that has ended, or else of the present one.
    fn log<'e>(
        &self,
        context: &RuleContext<'e>,
        ended: Option<Termination<'_>>,
        lines: usize,
    ) -> Option<&'e Log> {
        let run_id = ended.map_or(self.state().run_id(), Termination::run_id);
        let finished = ended.and_then(Termination::finished_at);
        let log = context.log(LogSource {
            namespace: self.pod.namespace()?.to_owned(),
            pod: self.pod.name().to_owned(),
            container: self.name().to_owned(),
            run: format!("{} {run_id} {finished:?}", self.pod.uid()),
            previous: ended.is_some() && self.state().termination().is_none(),
            ended: ended.is_some(),
            lines,
        });
        if self.are_secrets_known(context) {
            log
        } else {
            None
        }
    }

    /// Nothing that it wrote may be quoted before the secrets that it could hold are known.
    pub fn are_secrets_known(&self, context: &RuleContext<'_>) -> bool {
        redact::remember_from(self.pod);
        let references = Pod(self.pod).references().into_iter();
        let secrets: BTreeSet<&str> = references
            .filter(|reference| reference.kind == "Secret")
            .map(|reference| reference.name)
            .collect();

        // Each is asked for, so that one round fetches them all.
        let mut are_known = true;
        for name in secrets {
            are_known &= context.has_tried(&Resource::SECRETS, self.pod.namespace(), name);
        }
        are_known
    }
}

/// The port in `--port=8080`, `--listen :8080` or `-p 8080`.
pub(super) fn flagged_port(settings: &str) -> Option<i64> {
    const FLAGS: [&str; 7] = [
        "-p", "--port", "-port", "--listen", "-listen", "--bind", "--addr",
    ];
    const CLIENTS: [&str; 4] = ["psql", "mysql", "redis-cli", "pg_isready"];
    if contains_any(settings, &CLIENTS) {
        return None;
    }

    let words: Vec<&str> = settings.split([' ', '=', '\n', ';']).collect();
    words.windows(2).find_map(|pair| match pair {
        [flag, value] if FLAGS.contains(flag) => value.rsplit(':').next()?.parse().ok(),
        _ => None,
    })
}
