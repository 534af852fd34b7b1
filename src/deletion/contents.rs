//! What deleting a namespace or a CRD would take along.

use std::collections::HashSet;

use serde_json::Value;

use super::owners::Owners;
use crate::k8s::ocm::Work;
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
/// Kubernetes itself.
pub(crate) fn foreign_contents(
    contents: &Contents,
    deleted: &HashSet<String>,
    install: &InstallId,
) -> Vec<String> {
    let mut owners = Owners::default();
    let mut leaving = deleted.clone();
    for object in &contents.objects {
        owners.add_object(object);
        if object.is_terminating() {
            leaving.insert(object.uid().to_owned());
        }
    }

    let mut foreign: Vec<&Value> = contents.objects.iter().collect();
    foreign.retain(|object| {
        !owners.goes_with(object.uid(), &leaving)
            && !marks::is_stored_for(object, install)
            && !is_automatic(object)
    });

    let mut names: Vec<String> = topmost(foreign)
        .into_iter()
        .map(|object| ObjectKey::of(object).to_string())
        .collect();
    names.sort();
    for kind in &contents.unlisted {
        names.push(format!("any {kind} (could not be listed)"));
    }
    names
}

/// A Deployment speaks for its pods. Objects that own each other in a circle must all be named.
fn topmost(objects: Vec<&Value>) -> Vec<&Value> {
    let uids: HashSet<&str> = objects.iter().map(|object| object.uid()).collect();
    let mut topmost = objects.clone();
    topmost.retain(|object| !object.owner_uids().any(|owner| uids.contains(owner)));
    if topmost.is_empty() { objects } else { topmost }
}

/// Whether the cluster made it by itself, or it only lets a runner work here.
fn is_automatic(object: &Value) -> bool {
    match (object.group(), object.kind()) {
        _ if object.label(Work::FLEET).is_some() => true,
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
    }
}
