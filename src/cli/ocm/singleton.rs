//! `init --singleton`: a hub with an API server of its own, from upstream's multicluster-controlplane chart.

use std::path::Path;
use std::time::Duration;

use super::output::{preview, save};
use super::stack;
use crate::cli::Session;
use crate::cli::session::dns_label;
use crate::cluster::{Cluster, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::k8s::Secret;
use crate::ocm::RunMode;
use crate::ocm::operator::Run;
use crate::render::ValueFlags;
use crate::report::Output;

const CHART: &str = "multicluster-controlplane";
const REPOSITORY: &str = "https://open-cluster-management.io/helm-charts";
/// The control plane writes it once it has started.
const KUBECONFIG_SECRET: &str = "multicluster-controlplane-kubeconfig";

#[derive(clap::Args)]
#[command(next_help_heading = "A standalone control plane")]
pub(super) struct SingletonArgs {
    /// Install the multicluster-controlplane chart instead; --wait also writes NAME.kubeconfig
    #[arg(long)]
    pub singleton: bool,
    /// Its namespace
    #[arg(long, value_name = "NAME", default_value = "singleton-controlplane", value_parser = dns_label)]
    singleton_name: String,
    /// A values file for the chart
    #[arg(short = 'f', long, value_name = "FILE")]
    values: Vec<String>,
    /// Set a value of the chart
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Set a value to text, even if it looks like a number
    #[arg(long, value_name = "KEY=TEXT")]
    set_string: Vec<String>,
    /// Set a value to a file's exact text
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,
    /// Set a value to any JSON
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// Set a value to this exact text, commas and all
    #[arg(long, value_name = "KEY=TEXT", value_parser = literal_as_json)]
    set_literal: Vec<String>,
}

fn literal_as_json(argument: &str) -> Result<String, &'static str> {
    let (key, text) = argument.split_once('=').ok_or("write it as KEY=TEXT")?;
    Ok(format!("{key}={}", serde_json::Value::from(text)))
}

impl SingletonArgs {
    pub fn has_values(&self) -> bool {
        let flags = [
            &self.values,
            &self.set,
            &self.set_string,
            &self.set_file,
            &self.set_json,
            &self.set_literal,
        ];
        flags.iter().any(|given| !given.is_empty())
    }

    pub async fn install(self, run: &Run, session: &Session) -> Result<Output> {
        let name = self.singleton_name;
        let mut request = stack::request_for(CHART.to_owned(), session);
        request.chart_repo = Some(REPOSITORY.to_owned());
        request.namespace = Some(name.clone());
        request.values = ValueFlags {
            files: self.values,
            set: self.set,
            set_string: self.set_string,
            set_file: self.set_file,
            set_json: [self.set_json, self.set_literal].concat(),
        };

        let cluster = session.connect().await?;
        let objects = stack::install(&request, &cluster, run, session).await?;
        let mut file = None;
        let text = match run.mode {
            RunMode::DryRun => {
                preview(session, &objects) + "This was a dry run, and nothing was changed."
            }
            RunMode::Write if !run.wait => {
                format!("The multicluster controlplane is applied in {name}.")
            }
            RunMode::Write => {
                let path = file.insert(format!("{name}.kubeconfig"));
                save(
                    Path::new(path),
                    &await_kubeconfig(&cluster, &name).await?,
                    0o600,
                )?;
                format!(
                    "The multicluster controlplane has been initialized successfully!\nYou can use \"kubectl --kubeconfig {path}\" to access control plane."
                )
            }
        };
        Ok(Output::text(text)
            .with("kubeconfig", file)
            .with("dryRun", session.globals.dry_run))
    }
}

async fn await_kubeconfig(cluster: &Cluster, namespace: &str) -> Result<String> {
    loop {
        let secret = cluster
            .get(&Resource::SECRETS, Some(namespace), KUBECONFIG_SECRET)
            .await?
            .unwrap_or_default();
        if let Some(secret) = Secret::of(&secret).filter(|secret| secret.has_value("kubeconfig")) {
            return Ok(String::from_utf8_lossy(&secret.value("kubeconfig")).into_owned());
        }
        if !cluster.deadline().pause(Duration::from_millis(500)).await {
            let message =
                format!("The control plane runs, but has not written Secret/{KUBECONFIG_SECRET}.");
            let fix = format!("Read its log:\n  kubectl -n {namespace} logs deployment/{CHART}");
            return Err(Failure::new(Exit::Deadline, message).fix(fix));
        }
    }
}
