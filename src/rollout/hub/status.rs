//! What the status of a runner's work says.

use super::works::RunnerOptions;
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::Condition;
use crate::k8s::ocm::Work;
use crate::rollout::message::{REPORT_KEY, VERSION, VERSION_KEY};

/// What the agent is asked to report of the runner's pod.
pub(super) const POD_FIELDS: [(&str, &str); 6] = [
    ("phase", ".status.phase"),
    ("message", ".status.message"),
    (
        "unscheduled",
        r#".status.conditions[?(@.type=="PodScheduled")].message"#,
    ),
    (
        "waiting",
        ".status.containerStatuses[*].state.waiting.reason",
    ),
    (
        "waitingMessage",
        ".status.containerStatuses[*].state.waiting.message",
    ),
    (
        "lastWords",
        ".status.containerStatuses[*].state.terminated.message",
    ),
];

const IMAGE_FIX: &str = "Name this release's image with --runner-image, in a registry that the cluster's nodes can pull from.";

#[derive(Clone, Copy)]
pub(super) struct RunnerWork<'a>(pub Work<'a>);

impl<'a> RunnerWork<'a> {
    fn field(self, name: &str) -> Option<&'a str> {
        let found = self
            .0
            .manifest_statuses()
            .find_map(|status| status.feedback(name));
        found.filter(|text| !text.is_empty())
    }

    /// Sealed, in base64.
    pub fn report(self) -> Option<&'a str> {
        self.field(REPORT_KEY)
    }

    pub fn is_seen_by_agent(self) -> bool {
        Condition::all(self.0.0).next().is_some()
    }

    /// An older hub drops the field that asks for changes to be reported at once.
    pub fn is_watched_by_agent(self) -> bool {
        let mut configs = self.0.0.items("spec.manifestConfigs").iter();
        configs.any(|config| config.text("feedbackScrapeType") == "Watch")
    }

    pub fn has_ended(self) -> bool {
        matches!(self.field("phase"), Some("Succeeded" | "Failed"))
    }

    pub fn other_version(self) -> Option<Finding> {
        let version = self
            .field(VERSION_KEY)
            .filter(|version| *version != VERSION)?;
        let cause = format!("The runner is hubwright {version}, and this is {VERSION}.");
        Some(failed(cause).fix(IMAGE_FIX))
    }

    /// Why the runner has ended with no answer.
    pub fn ended_early(self) -> Option<Finding> {
        if !self.has_ended() {
            return None;
        }
        let mut finding = failed("The runner ended without an answer.");
        let words = self.field("message").or(self.field("lastWords"));
        finding.evidence.extend(
            words
                .into_iter()
                .flat_map(str::lines)
                .take(5)
                .map(str::to_owned),
        );
        Some(
            finding
                .fix("Check that --runner-image is hubwright's, and run the same command again."),
        )
    }

    /// An object of the work that the agent could not make.
    pub fn not_applied(self, options: &RunnerOptions) -> Option<Finding> {
        let (manifest, refusal) = self.0.manifest_statuses().find_map(|manifest| {
            Some((
                manifest,
                manifest.condition("Applied").filter(|it| it.is_false())?,
            ))
        })?;
        let message = refusal.message();
        let fix = if message.contains(&format!("namespaces \"{}\" not found", options.namespace)) {
            "Name a namespace that exists on the cluster with --runner-namespace."
        } else if message.contains("is forbidden: User ") || message.contains("not currently held")
        {
            "On that cluster, give the work agent the permission, with a ClusterRole that has the label \
             open-cluster-management.io/aggregate-to-work=true."
        } else {
            "Allow that object on the cluster, or choose another namespace with --runner-namespace."
        };
        let cause = format!(
            "The work agent cannot make the runner's {}.",
            manifest.kind()
        );
        Some(failed(cause).evidence(message).fix(fix))
    }

    pub fn not_started(self, options: &RunnerOptions) -> Option<Finding> {
        let reason = self.field("waiting")?;
        let evidence = self.field("waitingMessage").unwrap_or(reason);
        match reason {
            "ContainerCreating" | "PodInitializing" => None,
            _ if reason.contains("Image") => {
                let cause = format!("The runner's image {} cannot be pulled.", options.image);
                Some(failed(cause).evidence(evidence).fix(IMAGE_FIX))
            }
            _ => Some(
                failed("The runner's container cannot start.")
                    .evidence(evidence)
                    .fix(IMAGE_FIX),
            ),
        }
    }

    /// It may pass, as when an autoscaler adds a node.
    pub fn not_scheduled(self) -> Option<Finding> {
        let finding = Finding::may_heal(
            FindingId::RunnerFailed,
            "No node has room for the runner's pod.",
        );
        let fix = "It needs a Linux node with 10m of CPU and 64 MiB of memory to spare.";
        Some(finding.evidence(self.field("unscheduled")?).fix(fix))
    }
}

pub(super) fn failed(cause: impl Into<String>) -> Finding {
    Finding::certain(FindingId::RunnerFailed, cause)
}
