//! The flags that make a command run on many clusters.

use std::path::PathBuf;

use super::session::dns_label;
use crate::failure::{Failure, Result};
use crate::k8s::ocm::AGENT_NAMESPACE;
use crate::ocm::input::{self, InputFile};
use crate::rollout::Amount;
use crate::rollout::hub::{Choice, RunnerOptions};

/// The release workflow sets this to the image that it publishes.
const RELEASED_IMAGE: Option<&str> = option_env!("HUBWRIGHT_RELEASED_IMAGE");
const BY_CONTEXT: [&str; 2] = ["contexts", "contexts_file"];

#[derive(Clone, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Fleets", group(clap::ArgGroup::new("fleet").multiple(true)))]
pub(super) struct FleetArgs {
    /// Run on these contexts, as names or patterns such as 'edge-*'
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', group = "fleet")]
    pub contexts: Vec<String>,
    /// A file with a context or pattern on each line, and after a context, optionally its cluster's name
    #[arg(long, value_name = "FILE", value_parser = input::file, group = "fleet")]
    pub contexts_file: Option<InputFile>,
    /// Run on these clusters of the hub, as names or patterns
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', group = "fleet", conflicts_with_all = BY_CONTEXT)]
    clusters: Vec<String>,
    /// Run on the hub's clusters that have these labels, such as env=prod
    #[arg(long, value_name = "SELECTOR", value_parser = selector, group = "fleet", conflicts_with_all = BY_CONTEXT, conflicts_with = "clusters")]
    cluster_selector: Option<String>,
    /// Run on the clusters that this placement of the hub chooses
    #[arg(long, value_name = "[NAMESPACE/]NAME", group = "fleet", conflicts_with_all = BY_CONTEXT, conflicts_with_all = ["clusters", "cluster_selector"])]
    placement: Option<String>,
    /// How many clusters to work on at once [default: 10, or 100 through a hub]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000), requires = "fleet")]
    pub parallel: Option<u16>,
    /// The image of hubwright that a hub runs on each cluster [default: this release's]
    #[arg(
        long,
        value_name = "IMAGE",
        env = "HUBWRIGHT_RUNNER_IMAGE",
        hide_env_values = true
    )]
    runner_image: Option<String>,
    /// The namespace that it runs in [default: open-cluster-management-agent]
    #[arg(long, value_name = "NAME", value_parser = dns_label, requires = "fleet", conflicts_with_all = BY_CONTEXT)]
    runner_namespace: Option<String>,
    /// A ClusterRole for it to have, besides what the stack is seen to need
    #[arg(long, value_name = "NAME", requires = "fleet", conflicts_with_all = BY_CONTEXT)]
    runner_role: Option<String>,
}

/// An unset variable in a script must not choose every cluster.
fn selector(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        return Err("it is empty; for every cluster, use --clusters '*'");
    }
    Ok(text.to_owned())
}

impl FleetArgs {
    pub fn is_given(&self) -> bool {
        !self.contexts.is_empty() || self.contexts_file.is_some() || self.choice_on_hub().is_some()
    }

    pub fn choice_on_hub(&self) -> Option<Choice> {
        let names = (!self.clusters.is_empty()).then(|| Choice::Names(self.clusters.clone()));
        names
            .or(self.cluster_selector.clone().map(Choice::Selector))
            .or(self.placement.clone().map(Choice::Placement))
    }

    pub fn runner(&self) -> Result<RunnerOptions> {
        let given = self
            .runner_image
            .as_deref()
            .filter(|image| !image.is_empty());
        let Some(image) = given.or(RELEASED_IMAGE) else {
            let message = "A hub runs hubwright on each cluster, and this build from source has no image of its own.";
            return Err(Failure::bad_input(message)
                .fix("Make one with .ci/image, push it, and name it with --runner-image or $HUBWRIGHT_RUNNER_IMAGE."));
        };
        Ok(RunnerOptions {
            image: image.to_owned(),
            namespace: self
                .runner_namespace
                .clone()
                .unwrap_or(AGENT_NAMESPACE.to_owned()),
            role: self.runner_role.clone(),
        })
    }

    /// The same flags, for a command that is printed for pasting.
    pub fn words(&self) -> Vec<String> {
        let joined = |list: &[String]| (!list.is_empty()).then(|| list.join(","));
        let flags = [
            ("--contexts", joined(&self.contexts)),
            (
                "--contexts-file",
                self.contexts_file.as_ref().map(|file| file.name.clone()),
            ),
            ("--clusters", joined(&self.clusters)),
            ("--cluster-selector", self.cluster_selector.clone()),
            ("--placement", self.placement.clone()),
            (
                "--runner-image",
                self.choice_on_hub().and(self.runner_image.clone()),
            ),
            ("--runner-namespace", self.runner_namespace.clone()),
            ("--runner-role", self.runner_role.clone()),
        ];
        let given = flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        given.flatten().collect()
    }
}

#[derive(Clone, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Fleets")]
pub(super) struct WaveArgs {
    /// How many clusters must be seen working before the next begin, such as 1,10%,100%
    #[arg(long, value_name = "N[%]", value_delimiter = ',', requires = "fleet")]
    pub waves: Vec<Amount>,
    /// Begin no further cluster once more than this many have failed [default: 0]
    #[arg(long, value_name = "N[%]", requires = "fleet")]
    pub max_failures: Option<Amount>,
}

#[derive(Clone, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Fleets")]
pub(super) struct ClusterValuesArg {
    /// A folder with NAME.yaml for each cluster, or a template that may use cluster.name, .labels and .claims
    #[arg(
        long = "cluster-values",
        id = "cluster_values",
        value_name = "PATH",
        requires = "fleet"
    )]
    pub path: Option<PathBuf>,
}
