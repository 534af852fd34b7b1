//! Wiring that is plainly broken, though every object in it may be ready.
//!
//! The checks are pure, and take manifests or live objects alike. A stack may rely on pods that it does not hold, so
//! they speak only of near misses, and only as warnings.

mod index;
pub(super) mod port;
pub(super) mod selector;
#[cfg(test)]
mod tests;
pub(super) mod webhook;

use serde_json::Value;

use crate::finding::Finding;
use crate::k8s::Service;
use crate::manifest::Json;
use index::Index;

/// The warnings about a set of objects, each with its subject. Objects that name no namespace are taken to be in
/// `default_namespace`.
pub(crate) fn check(objects: &[&Value], default_namespace: &str) -> Vec<Finding> {
    let index = Index::new(objects, default_namespace);
    let mut findings = Vec::new();
    for &object in objects.iter().filter(|object| !object.is_terminating()) {
        match (object.group(), object.kind()) {
            ("", "Service") => findings.extend(check_service(&index, Service(object))),
            ("admissionregistration.k8s.io", _) => findings.extend(webhook::check(&index, object)),
            _ => {}
        }
    }
    findings
}

fn check_service<'a>(index: &Index<'a>, service: Service<'a>) -> Option<Finding> {
    if service.service_type() == "ExternalName" {
        return None;
    }

    let backends = index.selected_by(service)?;
    let finding = if backends.is_empty() {
        selector::check(index, service)?
    } else {
        port::check(index, service, &backends)?
    };
    Some(finding.about(index.key(service.0)))
}
