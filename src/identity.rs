//! How an object is named, and where it is written.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::Json;

/// What identifies an object in a cluster, whatever version it is read in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ObjectKey {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectKey {
    pub fn new(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.map(Into::into),
            name: name.into(),
        }
    }

    pub fn of(value: &Value) -> Self {
        Self::new(value.group(), value.kind(), value.namespace(), value.name())
    }

    /// The key that it would have if its kind were cluster-scoped.
    pub fn without_namespace(&self) -> Self {
        Self {
            namespace: None,
            ..self.clone()
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// `Deployment/web in shop`. `Display` leaves the namespace out.
    pub fn located(&self) -> String {
        self.namespace.as_ref().map_or_else(
            || self.to_string(),
            |namespace| format!("{self} in {namespace}"),
        )
    }

    /// The words that name this object to kubectl, quoted for a shell: `-n shop deployment web`.
    pub fn kubectl_words(&self) -> String {
        let mut kind = self.kind.to_lowercase();
        if self.group.contains('.') && !self.group.ends_with(".k8s.io") {
            kind = format!("{kind}.{}", self.group);
        }
        let namespace = self
            .namespace
            .iter()
            .flat_map(|namespace| ["-n", namespace.as_str()]);
        crate::text::shell_words(namespace.chain([kind.as_str(), self.name.as_str()]))
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.kind, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub file: Arc<str>,
    pub line: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}
