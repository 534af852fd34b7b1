//! Why a pod that fits no node now may be placed all the same.

use super::workload::Workload;
use crate::cluster::Resource;
use crate::k8s::objects::Placement;
use crate::k8s::policy::{PodResources, PriorityClass, Taint};
use crate::k8s::scheduling::FilterFailure;
use crate::k8s::{Node, Pod};
use crate::preflight::context::CheckContext;

/// A sentence that makes a refusal a warning.
pub(super) type Doubt = Option<&'static str>;

const STACK_EDITS_NODES: &str = "The stack may change nodes once it runs.";
/// Labels that nothing changes on a node.
const FIXED_LABELS: [&str; 3] = [
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "kubernetes.io/hostname",
];

pub(super) struct NodeDoubts<'a> {
    context: &'a CheckContext<'a>,
    stack_edits_nodes: bool,
    /// Of the pods that stay.
    pub lowest_priority: i64,
}

impl<'a> NodeDoubts<'a> {
    pub fn new(context: &'a CheckContext<'a>) -> Self {
        Self {
            context,
            stack_edits_nodes: context.shipped.may_edit(&Resource::NODES),
            lowest_priority: 0,
        }
    }

    /// Why this failure may be gone by the time that the pod is scheduled.
    pub fn about(&self, workload: &Workload<'_>, node: Node<'_>, failure: &FilterFailure) -> Doubt {
        match failure {
            _ if failure.is_transient() => Some("Nodes usually leave that state by themselves."),
            FilterFailure::Selector { key, .. } | FilterFailure::Affinity { key, .. } => {
                self.about_label(node, key)
            }
            FilterFailure::Taint { key, .. } => self.about_taint(workload, key),
            FilterFailure::TooLarge { resource, .. } | FilterFailure::NoRoom { resource, .. }
                if resource.contains('/') =>
            {
                self.about_extended_resource(node)
            }
            _ => None,
        }
    }

    fn about_label(&self, node: Node<'_>, key: &str) -> Doubt {
        if FIXED_LABELS.iter().any(|fixed| key.ends_with(fixed)) {
            return None;
        }
        // An operator may bring in feature discovery, whose labels have a domain of their own.
        let is_discovered = key.contains('/')
            && !key.starts_with("node-role.")
            && self.context.shipped.has_custom_resources();
        still_starting(node)
            .or((self.stack_edits_nodes || is_discovered).then_some(STACK_EDITS_NODES))
    }

    fn about_taint(&self, workload: &Workload<'_>, key: &str) -> Doubt {
        let pod = Pod(&workload.pod);
        let gets_toleration =
            !pod.runtime_class().is_empty() || PodResources(pod).requests().contains_key(key);

        if self.stack_edits_nodes && !key.starts_with("node-role.") {
            Some(STACK_EDITS_NODES)
        } else if gets_toleration && !workload.is_admitted {
            Some("The cluster may add the toleration.")
        } else {
            workload.mutation_doubt()
        }
    }

    fn about_extended_resource(&self, node: Node<'_>) -> Doubt {
        let shipped = &self.context.shipped;
        let may_bring_plugin = self.stack_edits_nodes
            || shipped.has_custom_resources()
            || !shipped.all(&Resource::DAEMON_SETS).is_empty();
        still_starting(node)
            .or(may_bring_plugin.then_some("The stack may bring the plugin that offers it."))
    }

    /// For a pod that only other pods keep out.
    pub async fn about_preemption(&self, workload: &Workload<'_>) -> Doubt {
        let priority = self.priority_of(workload).await;
        let may_preempt = priority.is_none_or(|priority| priority > self.lowest_priority);
        may_preempt.then_some("Its priority may push other pods out.")
    }

    /// `None` if it cannot be told.
    async fn priority_of(&self, workload: &Workload<'_>) -> Option<i64> {
        let classes = self
            .context
            .after_install(&Resource::PRIORITY_CLASSES, None)
            .await
            .ok()?;
        let mut classes = classes.iter().map(PriorityClass);
        match workload.template().priority_class() {
            "" => classes
                .find(|class| class.is_default())
                .map_or(Some(0), PriorityClass::value),
            name => classes.find(|class| class.name() == name)?.value(),
        }
    }
}

/// Why the default scheduler's rules may not be the ones that count.
pub(super) fn about_scheduler(workload: &Workload<'_>) -> Doubt {
    let placement = Placement(&workload.pod);
    if placement.has_own_scheduler() {
        Some("It has a scheduler of its own, whose rules may differ.")
    } else if !placement.gates().is_empty() {
        Some("Whatever lifts its scheduling gate may provide a node.")
    } else {
        None
    }
}

fn still_starting(node: Node<'_>) -> Doubt {
    Taint::all(node)
        .any(|taint| taint.key.ends_with("/uninitialized"))
        .then_some("The node is still being set up.")
}
