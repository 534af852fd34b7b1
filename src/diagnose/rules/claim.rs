//! Why a claim has no volume.

use serde_json::Value;

use super::{created, near_miss, place};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, summary};
use crate::diagnose::context::{Lookup, RuleContext, times};
use crate::k8s::quantity;
use crate::manifest::Json;
use crate::text;

const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

fn claim_names(pod: &Value) -> impl Iterator<Item = String> {
    pod.items("spec.volumes")
        .iter()
        .filter_map(|volume| match volume.get("ephemeral") {
            Some(_) => Some(format!("{}-{}", pod.name(), volume.text("name"))),
            None => Some(
                volume
                    .at("persistentVolumeClaim.claimName")
                    .as_str()?
                    .to_owned(),
            ),
        })
}

pub(super) fn of_pod(inquiry: &RuleContext<'_>, pod: &Value) -> Vec<Cause> {
    let Some(claims) = inquiry.list(&Resource::CLAIMS, pod.namespace()) else {
        return Vec::new();
    };
    let of_claim = |name: String| match claims.iter().find(|claim| claim.name() == name) {
        Some(claim) => super::explain(inquiry, claim)
            .into_iter()
            .map(|cause| cause.linked("needs"))
            .next(),
        None => inquiry.is_overdue(created(pod), 2).then(|| {
            let instead = near_miss(&name, &claims)
                .map(|near| format!(" There is one named {near}."))
                .unwrap_or_default();
            Cause::new(
                "claim-missing",
                format!(
                    "PersistentVolumeClaim/{name} does not exist{}.",
                    place(pod.namespace())
                ),
            )
            .fix(format!("Create it, or correct claimName.{instead}"))
        }),
    };
    Vec::from_iter(claim_names(pod).find_map(of_claim))
}

/// Which nodes each of the pod's volumes is tied to.
pub(super) fn whereabouts(inquiry: &RuleContext<'_>, pod: &Value) -> Vec<String> {
    let tie = |name: String| {
        let claim = inquiry
            .object(&Resource::CLAIMS, pod.namespace(), &name)
            .found()?;
        let volume = inquiry
            .object(&Resource::VOLUMES, None, claim.text("spec.volumeName"))
            .found()?;
        let term = volume
            .items("spec.nodeAffinity.required.nodeSelectorTerms")
            .first()?
            .items("matchExpressions")
            .first()?;
        let (key, wanted) = (term.text("key"), text::list(term.texts("values"), 3));
        let nodes = inquiry.all(&Resource::NODES, None);
        let actual: std::collections::BTreeSet<_> = nodes
            .iter()
            .map(|node| node.label(key).unwrap_or("none"))
            .collect();
        Some(format!(
            "PersistentVolume/{} of claim {name} needs {key}={wanted}; the nodes have {}.",
            volume.name(),
            text::list(actual, 4)
        ))
    };
    claim_names(pod).filter_map(tie).collect()
}

pub(super) fn explain(inquiry: &RuleContext<'_>, claim: &Value) -> Option<Cause> {
    let unbound = |sentence: String| Cause::new("claim-unbound", sentence);
    let volume = claim.text("spec.volumeName");
    match claim.text("status.phase") {
        "Bound" => return None,
        "Lost" => {
            return Some(
                unbound(format!("The claim has lost its volume {volume}."))
                    .fix("Restore the volume, or delete the claim and start afresh."),
            );
        }
        _ => {}
    }
    if !volume.is_empty() {
        let why = match inquiry.object(&Resource::VOLUMES, None, volume) {
            Lookup::Absent => "does not exist".to_owned(),
            lookup => mismatch(claim, lookup.found()?)?,
        };
        let cause = unbound(format!(
            "The claim asks for PersistentVolume/{volume}, which {why}."
        ))
        .fix("Correct spec.volumeName, or the volume.");
        return inquiry.is_overdue(created(claim), 2).then_some(cause);
    }
    let failure = inquiry.warning(
        claim,
        &["ProvisioningFailed", "FailedBinding", "VolumeMismatch"],
    );
    let of_failure = |event: &Value| {
        unbound(format!(
            "No volume can be made for the claim: {}",
            summary(event.text("message"))
        ))
        .quoting("event", event.text("message"))
        .fix("Correct what the provisioner names, in the claim or in its storage class.")
    };
    let Some(classes) = inquiry.list(&Resource::STORAGE_CLASSES, None) else {
        return failure.map(of_failure);
    };
    let name = claim.at("spec.storageClassName").as_str();
    let class = classes.iter().find(|class| Some(class.name()) == name);
    let provisioner = class.map_or("", |class| class.text("provisioner"));
    if class.is_none() || provisioner == "kubernetes.io/no-provisioner" {
        let volumes = inquiry.list(&Resource::VOLUMES, None)?;
        if volumes
            .iter()
            .any(|volume| mismatch(claim, volume).is_none())
            || !inquiry.is_overdue(created(claim), 1)
        {
            return None;
        }
        let of_class = volumes
            .iter()
            .filter(|volume| volume.text("spec.storageClassName") == name.unwrap_or_default());
        let misses: Vec<String> = of_class
            .filter_map(|volume| {
                Some(format!(
                    "PersistentVolume/{} {}.",
                    volume.name(),
                    mismatch(claim, volume)?
                ))
            })
            .take(3)
            .collect();
        if class.is_none() && name != Some("") && (misses.is_empty() || name.is_none()) {
            return Some(without_class(name, &classes).remarks(misses));
        }
        let size = claim.text("spec.resources.requests.storage");
        let cause = unbound(format!(
            "No free PersistentVolume matches the claim ({size}), and nothing makes one."
        ))
        .remarks(misses);
        return Some(
            cause.fix(
                "Create a volume that matches, or name a storage class that has a provisioner.",
            ),
        );
    }
    if let Some(event) =
        failure.filter(|event| !event.text("message").contains("not found") || times(event) > 2)
    {
        return Some(of_failure(event));
    }
    let is_asked = claim
        .annotation("volume.kubernetes.io/storage-provisioner")
        .is_some();
    if !is_asked || !inquiry.is_overdue(created(claim), 4) {
        return None;
    }
    const DRIVERS: Resource =
        Resource::cluster_wide("storage.k8s.io", "v1", "CSIDriver", "csidrivers");
    let is_unregistered =
        inquiry.object(&DRIVERS, None, provisioner).is_absent() && !provisioner.contains('/');
    (is_unregistered || inquiry.is_overdue(created(claim), 20)).then(|| {
        unbound(format!(
            "The provisioner {provisioner} of StorageClass/{} has not made a volume.",
            name.unwrap_or_default()
        ))
        .remarks(is_unregistered.then(|| "No CSI driver of that name is registered.".to_owned()))
        .fix("Install that provisioner or see why it does not run, or use another storage class.")
    })
}

fn without_class(name: Option<&str>, classes: &[&Value]) -> Cause {
    let known = match classes {
        [] => "The cluster has no storage classes at all.".to_owned(),
        _ => format!(
            "The cluster has: {}.",
            text::list(classes.iter().map(|class| class.name()), 6)
        ),
    };
    let fix = match (name, classes.first()) {
        (_, None) => {
            "Install a storage provisioner and make its class the default, or create a PersistentVolume by hand."
                .to_owned()
        }
        (Some(name), Some(first)) => {
            let near = near_miss(name, classes).unwrap_or_else(|| first.name().to_owned());
            format!("Create that class, or set storageClassName to one that exists, such as {near}.")
        }
        (None, Some(first)) => {
            let command = kubectl(None, &["annotate", "storageclass", first.name(), &format!("{DEFAULT_CLASS}=true")]);
            format!("Set storageClassName, or make a class the default:{command}")
        }
    };
    let sentence = name.map_or_else(
        || "The claim names no storage class, and the cluster has no default one.".to_owned(),
        |name| format!("StorageClass/{name} does not exist."),
    );
    Cause::new("no-storage-class", sentence)
        .remark(known)
        .fix(fix)
}

/// Why the volume cannot serve the claim.
fn mismatch(claim: &Value, volume: &Value) -> Option<String> {
    let (holder, class) = (
        volume.at("spec.claimRef"),
        volume.text("spec.storageClassName"),
    );
    let is_ours =
        holder.text("name") == claim.name() && ["", claim.uid()].contains(&holder.text("uid"));
    let size = volume.at("spec.capacity.storage");
    let lacking = claim.texts("spec.accessModes").find(|mode| {
        volume
            .texts("spec.accessModes")
            .all(|offered| offered != *mode)
    });
    if holder.is_object() && !is_ours {
        Some(format!(
            "is {}, for the claim {}/{}",
            volume.text("status.phase"),
            holder.text("namespace"),
            holder.text("name")
        ))
    } else if class != claim.text("spec.storageClassName") {
        Some(format!("has the storage class \"{class}\""))
    } else if quantity::millis(size) < quantity::millis(claim.at("spec.resources.requests.storage"))
    {
        Some(format!("holds only {}", size.text("")))
    } else if !crate::k8s::selector::selects(
        claim.at("spec.selector"),
        volume.at("metadata.labels"),
    ) {
        Some("lacks the labels that the claim selects".into())
    } else {
        lacking.map(|mode| format!("does not offer {mode}"))
    }
}
