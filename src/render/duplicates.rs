//! Objects that are written twice.

use std::collections::HashMap;

use crate::finding::{Finding, FindingId};
use crate::k8s::kinds;
use crate::manifest::{Json, Object, ObjectKey};
use crate::stack::Stack;

/// Leaves one of each, in the first one's place. As with kubectl, the last one written wins.
pub(super) fn collapse(stack: &mut Stack) {
    // Each object with its component's index, and by key its own index here.
    let mut kept: Vec<(usize, Object)> = Vec::new();
    let mut places: HashMap<ObjectKey, usize> = HashMap::new();

    for (index, component) in stack.components.iter_mut().enumerate() {
        // A hook may rightly come twice, before and after.
        if component.hook.is_some() {
            continue;
        }
        let namespace = component.namespace.as_ref().unwrap_or(&stack.id.namespace);
        for object in std::mem::take(&mut component.objects) {
            let place = *places
                .entry(placed_key(&object, namespace))
                .or_insert(kept.len());
            match kept.get_mut(place) {
                Some((_, first)) => stack.findings.extend(replace(first, object)),
                None => kept.push((index, object)),
            }
        }
    }

    for (index, object) in kept {
        if let Some(component) = stack.components.get_mut(index) {
            component.objects.push(object);
        }
    }
}

fn placed_key(object: &Object, default_namespace: &str) -> ObjectKey {
    let mut key = object.key();
    if kinds::is_cluster_wide(&key.group, &key.kind) {
        key.namespace = None;
    } else if key.namespace.is_none() {
        key.namespace = Some(default_namespace.to_owned());
    }
    key
}

/// A finding if the two differ in more than whether they spell their namespace out.
fn replace(first: &mut Object, mut second: Object) -> Option<Finding> {
    second.value.remove("metadata.namespace");
    if let Some(namespace) = first.value.namespace() {
        second.value.set("metadata.namespace", namespace);
    }
    if first.value == second.value {
        return None;
    }

    let cause = format!(
        "{} is defined twice, and differently.",
        second.key().located()
    );
    let finding = Finding::certain(FindingId::DuplicateObject, cause)
        .about(second.key())
        .at(second.origin.clone())
        .evidence(format!("first at {}", first.origin))
        .evidence(format!("again at {}", second.origin))
        .fix("Keep one of the two, or rename one.");
    *first = second;
    Some(finding)
}
