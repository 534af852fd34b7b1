//! Objects that are written twice.

use std::collections::HashMap;

use crate::finding::Finding;
use crate::manifest::{Json, Object, ObjectKey};
use crate::stack::Stack;

/// Leaves one of each, in the first one's place. As with kubectl, the last one written wins.
pub(super) fn collapse(stack: &mut Stack) {
    let mut places: HashMap<ObjectKey, (usize, usize)> = HashMap::new();
    let mut kept: Vec<Vec<Object>> = stack.components.iter().map(|_| Vec::new()).collect();
    // A hook may rightly come twice, before and after.
    for (index, component) in stack
        .components
        .iter_mut()
        .enumerate()
        .filter(|(_, component)| component.hook.is_none())
    {
        let namespace = component.namespace.as_ref().unwrap_or(&stack.id.namespace);
        for mut object in std::mem::take(&mut component.objects) {
            let mut key = object.key();
            key.namespace = if crate::k8s::kinds::is_cluster_wide(&key.group, &key.kind) {
                None
            } else {
                key.namespace.or_else(|| Some(namespace.clone()))
            };
            if let Some(first) = places
                .get(&key)
                .and_then(|(component, place)| kept.get_mut(*component)?.get_mut(*place))
            {
                object.value.remove("metadata.namespace");
                first
                    .value
                    .namespace()
                    .into_iter()
                    .for_each(|namespace| object.value.set("metadata.namespace", namespace));
                if first.value != object.value {
                    stack.findings.push(differs(first, &object));
                    *first = object;
                }
            } else if let Some(objects) = kept.get_mut(index) {
                places.insert(key, (index, objects.len()));
                objects.push(object);
            }
        }
    }
    stack
        .components
        .iter_mut()
        .zip(kept)
        .for_each(|(component, objects)| component.objects.extend(objects));
}

fn differs(first: &Object, second: &Object) -> Finding {
    Finding::certain(
        "duplicate-object",
        format!(
            "{} is defined twice, and differently.",
            second.key().located()
        ),
    )
    .about(second.key())
    .at(second.origin.clone())
    .evidence(format!("first at {}", first.origin))
    .evidence(format!("again at {}", second.origin))
    .fix("Keep one of the two, or rename one.")
}
