//! Which kinds have namespaces, and so which namespace each object goes to.

use serde_json::Value;

use crate::cluster::{Discovery, Resource};
use crate::k8s::kinds;
use crate::manifest::Json;
use crate::stack::Stack;

/// The kinds that a stack's own CRDs define, and those that the cluster serves if there is one to ask.
pub(crate) struct Scopes<'a> {
    defined: Vec<Resource>,
    discovery: Option<&'a Discovery>,
}

impl<'a> Scopes<'a> {
    pub fn of(stack: &Stack, discovery: Option<&'a Discovery>) -> Self {
        let crds = stack.objects().filter(|object| object.key().is_crd());
        Self {
            defined: crds
                .flat_map(|crd| Resource::defined_by(&crd.value))
                .collect(),
            discovery,
        }
    }

    /// What serves the object's kind and version, or will once the stack's CRDs are applied.
    pub fn resource_of(&self, object: &Value) -> Option<&Resource> {
        let (api_version, kind) = (object.api_version(), object.kind());
        let mut defined = self.defined.iter();
        defined
            .find(|resource| resource.serves(api_version, kind))
            .or_else(|| self.discovery?.exact(api_version, kind))
    }

    /// The namespace that an object goes to: its own, else `default`, and none if its kind is cluster-scoped.
    /// A kind that nobody knows yet is taken to have namespaces.
    pub fn namespace_of<'n>(&self, object: &'n Value, default: &'n str) -> Option<&'n str> {
        let (group, kind) = (object.group(), object.kind());
        let any_version = self
            .resource_of(object)
            .or_else(|| self.discovery?.preferred(group, kind));
        let is_namespaced = match any_version {
            Some(resource) => resource.namespaced,
            None => !kinds::is_cluster_wide(group, kind),
        };
        is_namespaced.then(|| object.namespace().unwrap_or(default))
    }

    /// Writes `namespace_of` into the object.
    pub fn place(&self, object: &mut Value, default: &str) {
        match self.namespace_of(object, default).map(str::to_owned) {
            Some(namespace) => object.set("metadata.namespace", namespace),
            None => drop(object.remove("metadata.namespace")),
        }
    }
}
