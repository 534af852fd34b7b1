//! An operator that does nothing because another pod holds its leader lease.

use super::search::Operator;
use crate::cluster::Resource;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::Record;
use crate::diagnose::rules::{between, workload};
use crate::finding::FindingId;
use crate::k8s::objects::Lease;
use crate::manifest::Json;

pub(super) fn not_leader(context: &RuleContext<'_>, operator: &Operator<'_>) -> Option<Cause> {
    let attempt = find_line(operator, "attempting to acquire leader lease")?;
    let (first, _) = operator.logs.first()?;
    if find_line(operator, "successfully acquired lease").is_some()
        || !context.is_overdue(first.running_since(), 10)
    {
        return None;
    }

    let lock =
        between(&attempt.raw, "lock=\"", "\"").or(between(&attempt.raw, "leader lease ", "..."))?;
    let (namespace, name) = lock.split_once('/')?;
    let lease = Lease(
        context
            .object(&Resource::LEASES, Some(namespace), name)
            .found()?,
    );
    let holder = lease.holder()?;
    let own_pods = workload::pods_of(context, operator.workload)?.current;
    if own_pods.iter().any(|pod| pod.name() == holder) {
        return None;
    }

    let sentence = format!("The operator waits to become leader: {holder} holds Lease/{name}.");
    let fix = format!(
        "If that pod is gone, the lease passes on within {}s. \
         If it is another copy of the operator, stop one.",
        lease.duration_seconds()
    );
    Some(
        Cause::new(FindingId::OperatorNotLeader, sentence)
            .quoting("log", &attempt.text)
            .fix(fix),
    )
}

fn find_line<'a>(operator: &Operator<'a>, words: &str) -> Option<&'a Record> {
    let mut lines = operator.logs.iter().flat_map(|(_, log)| &log.lines);
    lines.find(|line| line.raw.contains(words))
}
