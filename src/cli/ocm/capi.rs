//! `join --capi-import`: the cluster to join is one that Cluster API has made.

use std::path::PathBuf;

use super::clusteradm::is_the_name;
use crate::cli::Session;
use crate::cluster::{Cluster, Kubeconfigs, Resource};
use crate::failure::{Exit, Failure, Result};
use crate::k8s::Secret;
use crate::redact;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster API")]
pub(super) struct CapiArgs {
    /// Join the cluster that --capi-cluster-name names, with the kubeconfig that Cluster API keeps for it
    #[arg(long, conflicts_with = "hub_context")]
    capi_import: bool,
    /// Its Cluster, in the namespace default unless one is given
    #[arg(long, value_name = "[NAMESPACE/]NAME", conflicts_with = "hub_context")]
    capi_cluster_name: Option<String>,
    /// The kubeconfig of the management cluster [default: the usual one]
    #[arg(long, value_name = "FILE")]
    capi_kubeconfig: Option<PathBuf>,
}

impl CapiArgs {
    /// The cluster that is to join.
    pub async fn connect(&self, session: &Session) -> Result<Cluster> {
        let written = match (&self.capi_cluster_name, self.capi_import) {
            (None, false) => return session.connect().await,
            (Some(_), false) if is_the_name(&session.program) => return session.connect().await,
            (Some(written), true) => written,
            // The management cluster would be joined in its place.
            _ => {
                return Err(Failure::bad_input(
                    "--capi-import and --capi-cluster-name go together.",
                ));
            }
        };
        let manager = match &self.capi_kubeconfig {
            Some(file) => {
                session
                    .connect_to(Kubeconfigs::load(Some(file))?.endpoint(None)?)
                    .await?
            }
            None => session.connect().await?,
        };

        let (namespace, name) = written.split_once('/').unwrap_or(("default", written));
        let secret_name = format!("{name}-kubeconfig");
        let label = Resource::SECRETS
            .key(Some(namespace), &secret_name)
            .located();
        let Some(secret) = manager
            .get(&Resource::SECRETS, Some(namespace), &secret_name)
            .await?
        else {
            let message = format!("{} has no {label}.", manager.endpoint().context);
            return Err(Failure::new(Exit::Failed, message)
                .fix("Check the cluster's name. If Cluster API is still making its control plane, run this again later."));
        };
        redact::remember_from(&secret);

        let text = Secret::of(&secret)
            .map(|secret| secret.value("value"))
            .unwrap_or_default();
        let kubeconfig = Kubeconfigs::parse(&label, &String::from_utf8_lossy(&text))?;
        if !kubeconfig.is_self_contained() {
            let message = format!(
                "The kubeconfig in {label} would run a program or read a file on this machine."
            );
            return Err(Failure::new(Exit::Refused, message)
                .fix("If you trust it, save it with clusterctl get kubeconfig, and pass it with --kubeconfig."));
        }
        session.connect_to(kubeconfig.endpoint(None)?).await
    }
}
