//! Who a container runs as, and what it may do.

use crate::json::Json;
use crate::k8s::{Container, Pod};

/// A container's securityContext over its pod's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Security<'a> {
    pub pod: Pod<'a>,
    pub container: Container<'a>,
}

impl Security<'_> {
    /// `None` if only the image knows.
    pub fn user(self) -> Option<i64> {
        let status = self.pod.container_status(self.container.name());
        (self.container.security_context().int("runAsUser"))
            .or(self.pod.security_context().int("runAsUser"))
            .or(status.and_then(|status| status.0.int("user.linux.uid")))
    }

    pub fn is_known_not_to_be_root(self) -> bool {
        let own = self.container.security_context().at("runAsNonRoot");
        let of_pod = self.pod.security_context().is_true("runAsNonRoot");
        self.user().is_some_and(|user| user != 0) || own.as_bool().unwrap_or(of_pod)
    }

    pub fn fs_group(self) -> Option<i64> {
        self.pod.security_context().int("fsGroup")
    }

    pub fn has_read_only_root(self) -> bool {
        let context = self.container.security_context();
        context.is_true("readOnlyRootFilesystem")
    }

    pub fn adds(self, capability: &str) -> bool {
        self.lists("capabilities.add", capability)
    }

    /// Whether root would have this capability but for the spec.
    pub fn drops(self, capability: &str) -> bool {
        self.lists("capabilities.drop", capability) && !self.adds(capability)
    }

    fn lists(self, field: &str, capability: &str) -> bool {
        let mut listed = self.container.security_context().texts(field);
        listed.any(|name| {
            name.eq_ignore_ascii_case("ALL") || name.trim_start_matches("CAP_") == capability
        })
    }
}
