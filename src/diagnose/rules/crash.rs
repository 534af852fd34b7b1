//! Why a container stops.

use serde_json::Value;

use super::container::Container;
use super::{clue, dependency, probe, startup};
use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Level, Line, Log, LogSignature, has_any};
use crate::manifest::Json;

/// How much longer than its last run a container must stay up before that run is history.
const RECOVERED_AFTER: i64 = 10;

pub(super) fn explain(inquiry: &RuleContext<'_>, container: &Container<'_>) -> Vec<Cause> {
    let Some(run) = container
        .last_run()
        .filter(|run| is_trouble(inquiry, container, run))
    else {
        return Vec::new();
    };
    let code = run.int("exitCode").unwrap_or(0);
    let is_fresh = inquiry.is_fresh(run.time("finishedAt")) && container.running_since().is_none();
    match run.text("reason") {
        "OOMKilled" => return vec![out_of_memory(container, true)],
        "StartError" | "ContainerCannotRun" => {
            return vec![startup::cannot_start(
                inquiry,
                container,
                run.text("message"),
                is_fresh,
            )];
        }
        // The node was restarted, or lost track of it.
        "ContainerStatusUnknown" | "Unknown" => return Vec::new(),
        _ => {}
    }
    if let Some(cause) = failed_hook(inquiry, container).filter(|_| matches!(code, 0 | 137 | 143)) {
        return vec![cause];
    }
    let last_words = Log::parse(run.text("message"));
    let log = container.last_run_log(inquiry);
    let lines = Some(last_words.decisive())
        .filter(|lines| !lines.is_empty())
        .or(log.map(Log::decisive))
        .unwrap_or_default();
    let is_stopped = matches!(code, 0 | 137 | 143)
        || lines.first().is_none_or(|line| line.level < Level::Suspect);
    let by_probe = if is_stopped {
        probe::of_killed(inquiry, container, run)
    } else {
        Vec::new()
    };
    if !by_probe.is_empty() {
        return by_probe;
    }
    let limit = container.spec.text("resources.limits.memory");
    match lines.first() {
        _ if code == 137 && !limit.is_empty() => vec![out_of_memory(container, false)],
        _ if code == 0 => vec![exits(container, log)],
        // The runtime's own last step reports into the log.
        Some(line) if is_failed_exec(&line.text) && log.is_some_and(|log| log.length <= 2) => {
            vec![startup::cannot_start(
                inquiry, container, &line.text, is_fresh,
            )]
        }
        Some(line) => of_line(inquiry, container, code, line, &lines),
        None => vec![silent(container, code, log)],
    }
}

fn is_trouble(inquiry: &RuleContext<'_>, container: &Container<'_>, run: &Value) -> bool {
    let must_keep_running =
        container.pod.text("spec.restartPolicy") == "Always" && !container.is_init;
    let is_sidecar = container.spec.text("restartPolicy") == "Always";
    let has_pod_ended = matches!(container.pod.text("status.phase"), "Failed" | "Succeeded");
    if (container.has_succeeded() && !must_keep_running) || (is_sidecar && has_pod_ended) {
        return false;
    }
    let Some(since) = container.running_since() else {
        return true;
    };
    let lasted =
        (inquiry.age(run.time("startedAt")) - inquiry.age(run.time("finishedAt"))).clamp(0, 120);
    let is_proven =
        container.status.is_true("ready") && container.spec.get("readinessProbe").is_some();
    let has_recovered = is_proven && container.status.int("restartCount") < Some(3);
    !has_recovered && !inquiry.has_lasted(Some(since), lasted + RECOVERED_AFTER)
}

fn is_failed_exec(line: &str) -> bool {
    let is_runtime = line.starts_with("exec ")
        || has_any(line, "exec user process caused|exec container process");
    is_runtime
        && has_any(
            &line.to_lowercase(),
            "exec format error|no such file|permission denied",
        )
}

fn ending(container: &Container<'_>, code: i64) -> String {
    let how = match code {
        132 => "is killed by SIGILL (exit code 132)".to_owned(),
        134 => "aborts (exit code 134)".to_owned(),
        137 => "is killed (exit code 137)".to_owned(),
        139 => "crashes with a segmentation fault (exit code 139)".to_owned(),
        _ => format!("exits with code {code}"),
    };
    format!("{} {how}", container.title())
}

fn of_line(
    inquiry: &RuleContext<'_>,
    container: &Container<'_>,
    code: i64,
    line: &Line,
    lines: &[&Line],
) -> Vec<Cause> {
    let log = container.last_run_log(inquiry);
    // An operator that may not list something ends by saying only that its caches never filled.
    let is_vague = has_any(&line.text.to_lowercase(), "cache|timed out|deadline|leader")
        || line.level < Level::Suspect;
    let earlier = log
        .into_iter()
        .flat_map(Log::complaints)
        .filter(|other| is_vague && !other.is_tolerated());
    let checkable = lines
        .iter()
        .take(1)
        .copied()
        .chain(earlier)
        .filter(|line| line.clue.is_some());
    if let Some(causes) = clue::first_confirmed(inquiry, checkable, Some(container.pod)) {
        return causes;
    }
    let ends = ending(container, code);
    let cause = match &line.clue {
        Some(LogSignature::MissingVariable(name)) => {
            missing_variable(container, name).fact(ends.to_lowercase())
        }
        _ => {
            let joint = if line.level >= Level::Suspect {
                ":"
            } else {
                ", after logging:"
            };
            Cause::new(
                "container-crashed",
                format!("{ends}{joint} {}", summary(&line.text)),
            )
            .fix(advice(container, &line.text))
        }
    };
    let cause = lines
        .iter()
        .enumerate()
        .fold(cause, |cause, (place, line)| {
            cause.quoting(
                if place == 0 { "log" } else { "also in its log" },
                &line.text,
            )
        });
    dependency::behind(inquiry, container, &line.text, cause)
}

pub(super) fn missing_variable(container: &Container<'_>, name: &str) -> Cause {
    let set: Vec<&str> = container
        .spec
        .items("env")
        .iter()
        .map(|variable| variable.text("name"))
        .collect();
    let own = container.name();
    let fix = match crate::text::closest(name, set.iter().copied()) {
        Some(near) if near == name => {
            format!(
                "Give {name} a value in the env of container {own}; it is listed there, but comes out empty."
            )
        }
        Some(near) => format!(
            "Set {name} in the env of container {own}. It has {near}, which may be the one."
        ),
        None if name.ends_with("NAMESPACE") => {
            format!(
                "Add to the env of container {own}:\n  {{name: {name}, valueFrom: {{fieldRef: {{fieldPath: metadata.namespace}}}}}}"
            )
        }
        None => format!("Set {name} in the env of container {own}."),
    };
    Cause::new(
        "variable-missing",
        format!(
            "{} needs the environment variable {name}.",
            container.title()
        ),
    )
    .fix(fix)
}

fn advice(container: &Container<'_>, line: &str) -> String {
    let is_read_only = container
        .spec
        .is_true("securityContext.readOnlyRootFilesystem");
    let line = line.to_lowercase();
    let is_bind = has_any(&line, "bind|listen");
    let advice = [
        (
            is_read_only && has_any(&line, "read-only file system|erofs"),
            "It has readOnlyRootFilesystem: true. Mount an emptyDir volume where it writes.",
        ),
        (
            has_any(&line, "read-only file system|erofs"),
            "It writes to a read-only mount; Secrets and ConfigMaps always are. Give it an emptyDir there.",
        ),
        (
            has_any(&line, "address already in use|address in use|eaddrinuse"),
            "Another container of the pod, or with hostNetwork a program on the node, has that port. Change one.",
        ),
        (
            is_bind && has_any(&line, "permission denied|eacces"),
            "Its user may not listen below port 1024. Use a higher port, or add the capability NET_BIND_SERVICE.",
        ),
        (
            has_any(&line, "permission denied|eacces|operation not permitted"),
            "Its user lacks a permission. Check securityContext: runAsUser, fsGroup for volumes, and capabilities.",
        ),
        (
            has_any(
                &line,
                "unknown flag|unknown option|not defined: -|unrecognized|unknown command|invalid option|unknown shorthand",
            ),
            "Correct the container's args, or use the image version that they were written for.",
        ),
        (
            has_any(&line, "exec format error"),
            "That program was built for another architecture than the node's, or is a script without a #! line.",
        ),
        (
            line.ends_with(": not found") || line.contains("command not found"),
            "The image lacks that program. Correct the command, or use another image.",
        ),
        (
            has_any(&line, "no such file|enoent|filenotfound"),
            "Mount that file, or correct its path.",
        ),
        (
            has_any(&line, "x509|certificate verify|pkix"),
            "Give it the right CA certificate, or renew the certificate that it was shown.",
        ),
        (
            has_any(
                &line,
                "authentication failed|access denied for|wrongpass|invalid password",
            ),
            "Correct the login that it is given. A database keeps the password that its volume was first made with.",
        ),
        (
            has_any(
                &line,
                "outofmemoryerror|heap out of memory|cannot allocate memory",
            ),
            "Raise its heap size and its memory limit.",
        ),
        (
            line.contains("no space left"),
            "Enlarge the volume, or free space on it.",
        ),
    ];
    let advice = advice
        .into_iter()
        .find(|(fits, _)| *fits)
        .map_or("Correct what that line names.", |(_, advice)| advice);
    format!("{advice} The whole log:{}", container.log_command(true))
}

fn silent(container: &Container<'_>, code: i64, log: Option<&Log>) -> Cause {
    let cause = Cause::new("container-crashed", format!("{}.", ending(container, code)));
    let cause = match log.map(|log| log.lines.last()) {
        Some(Some(last)) => cause.quoting("its log shows no error, and ends", &last.text),
        Some(None) => cause.fact("it logged nothing"),
        None => cause.fact("its log could not be read"),
    };
    let hint = match code {
        132 => "The program needs processor features that the node lacks.",
        137 => "It has no memory limit, so the node itself may be out of memory.",
        _ => "Check its command and settings.",
    };
    cause.fix(format!("{hint} Its log:{}", container.log_command(true)))
}

fn exits(container: &Container<'_>, log: Option<&Log>) -> Cause {
    let cause = Cause::new(
        "container-exits",
        format!("{} finishes with exit code 0, but is meant to keep running.", container.title()),
    )
    .fix(
        "Give it a command that stays in the foreground. Work that is done once belongs in a Job or an init container.",
    );
    match log.and_then(|log| log.decisive().first().copied().or(log.lines.last())) {
        Some(last) => cause.quoting("log", &last.text),
        None => cause,
    }
}

pub(super) fn out_of_memory(container: &Container<'_>, is_sure: bool) -> Cause {
    let (title, name) = (container.title(), container.name());
    let how = if is_sure {
        "runs out of memory (OOMKilled)"
    } else {
        "is killed (exit code 137), most likely out of memory"
    };
    match container.spec.text("resources.limits.memory") {
        "" => Cause::new("out-of-memory", format!("{title} {how}. It has no limit, so the node itself ran short."))
            .fix(format!("Give container {name} a memory request that matches its use, or add memory to the node.")),
        limit => Cause::new("out-of-memory", format!("{title} {how} at its limit of {limit}."))
            .fix(format!("Raise resources.limits.memory of container {name} above {limit}, or have it use less.")),
    }
}

pub(super) fn failed_hook(inquiry: &RuleContext<'_>, container: &Container<'_>) -> Option<Cause> {
    let hook = container.spec.get("lifecycle")?.get("postStart")?;
    let has_event = container
        .warnings(inquiry)
        .iter()
        .any(|event| event.text("reason") == "FailedPostStartHook");
    let command = Some(hook.texts("exec.command").collect::<Vec<_>>().join(" "))
        .filter(|command| !command.is_empty());
    (has_event || container.waiting_reason() == "PostStartHookError").then(|| {
        Cause::new("hook-failed", format!("{} is killed because its postStart hook fails.", container.title()))
            .quoting("hook", &command.unwrap_or_else(|| hook.to_string()))
            .fix(
                "Correct or remove lifecycle.postStart. It runs at the same moment as the program, not after it is up.",
            )
    })
}
