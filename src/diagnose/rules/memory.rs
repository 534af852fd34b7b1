//! A container that runs out of memory, whether or not its status says so.

use super::container::Container;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Log, Record, contains_any};
use crate::finding::FindingId;
use crate::k8s::{Pod, quantity};

fn cause(container: &Container<'_>, how: &str) -> Cause {
    let title = container.title();
    let name = container.name();
    match container.written().written_memory_limit() {
        None => Cause::new(FindingId::OutOfMemory, format!("{title} {how}. It has no limit, so the node itself ran short."))
            .fix(format!("Give container {name} a memory request that matches its use, or add memory to the node.")),
        Some(limit) => Cause::new(FindingId::OutOfMemory, format!("{title} {how} at its limit of {limit}."))
            .fix(format!("Raise resources.limits.memory of container {name} above {limit}, or have it use less.")),
    }
}

/// The runtime says `OOMKilled`.
pub(super) fn killed(container: &Container<'_>) -> Cause {
    let cause = cause(container, "runs out of memory (OOMKilled)");
    match container.written().written_memory_limit() {
        Some(_) => cause.confirmed(),
        None => cause,
    }
}

/// A limit that lacks its unit. The kubelet sizes the pod's volumes and cgroups by it, so any step of a start may fail.
pub(super) fn unusable_limit(container: &Container<'_>) -> Option<Cause> {
    const MEBIBYTE_IN_MILLIS: i128 = 1024 * 1024 * 1000;
    let limit = container.written().written_memory_limit()?;
    let millis = quantity::millis(&limit.into())?;
    if !(1..MEBIBYTE_IN_MILLIS).contains(&millis) {
        return None;
    }

    let (meaning, meant) = match limit.strip_suffix('m') {
        Some(number) => ("m means a thousandth of a byte", format!("{number}Mi")),
        None if limit.ends_with(char::is_numeric) => {
            ("a number without a unit means bytes", format!("{limit}Mi"))
        }
        None => ("that is less than 1Mi", "what it needs, in Mi".to_owned()),
    };
    let sentence = format!(
        "{} cannot start with a memory limit of {limit}: {meaning}.",
        container.title()
    );
    let fix = format!(
        "Set resources.limits.memory of container {} to {meant}.",
        container.name()
    );
    Some(
        Cause::new(FindingId::OutOfMemory, sentence)
            .fix(fix)
            .confirmed(),
    )
}

/// Killed, and not by a probe.
pub(super) fn likely_killed(container: &Container<'_>) -> Cause {
    cause(
        container,
        "is killed (exit code 137), most likely out of memory",
    )
}

/// The kernel kills a child process and the container lives on, so its status shows nothing.
pub(super) fn of_children(
    context: &RuleContext<'_>,
    container: &Container<'_>,
    log: Option<&Log>,
) -> Option<Cause> {
    container.written().written_memory_limit()?;
    let mut records = log.into_iter().flat_map(|log| &log.lines);
    let report = records.rfind(|record| tells_of_a_kill(record));

    let cause = if context.memory_kills(Pod(container.pod), container.name()) > 0 {
        let cause = cause(
            container,
            "has its child processes killed for want of memory",
        );
        cause
            .remark("The kubelet counts these kills, which the pod's status does not show.")
            .confirmed()
    } else if report.is_some_and(|record| record.times > 1) && !has_own_reason(log) {
        cause(
            container,
            "has its child processes killed, most likely for want of memory",
        )
    } else {
        return None;
    };
    Some(match report {
        Some(record) => cause.quoting("log", &record.text),
        None => cause,
    })
}

fn tells_of_a_kill(record: &Record) -> bool {
    contains_any(&record.raw, &["signal 9", "sigkill", "signal: killed"]) || record.text == "Killed"
}

/// A supervisor kills children too, and says so.
fn has_own_reason(log: Option<&Log>) -> bool {
    let mut records = log.into_iter().flat_map(|log| &log.lines);
    records.any(|record| record.raw.contains("timeout"))
}
