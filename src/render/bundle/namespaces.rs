//! Making the namespaces that components name, where nothing else does.

use std::collections::BTreeSet;

use serde_json::json;

use super::scope::Scope;
use crate::cluster::Resource;
use crate::manifest::Object;
use crate::render::env::RenderEnv;
use crate::stack::{Component, Stack};

/// Adds a component for each such namespace, and has the components in it wait for that.
pub(super) async fn add_missing(env: &dyn RenderEnv, scope: &Scope<'_>, stack: &mut Stack) {
    for namespace in unprovided(stack) {
        let name = format!("namespace:{namespace}");
        let is_used = stack
            .components
            .iter()
            .any(|component| is_at_work_in(component, &namespace));
        // Once we have made it, it stays part of the install.
        let is_needed = scope.has_installed(&name) || (is_used && is_absent(env, &namespace).await);
        if !is_needed {
            continue;
        }

        for component in &mut stack.components {
            if is_at_work_in(component, &namespace) {
                component.needs.push(name.clone());
            }
        }
        let metadata = json!({"name": namespace, "annotations": {"hubwright/create-only": "true"}});
        let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let objects = vec![Object::generated(object, &scope.bundle.file)];
        stack.components.insert(
            0,
            Component {
                name,
                objects,
                ..Component::default()
            },
        );
    }
}

fn is_at_work_in(component: &Component, namespace: &str) -> bool {
    component.namespace.as_deref() == Some(namespace) && component.skipped.is_none()
}

/// The components' namespaces, less those that an install or a manifest makes, or that the bundle requires.
fn unprovided(stack: &Stack) -> BTreeSet<String> {
    let components = stack.components.iter();
    let mut namespaces: BTreeSet<String> = components
        .filter_map(|component| component.namespace.clone())
        .collect();

    for install in stack.with_used() {
        namespaces.remove(&install.id.namespace);
    }
    for key in stack
        .objects()
        .map(Object::key)
        .filter(|key| key.is_namespace())
    {
        namespaces.remove(&key.name);
    }
    namespaces.retain(|namespace| !stack.requires.namespaces.contains(namespace));
    namespaces
}

/// Only a definite answer counts: someone who may not read namespaces may well work in one.
async fn is_absent(env: &dyn RenderEnv, namespace: &str) -> bool {
    match env.cluster() {
        Some(cluster) => matches!(
            cluster.get(&Resource::NAMESPACES, None, namespace).await,
            Ok(None)
        ),
        None => false,
    }
}
