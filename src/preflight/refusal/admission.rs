//! Refusals by authorization, and by the admission plugins that are built into the server.

use super::invalid::quote;
use crate::cluster::{ApiError, Resource};
use crate::finding::{Finding, FindingId};
use crate::k8s::Pvc;
use crate::plan::Item;
use crate::preflight::CheckContext;

/// `None` if the run changes what the refusal goes by, or it is about something that is yet to come or go.
pub(super) fn finding(
    context: &CheckContext<'_>,
    item: &Item,
    error: &ApiError,
) -> Option<Finding> {
    let (planned, message) = (&context.shipped, error.message.as_str());
    let changes_limits = planned.changes_any(&Resource::LIMIT_RANGES);

    let finding =
        if error.is_forbidden() || message.contains("is attempting to grant RBAC permissions") {
            let namespace = item.key.namespace.as_deref();
            (!namespace.is_some_and(|name| planned.is_new_namespace(name))).then(permission_missing)
        } else if item.key.is("", "Pod") {
            // The server counts the pods that this install replaces; the checks of pods do not.
            None
        } else if message.contains("exceeded quota") || message.contains("failed quota") {
            (!changes_limits && !planned.changes_any(&Resource::QUOTAS)).then(quota_exceeded)
        } else if message.contains(" usage per ") {
            (!changes_limits).then(outside_limit_range)
        } else if message.contains("only dynamically provisioned pvc can be resized") {
            (!planned.changes_any(&Resource::STORAGE_CLASSES)).then(|| pvc_cannot_grow(item))
        } else {
            None
        };
    Some(finding?.evidence(quote(item, error)))
}

fn permission_missing() -> Finding {
    Finding::certain(
        FindingId::RightsMissing,
        "You lack a permission that this install needs.",
    )
    .fix("Ask for the permission named above, or use another context.")
}

fn quota_exceeded() -> Finding {
    Finding::certain(
        FindingId::QuotaExceeded,
        "A quota of the namespace does not allow it.",
    )
    .fix("Ask for less, or have the quota raised.")
}

fn outside_limit_range() -> Finding {
    Finding::certain(
        FindingId::LimitRange,
        "A limit range of the namespace does not allow it.",
    )
    .fix("Ask for an amount within the range.")
}

fn pvc_cannot_grow(item: &Item) -> Finding {
    let finding = Finding::certain(FindingId::ImmutableField, "The PVC's StorageClass does not let it grow.")
        .fix("Undo the change of size, or set allowVolumeExpansion in the StorageClass if its driver can do that.");
    let size = item
        .live
        .as_ref()
        .and_then(|live| Pvc(live).requested_storage().as_str());
    match (size, Pvc(&item.object.value).requested_storage().as_str()) {
        (Some(size), Some(wanted)) => finding.evidence(format!(
            "spec.resources.requests.storage: {size} in the cluster, {wanted} in the source"
        )),
        _ => finding,
    }
}
