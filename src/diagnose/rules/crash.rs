//! Why a container stops.

use super::container::Container;
use super::explanation::{Lead, Support};
use super::inputs::Inputs;
use super::join::{self, Speaker, accidents, values, variables};
use super::{foreground, memory, probe, startup, verify};
use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Log, Record, contains_any};
use crate::finding::FindingId;
use crate::k8s::runtime::{Probe, ProbeKind};
use crate::k8s::{Pod, Termination};

/// How much longer than its last run a container must stay up before that run is history.
const RECOVERED_AFTER: i64 = 10;
/// By now the kubelet's back-off has reached minutes, which no healthy start takes.
const HOPELESS_RESTARTS: i64 = 6;
/// A program that is told to stop ends with one of these.
const STOPPED_CODES: [i64; 3] = [0, 137, 143];

pub(super) fn explain<'i>(context: &'i RuleContext<'i>, container: &Container<'i>) -> Vec<Cause> {
    let Some(run) = container
        .last_run()
        .filter(|run| is_trouble(context, container, *run))
    else {
        return Vec::new();
    };
    let mut causes = match run.reason() {
        "OOMKilled" => vec![memory::killed(container)],
        "StartError" | "ContainerCannotRun" => {
            vec![startup::cannot_start(context, container, run.message())]
        }
        // The node was restarted, or lost track of it.
        "ContainerStatusUnknown" | "Unknown" => Vec::new(),
        _ => of_exit(context, container, run),
    };

    if container.state().restart_count() >= HOPELESS_RESTARTS && context.is_fresh(run.finished_at())
    {
        causes = causes.into_iter().map(Cause::confirmed).collect();
    }
    causes
}

fn is_trouble(context: &RuleContext<'_>, container: &Container<'_>, run: Termination<'_>) -> bool {
    let pod = Pod(container.pod);
    let must_keep_running = pod.restart_policy() == "Always" && !container.is_init;
    let is_stopped_sidecar = container.written().is_sidecar() && pod.has_finished();
    if (container.has_succeeded() && !must_keep_running) || is_stopped_sidecar {
        return false;
    }
    let Some(since) = container.running_since() else {
        return true;
    };

    let has_probe = Probe::of(container.written(), ProbeKind::Readiness).is_some();
    let has_recovered =
        has_probe && container.state().is_ready() && container.state().restart_count() < 3;
    let lasted = run.seconds_run().clamp(0, 120);
    !has_recovered && !context.has_lasted(Some(since), lasted + RECOVERED_AFTER)
}

fn of_exit<'i>(
    context: &'i RuleContext<'i>,
    container: &Container<'i>,
    run: Termination<'_>,
) -> Vec<Cause> {
    let code = run.exit_code().unwrap_or(0);
    if STOPPED_CODES.contains(&code)
        && let Some(cause) = startup::failed_hook(context, container)
    {
        return vec![cause];
    }

    let last_words = Log::parse(run.message());
    let mut log = container.last_run_log(context);
    if !last_words.decisive().is_empty() && container.are_secrets_known(context) {
        log = Some(&last_words);
    }
    let reason = log.and_then(|log| log.decisive().first().copied());

    if STOPPED_CODES.contains(&code) || !reason.is_some_and(Record::is_error) {
        let by_probe = probe::of_killed(context, container, run);
        if !by_probe.is_empty() {
            return by_probe;
        }
    }
    match (log, reason) {
        _ if code == 137 && container.written().written_memory_limit().is_some() => {
            vec![memory::likely_killed(container)]
        }
        _ if code == 0 && !reason.is_some_and(is_plainly_fatal) => {
            vec![foreground::exits(context, container, log)]
        }
        // The runtime's own last step reports into the log.
        (Some(log), Some(reason)) if log.length <= 2 && is_failed_exec(&reason.text) => {
            vec![startup::cannot_start(context, container, &reason.text)]
        }
        (Some(log), Some(_)) => of_log(context, container, &ending(container, code), log),
        _ => vec![silent(context, container, code, log)],
    }
}

/// A wrapper script often loses its program's exit code.
fn is_plainly_fatal(record: &Record) -> bool {
    record.is_error() && !record.is_tolerated() && !record.signs().is_empty()
}

fn is_failed_exec(line: &str) -> bool {
    let is_runtime = line.starts_with("exec ")
        || contains_any(
            line,
            &["exec user process caused", "exec container process"],
        );
    is_runtime
        && contains_any(
            &line.to_lowercase(),
            &["exec format error", "no such file", "permission denied"],
        )
}

/// `Container web exits with code 1`.
fn ending(container: &Container<'_>, code: i64) -> String {
    let how = match code {
        132 => "is killed by SIGILL (exit code 132)".to_owned(),
        134 => "aborts (exit code 134)".to_owned(),
        137 => "is killed (exit code 137)".to_owned(),
        139 => "crashes (exit code 139)".to_owned(),
        _ => format!("exits with code {code}"),
    };
    format!("{} {how}", container.title())
}

fn of_log<'i>(
    context: &'i RuleContext<'i>,
    container: &Container<'i>,
    ending: &str,
    log: &Log,
) -> Vec<Cause> {
    if let Some(causes) =
        verify::first_confirmed(context, claims(log).into_iter(), Some(container.pod))
    {
        return causes;
    }
    let inputs = Inputs::of(context, container);
    let Some(traced) = join::trace(&inputs, &log.decisive(), Speaker::Program) else {
        return Vec::new();
    };

    let record = traced.record;
    let cause = match traced.lead {
        Some(Lead::Elsewhere(causes)) => return causes,
        Some(Lead::Here(explanation)) if explanation.support == Support::Wording => {
            let explanation = explanation.remarks(accidents::remarks(&inputs));
            explanation.into_cause(FindingId::ContainerCrashed, ending, record)
        }
        Some(Lead::Here(explanation)) => {
            explanation.into_cause(FindingId::ContainerCrashed, ending, record)
        }
        None => {
            let joint = if record.is_error() {
                ":"
            } else {
                ", after logging:"
            };
            Cause::new(
                FindingId::ContainerCrashed,
                format!("{ending}{joint} {}", summary(&record.text)),
            )
            .remarks(values::supplier(&inputs, record))
            .remarks(accidents::remarks(&inputs))
            .fix(format!(
                "Correct what that line names. The whole log:{}",
                container.last_run_log_command()
            ))
        }
    };
    vec![cause.excerpt("log", &log.excerpt(record))]
}

/// The records whose claims about the cluster are worth checking.
fn claims(log: &Log) -> Vec<&Record> {
    let mut records = log.decisive();
    // An operator that may not list something ends by saying only that its caches never filled.
    let is_vague = records.first().is_some_and(|first| {
        !first.is_error()
            || contains_any(
                &first.text.to_lowercase(),
                &["cache", "timed out", "deadline", "leader"],
            )
    });
    if is_vague {
        records.extend(log.complaints());
    }
    records.retain(|record| !record.is_tolerated());
    records
}

/// For a program that goes on running without the variable.
pub(super) fn missing_variable(container: &Container<'_>, name: &str) -> Cause {
    let mut listed = container.written().env();
    let fix = if listed.any(|variable| variable.name() == name) {
        format!(
            "Give {name} a value in the env of container {}. It is listed there, but comes out empty.",
            container.name()
        )
    } else {
        variables::how_to_set(container, name)
    };
    Cause::new(
        FindingId::VariableMissing,
        variables::sentence(container, name),
    )
    .fix(fix)
}

fn silent<'i>(
    context: &'i RuleContext<'i>,
    container: &Container<'i>,
    code: i64,
    log: Option<&Log>,
) -> Cause {
    let cause = Cause::new(
        FindingId::ContainerCrashed,
        format!("{}.", ending(container, code)),
    );
    let cause = match log.map(|log| (log, log.lines.last())) {
        Some((log, Some(last))) => cause.excerpt("log, with no error", &log.excerpt(last)),
        Some((_, None)) => cause.fact("it logged nothing"),
        None => cause.fact("its log could not be read"),
    };
    let hint = match code {
        132 => "The program needs processor features that the node lacks.",
        137 => "It has no memory limit, so the node itself may be out of memory.",
        139 => "That is a segmentation fault.",
        _ => "Check its command and settings.",
    };
    cause
        .remarks(accidents::remarks(&Inputs::of(context, container)))
        .fix(format!(
            "{hint} Its log:{}",
            container.last_run_log_command()
        ))
}
