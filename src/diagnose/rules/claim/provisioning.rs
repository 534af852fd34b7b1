//! A PVC whose provisioner fails, or does nothing.

use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::{RuleContext, times};
use crate::diagnose::rules::created;
use crate::finding::FindingId;
use crate::k8s::Pvc;
use crate::k8s::objects::{Event, StorageClass};
use crate::manifest::Json;

const CSI_DRIVERS: Resource =
    Resource::cluster_wide("storage.k8s.io", "v1", "CSIDriver", "csidrivers");
/// Set once the PVC has been handed to its provisioner.
const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";

pub(super) fn failure<'a>(context: &RuleContext<'a>, pvc: Pvc<'_>) -> Option<Event<'a>> {
    let reasons = ["ProvisioningFailed", "FailedBinding", "VolumeMismatch"];
    context.warning(pvc.0, &reasons).map(Event)
}

pub(super) fn of_failure(event: Event<'_>) -> Cause {
    let sentence = format!(
        "No volume can be made for the PVC: {}",
        summary(event.message())
    );
    Cause::new(FindingId::ClaimUnbound, sentence)
        .quoting("event", event.message())
        .fix("Correct what the provisioner names, in the PVC or in its storage class.")
}

pub(super) fn explain(
    context: &RuleContext<'_>,
    pvc: Pvc<'_>,
    class: StorageClass<'_>,
    failure: Option<Event<'_>>,
) -> Option<Cause> {
    // An early "not found" is the class, which was applied a moment after the PVC.
    if let Some(event) = failure
        && (!event.message().contains("not found") || times(event.0) > 2)
    {
        return Some(of_failure(event));
    }
    if pvc.0.annotation(PROVISIONER).is_none() || !context.is_overdue(created(pvc.0), 4) {
        return None;
    }

    let provisioner = class.provisioner();
    let sentence = format!(
        "The provisioner {provisioner} of StorageClass/{} has not made a volume.",
        class.name()
    );
    let cause = Cause::new(FindingId::ClaimUnbound, sentence)
        .fix("Install that provisioner or see why it does not run, or use another storage class.");

    // The name of a CSI driver has no slash.
    if !provisioner.contains('/') && context.object(&CSI_DRIVERS, None, provisioner).is_absent() {
        return Some(cause.remark("No CSI driver of that name is registered."));
    }
    context.is_overdue(created(pvc.0), 20).then_some(cause)
}
