//! A cut-off that only the agent's log shows yet. Its operator checks the hub again only every few minutes.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::connection::Route;
use crate::cluster::Resource;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::diagnose::rules::container::Container;
use crate::finding::FindingId;
use crate::json::Json;
use crate::k8s::ocm::Klusterlet;

/// The agent tries every 60 to 75 seconds, and a try that fails can take 30. It logs none that succeeds.
const BETWEEN_TRIES: i64 = 105;

pub(super) fn explain(context: &RuleContext<'_>, klusterlet: Klusterlet<'_>) -> Option<Cause> {
    if !context.moment.last || !klusterlet.is_connected() {
        return None;
    }

    let pods = context.all(&Resource::PODS, Some(klusterlet.agent_namespace()));
    let agents = pods.into_iter().filter(|pod| {
        matches!(
            pod.label("app"),
            Some("klusterlet-registration-agent" | "klusterlet-agent")
        )
    });
    agents.flat_map(Container::all_of).find_map(|container| {
        let mut records = container.running_log(context)?.lines.iter().rev();
        let failure = records.find(|record| record.raw.contains("cluster lease on hub cluster"))?;
        let age = context.age(Some(klog_time(&failure.raw, context.moment.now)?));
        (-5..=BETWEEN_TRIES)
            .contains(&age)
            .then(|| cause(&failure.raw, &failure.text, age))
    })
}

fn cause(raw: &str, error: &str, age: i64) -> Cause {
    let url = raw.find("https://").and_then(|start| raw.get(start..));
    let server = url
        .and_then(|url| url.split("/apis/").next())
        .unwrap_or("its address");
    let cause = Route {
        server,
        proxy: None,
    }
    .explain(raw)
    .unwrap_or_else(|| {
        Cause::new(
            FindingId::HubCredentialsBroken,
            "The hub does not let the agent renew its lease.",
        )
        .fix("Check on the hub that the cluster exists and is accepted:\n  hubwright get clusters")
    });
    cause.quoting("log", error).remark(format!(
        "That was {}s ago, at its latest heartbeat. The Klusterlet's conditions follow within five minutes.",
        age.max(0)
    ))
}

/// From a header such as `E1226 09:54:41.997068`, which has no year. OCM's images keep UTC.
fn klog_time(line: &str, now: Timestamp) -> Option<Timestamp> {
    let year = now.to_zoned(TimeZone::UTC).year();
    let stamp = format!("{year} {} +0000", line.get(1..14)?);
    Timestamp::strptime("%Y %m%d %H:%M:%S %z", stamp).ok()
}
