//! What deleting a namespace or a CRD would take along.

use std::collections::HashSet;

use serde_json::Value;

use super::owners::Owners;
use crate::manifest::{Json, ObjectKey};
use crate::release::marks;
use crate::stack::InstallId;

/// The objects in a namespace, or of a CRD's kind. Their metadata is enough.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub objects: Vec<Value>,
    /// The kinds that could not be listed. They may hold anything.
    pub unlisted: Vec<String>,
}

/// Names the contents that are not the install's: neither among the `deleted` UIDs, nor owned by them, nor made by
/// Kubernetes itself. What a foreign object owns is left to be told by its owner.
pub(crate) fn foreign_contents(
    contents: &Contents,
    deleted: &HashSet<String>,
    install: &InstallId,
) -> Vec<String> {
    let mut owners = Owners::default();
    for object in &contents.objects {
        owners.add_object(object);
    }
    let inside: HashSet<&str> = contents.objects.iter().map(Json::uid).collect();

    let mut foreign = Vec::new();
    for object in &contents.objects {
        let is_told_by_owner = object.owner_uids().any(|owner| inside.contains(owner));
        let is_ours =
            owners.goes_with(object.uid(), deleted) || marks::is_stored_for(object, install);
        if !is_ours && !is_told_by_owner && !is_automatic(object) {
            foreign.push(ObjectKey::of(object).to_string());
        }
    }
    foreign.sort();
    foreign.extend(
        contents
            .unlisted
            .iter()
            .map(|kind| format!("any {kind} (could not be listed)")),
    );
    foreign
}

/// Whether the cluster made it by itself, or is removing it already.
fn is_automatic(object: &Value) -> bool {
    let by_kind = match (object.group(), object.kind()) {
        ("", "ServiceAccount") => object.name() == "default",
        ("", "ConfigMap") => matches!(
            object.name(),
            "kube-root-ca.crt" | "openshift-service-ca.crt"
        ),
        ("", "Secret") => {
            object.annotation("kubernetes.io/service-account.name") == Some("default")
        }
        // Endpoints mirror a Service, and a Lease lapses by itself.
        ("", "Endpoints") | ("coordination.k8s.io", "Lease") => true,
        _ => false,
    };
    by_kind || object.is_terminating()
}
