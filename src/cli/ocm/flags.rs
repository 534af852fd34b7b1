//! The flags that several OCM commands share.

use std::time::Duration;

use crate::cli::options::{PlanArgs, PreflightArgs, WaitArgs};
use clap::{Arg, ArgAction};

use crate::cli::Session;
use crate::cli::session::dns_label;
use crate::cli::source::SourceArgs;
use crate::failure::{Failure, Result};
use crate::ocm::RunMode;
use crate::ocm::hub::token::{self, TokenOptions};
use crate::ocm::input::{self, InputFile};
use crate::ocm::operator::gates::{self, GateChoice};
use crate::ocm::operator::options::{QOS_CLASSES, SharedOptions};
use crate::ocm::operator::{ImageOptions, Run, bundle_tag};
use crate::{install, text};

/// Lets a switch take `=true` or `=false`, as every switch of a Go program does.
pub(super) fn go_switch(argument: Arg) -> Arg {
    if !matches!(argument.get_action(), ArgAction::SetTrue) {
        return argument;
    }
    let default = argument
        .get_default_values()
        .first()
        .cloned()
        .unwrap_or_else(|| "false".into());
    let valued = argument
        .action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true");
    let parsed = valued
        .default_value(default)
        .value_parser(clap::builder::BoolishValueParser::new());
    parsed
        .value_name("BOOL")
        .hide_default_value(true)
        .hide_possible_values(true)
}

/// The engine's flags, for the commands that install.
#[derive(clap::Args)]
#[command(next_help_heading = "Installing")]
pub(super) struct EngineArgs {
    #[command(flatten)]
    waiting: WaitArgs,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    preflight: PreflightArgs,
}

impl EngineArgs {
    /// A run that neither waits nor forces.
    pub fn into_run(self, session: &Session) -> Run {
        let mut install = install::Options {
            plan: self.plan.into(),
            preflight: self.preflight.into(),
            ..install::Options::default()
        };
        install.apply.waiting = self.waiting.into();
        Run {
            mode: run_mode(session),
            install,
            ..Run::default()
        }
    }
}

pub(super) fn run_mode(session: &Session) -> RunMode {
    if session.globals.dry_run {
        RunMode::DryRun
    } else {
        RunMode::Write
    }
}

#[derive(clap::Args)]
pub(super) struct Clusters {
    /// The managed clusters
    #[arg(short = 'c', long, visible_alias = "cluster", value_name = "NAME", value_delimiter = ',', value_parser = input::cluster_name)]
    clusters: Vec<String>,
}

impl Clusters {
    /// Each once, in the order given.
    pub fn names(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        self.clusters
            .iter()
            .filter(|name| seen.insert(*name))
            .cloned()
            .collect()
    }

    pub fn required(&self) -> Result<Vec<String>> {
        if self.clusters.is_empty() {
            return Err(Failure::bad_input("Name a cluster with --clusters."));
        }
        Ok(self.names())
    }
}

#[derive(clap::Args)]
pub(super) struct ManifestArgs {
    /// Files, folders or URLs with the manifests, or - for standard input
    #[arg(
        short,
        long,
        value_name = "FILE",
        value_delimiter = ',',
        required = true
    )]
    filename: Vec<String>,
    /// Read the folders below a folder too [default: true]
    #[arg(short = 'R', long, action = clap::ArgAction::SetTrue, default_value = "true")]
    recursive: bool,
}

impl ManifestArgs {
    pub async fn read(self, session: &Session) -> Result<Vec<serde_json::Value>> {
        let stack = SourceArgs::of(self.filename, self.recursive)
            .load(session, None)
            .await?;
        Ok(stack.objects().map(|object| object.value.clone()).collect())
    }
}

pub(super) fn placement_name(text: &str) -> Result<(String, String), String> {
    let (namespace, name) = text.split_once('/').ok_or("write it as NAMESPACE/NAME")?;
    Ok((dns_label(namespace)?, name.to_owned()))
}

// Which images to run.
#[derive(clap::Args)]
pub(super) struct ImageArgs {
    /// The prefix of every image [default: as installed, else quay.io/open-cluster-management]
    #[arg(long, value_name = "REGISTRY", value_parser = text::parse_registry)]
    image_registry: Option<String>,
    /// The version of OCM: 1.1.0 to 1.3.1, default (1.3.1) or latest
    #[arg(long, value_name = "VERSION", value_parser = bundle_tag)]
    bundle_version: Option<String>,
    /// A JSON file whose key "ocm" gives the images' tag
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    bundle_version_overrides: Option<InputFile>,
}

impl From<ImageArgs> for ImageOptions {
    fn from(args: ImageArgs) -> Self {
        Self {
            image_registry: args.image_registry,
            bundle_version: args.bundle_version,
            bundle_version_overrides: args.bundle_version_overrides,
        }
    }
}

// What init and join share.
#[derive(clap::Args)]
pub(super) struct SharedArgs {
    #[command(flatten)]
    images: ImageArgs,
    /// A Docker config.json with which to pull the images
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    image_pull_credential_file: Option<InputFile>,
    /// Gates to turn on or off
    #[arg(long, value_name = "GATE=BOOL", value_delimiter = ',', value_parser = gates::parse)]
    feature_gates: Vec<GateChoice>,
    /// Create the namespace open-cluster-management [default: true]
    #[arg(long, action = clap::ArgAction::SetTrue, default_value = "true")]
    create_namespace: bool,
    /// How the components' containers ask for resources
    #[arg(long, value_name = "CLASS", value_parser = QOS_CLASSES)]
    resource_qos_class: Option<String>,
    /// The components' limits, such as cpu=800m,memory=800Mi
    #[arg(long, value_name = "NAME=AMOUNT", value_delimiter = ',', value_parser = input::pair)]
    resource_limits: Vec<(String, String)>,
    /// The components' requests
    #[arg(long, value_name = "NAME=AMOUNT", value_delimiter = ',', value_parser = input::pair)]
    resource_requests: Vec<(String, String)>,
    /// Have the operator copy its resource's labels to what it creates
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    enable_sync_labels: Option<bool>,
}

impl From<SharedArgs> for SharedOptions {
    fn from(args: SharedArgs) -> Self {
        Self {
            images: args.images.into(),
            image_pull_credential_file: args.image_pull_credential_file,
            feature_gates: args.feature_gates,
            create_namespace: args.create_namespace,
            resource_qos_class: args.resource_qos_class,
            resource_limits: args.resource_limits,
            resource_requests: args.resource_requests,
            enable_sync_labels: args.enable_sync_labels,
        }
    }
}

// Which token to hand out.
#[derive(clap::Args)]
pub(super) struct TokenArgs {
    /// Use a Kubernetes bootstrap token, which never expires, instead of a ServiceAccount's
    #[arg(long)]
    use_bootstrap_token: bool,
    /// How long the token is valid; it must outlast the wait for accept [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = token::lifetime)]
    token_lifetime: Option<Duration>,
}

impl From<TokenArgs> for TokenOptions {
    fn from(args: TokenArgs) -> Self {
        Self {
            use_bootstrap_token: args.use_bootstrap_token,
            token_lifetime: args.token_lifetime,
        }
    }
}

/// As in clusteradm, the context's namespace plays no part.
pub(super) fn namespace_or_default(session: &Session) -> &str {
    session.namespace().unwrap_or("default")
}
