//! The pods that the install will bring about, as the cluster would admit them.

use futures::{StreamExt, stream};
use serde_json::Value;

use super::workload::Workload;
use crate::cluster::{ApiError, Resource};
use crate::json::Json;
use crate::k8s::policy;
use crate::preflight::check::Check;
use crate::preflight::cluster::{version, webhooks};
use crate::preflight::context::{AT_ONCE, CheckContext};

/// The minor version from which `spec.resources` is on by default. An older server drops it.
const POD_LEVEL_RESOURCES_SINCE: u64 = 34;

/// The new and changed workloads, in the plan's order.
pub(in crate::preflight) async fn gather<'a>(context: &CheckContext<'a>) -> Vec<Workload<'a>> {
    let workloads = context.shipped.changed().filter_map(Workload::of);
    stream::iter(workloads)
        .map(|workload| admit(context, workload))
        .buffered(AT_ONCE)
        .collect()
        .await
}

async fn admit<'a>(context: &CheckContext<'_>, mut workload: Workload<'a>) -> Workload<'a> {
    if workload.starts_pods && can_ask_server(context, workload.namespace) {
        match dry_run_pod(context, &workload).await {
            Ok(mut admitted) => {
                workload.pod.set("spec", admitted.remove("spec"));
                workload.is_admitted = true;
            }
            Err(error) => workload.refusal = Some(error),
        }
    }

    if !workload.is_admitted {
        let ranges = context
            .after_install(&Resource::LIMIT_RANGES, Some(workload.namespace))
            .await;
        workload.may_be_mutated = ranges.is_err();
        apply_defaults(context, &mut workload, &ranges.unwrap_or_default());
    }

    if !workload.is_admitted || context.shipped.changes_any(&Resource::MUTATING_WEBHOOKS) {
        let mutates = webhooks::mutates_pods(context, workload.namespace).await;
        workload.may_be_mutated |= mutates != Ok(false);
    }
    workload
}

/// Does to the pod what the server would, given the namespace's LimitRanges.
pub(super) fn apply_defaults(
    context: &CheckContext<'_>,
    workload: &mut Workload<'_>,
    ranges: &[Value],
) {
    let server = version::parse(context.cluster.version());
    if server.is_some_and(|server| server.minor < POD_LEVEL_RESOURCES_SINCE) {
        workload.pod.remove("spec.resources");
    }
    policy::apply_defaults(&mut workload.pod, ranges);
}

/// The server's answer counts only where the install does not change what it goes by.
fn can_ask_server(context: &CheckContext<'_>, namespace: &str) -> bool {
    let CheckContext { shipped, skips, .. } = context;
    !skips.check(Check::DRY_RUN)
        && !shipped.is_new_namespace(namespace)
        && !shipped.changes(&Resource::NAMESPACES, None, namespace)
        && !shipped.changes_any(&Resource::LIMIT_RANGES)
}

async fn dry_run_pod(
    context: &CheckContext<'_>,
    workload: &Workload<'_>,
) -> Result<Value, ApiError> {
    let mut pod = workload.pod.clone();
    pod.remove("metadata.name");
    pod.set(
        "metadata.generateName",
        format!("{}-", workload.item.key.name),
    );
    // The class may not exist yet, and priority is worked out apart.
    pod.remove("spec.priorityClassName");
    pod.remove("spec.priority");

    let cluster = context.facts.hurried();
    match cluster.try_create(&Resource::PODS, &pod).await {
        Err(error) if error.message.contains("error looking up service account") => {
            pod.remove("spec.serviceAccount");
            pod.remove("spec.serviceAccountName");
            cluster.try_create(&Resource::PODS, &pod).await
        }
        answer => answer,
    }
}
