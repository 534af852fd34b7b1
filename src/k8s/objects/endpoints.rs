//! Which pods become the endpoints of a Service.

use crate::json::Json;
use crate::k8s::{ContainerPort, Pod, Service, ServicePort, selector};

impl Service<'_> {
    /// Without one, something else keeps its endpoints.
    pub fn has_selector(self) -> bool {
        self.selector().entries("").next().is_some()
    }

    pub fn selects(self, pod: Pod<'_>) -> bool {
        self.has_selector() && selector::has_labels(self.selector(), pod.labels())
    }
}

impl ServicePort<'_> {
    /// Whether its target is this port, by name or by number.
    pub fn targets(self, declared: ContainerPort<'_>) -> bool {
        match self.target().as_str() {
            Some(name) => declared.name() == name,
            None => declared.number() == self.target().as_i64(),
        }
    }
}
