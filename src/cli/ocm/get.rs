use serde_json::Value;

use super::init::JoinCommand;
use super::view::{Listing, Node};
use super::{Clusters, Format, Session, connect_to_hub, go_switch, info};
use crate::cluster::{Cluster, Filter};
use crate::failure::Result;
use crate::k8s::selector;
use crate::manifest::Json;
use crate::ocm::token::{self, TokenOptions};
use crate::ocm::{self, placement};
use crate::report::Output;

/// Show a hub's join token, clusters, sets, placements, works or add-ons
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubwright get token\n  hubwright get clusters -o table")]
pub(crate) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Print a new token, and the join command
    #[command(mut_args = go_switch, after_help = "Examples:\n  hubwright get token --token-lifetime 24h\n  hubwright get token -o json")]
    Token {
        #[command(flatten)]
        options: TokenOptions,
        /// clusteradm takes this and writes nothing
        #[arg(long = "output-file", hide = true)]
        _output_file: Option<String>,
    },
    /// List the managed clusters; -o is tree, table, yaml or json
    #[command(after_help = "Examples:\n  hubwright get clusters --clusterset shops -o table")]
    Clusters {
        /// Only those in this set
        #[arg(long, value_name = "NAME")]
        clusterset: Option<String>,
    },
    /// List the cluster sets
    #[command(after_help = "Examples:\n  hubwright get clustersets -o table")]
    Clustersets,
    /// List placements, in all namespaces unless -n names one
    #[command(after_help = "Examples:\n  hubwright get placements -n apps")]
    Placements {
        /// Only this placement
        name: Option<String>,
    },
    /// List the works of clusters
    #[command(after_help = "Examples:\n  hubwright get works --cluster edge")]
    Works {
        /// Only this work
        name: Option<String>,
        #[command(flatten)]
        clusters: Clusters,
    },
    /// List add-ons, and the clusters that have them
    #[command(after_help = "Examples:\n  hubwright get addon --clusters edge")]
    Addon {
        /// Only these add-ons
        names: Vec<String>,
        #[command(flatten)]
        clusters: Clusters,
    },
    /// Show the hub's operator, components and CRDs
    #[command(after_help = "Examples:\n  hubwright get hub-info")]
    HubInfo,
    /// Show a managed cluster's operator, agents and conditions
    #[command(after_help = "Examples:\n  hubwright get klusterlet-info --context edge")]
    KlusterletInfo,
}

impl Args {
    pub(super) fn other_formats(&self) -> &'static [Format] {
        match self.what {
            What::Token { .. } | What::HubInfo | What::KlusterletInfo => &[],
            _ => &[Format::Tree, Format::Table, Format::Yaml],
        }
    }
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let hub = || connect_to_hub(session);
    let listing = match args.what {
        What::Token { options, .. } => return get_token(&options, session).await,
        What::HubInfo => return info::show(&session.connect().await?, &ocm::HUB).await,
        What::KlusterletInfo => {
            return info::show(&session.connect().await?, &ocm::KLUSTERLET).await;
        }
        What::Clusters { clusterset } => clusters(&hub().await?, clusterset.as_deref()).await?,
        What::Clustersets => clustersets(&hub().await?).await?,
        What::Placements { name } => {
            placements(&hub().await?, session.namespace(), name.as_deref()).await?
        }
        What::Works { name, clusters } => {
            works(&clusters.required()?, name.as_deref(), &hub().await?).await?
        }
        What::Addon { names, clusters } => addons(&hub().await?, &names, &clusters.names()).await?,
    };
    Ok(listing.show(session))
}

async fn get_token(options: &TokenOptions, session: &Session) -> Result<Output> {
    let hub = session.connect().await?;
    let token = if session.globals.dry_run {
        String::new()
    } else {
        token::issue(&hub, options).await?
    };
    let join = JoinCommand {
        session,
        hub: hub.endpoint(),
        token: &token,
        wait: false,
    };
    Ok(join.output(format!(
        "token={token}\nplease log on spoke and run:\n{}",
        join.for_cluster("<cluster_name>")
    )))
}

fn status<'a>(object: &'a Value, condition: &str) -> &'a str {
    object
        .condition(condition)
        .map_or("", |condition| condition.text("status"))
}

fn is_in(set: &Value, cluster: &Value) -> bool {
    match set.text("spec.clusterSelector.selectorType") {
        "LabelSelector" => selector::selects(
            set.at("spec.clusterSelector.labelSelector"),
            cluster.at("metadata.labels"),
        ),
        _ => cluster.label(ocm::SET_LABEL) == Some(set.name()),
    }
}

async fn clusters(hub: &Cluster, set: Option<&str>) -> Result<Listing> {
    let mut clusters = hub.list(&ocm::MANAGED_CLUSTERS, None, &Filter::ALL).await?;
    if let Some(set) = set {
        let set = ocm::require(hub, &ocm::SETS, None, set).await?;
        clusters.retain(|cluster| is_in(&set, cluster));
    }
    let mut listing = Listing::new(
        "ManagedCluster",
        &[
            "NAME",
            "ACCEPTED",
            "AVAILABLE",
            "CLUSTERSET",
            "CPU",
            "MEMORY",
            "KUBERNETES VERSION",
        ],
    );
    for cluster in &clusters {
        let (accepted, available) = (
            cluster.is_true("spec.hubAcceptsClient").to_string(),
            status(cluster, ocm::AVAILABLE),
        );
        let (cpu, memory) = (
            cluster.text("status.capacity.cpu"),
            cluster.text("status.capacity.memory"),
        );
        let (set, version) = (
            cluster.label(ocm::SET_LABEL).unwrap_or_default(),
            cluster.text("status.version.kubernetes"),
        );
        let fields = [
            Node::leaf("Accepted", &accepted),
            Node::leaf("Available", available),
            Node::leaf("ClusterSet", set),
            Node::leaf("KubernetesVersion", version),
            Node::branch(
                "Capacity",
                [Node::leaf("Cpu", cpu), Node::leaf("Memory", memory)],
            ),
        ];
        listing.add(
            cluster.clone(),
            &[&accepted, available, set, cpu, memory, version],
            fields,
        );
    }
    Ok(listing)
}

fn joined<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.collect::<Vec<_>>().join(",")
}

async fn clustersets(hub: &Cluster) -> Result<Listing> {
    let list = async |resource| hub.list(&resource, None, &Filter::ALL).await;
    let (sets, bindings, clusters) = tokio::try_join!(
        list(ocm::SETS),
        list(ocm::BINDINGS),
        list(ocm::MANAGED_CLUSTERS)
    )?;
    let mut listing = Listing::new(
        "ManagedClusterSet",
        &["NAME", "BOUND NAMESPACES", "STATUS", "MANAGED NAMESPACES"],
    );
    for set in &sets {
        let bound = joined(
            bindings
                .iter()
                .filter(|binding| binding.name() == set.name())
                .filter_map(Json::namespace),
        );
        let managed = joined(
            set.items("spec.managedNamespaces")
                .iter()
                .map(|namespace| namespace.text("name")),
        );
        let status = set
            .condition("ClusterSetEmpty")
            .map_or("", |condition| condition.text("message"));
        let fields = [
            Node::leaf("BoundNamespace", &bound),
            Node::leaf("Status", status),
            Node::leaf(
                "Clusters",
                joined(
                    clusters
                        .iter()
                        .filter(|cluster| is_in(set, cluster))
                        .map(Json::name),
                ),
            ),
            Node::leaf("ManagedNamespaces", &managed),
        ];
        listing.add(set.clone(), &[&bound, status, &managed], fields);
    }
    Ok(listing)
}

async fn placements(hub: &Cluster, namespace: Option<&str>, name: Option<&str>) -> Result<Listing> {
    let mut listing = Listing::new(
        "Placement",
        &["NAME", "STATUS", "REASON", "SELECTED CLUSTERS", "NAMESPACE"],
    );
    let placements = hub.list(&ocm::PLACEMENTS, namespace, &Filter::ALL).await?;
    for found in placements
        .iter()
        .filter(|found| name.is_none_or(|name| found.name() == name))
    {
        let chosen = placement::chosen(hub, found)
            .await?
            .unwrap_or_default()
            .join(",");
        let namespace = found.namespace().unwrap_or_default();
        let reason = found
            .condition("PlacementSatisfied")
            .map_or("", |condition| condition.text("reason"));
        let fields = [
            Node::leaf("Namespace", namespace),
            Node::leaf("ClusterSet", joined(found.texts("spec.clusterSets"))),
            Node::leaf("PlacementDecision", &chosen),
            Node::conditions(found),
        ];
        listing.add(
            found.clone(),
            &[
                status(found, "PlacementSatisfied"),
                reason,
                &chosen,
                namespace,
            ],
            fields,
        );
    }
    Ok(listing)
}

async fn works(clusters: &[String], name: Option<&str>, hub: &Cluster) -> Result<Listing> {
    ocm::require_clusters(hub, clusters).await?;
    let mut listing = Listing::new(
        "ManifestWork",
        &[
            "NAME",
            "CLUSTER",
            "NUMBER OF MANIFESTS",
            "APPLIED",
            "AVAILABLE",
        ],
    );
    for cluster in clusters {
        let works = hub.list(&ocm::WORKS, Some(cluster), &Filter::ALL).await?;
        for work in works
            .iter()
            .filter(|work| name.is_none_or(|name| work.name() == name))
        {
            let count = work.items("spec.workload.manifests").len().to_string();
            let (applied, available) = (status(work, "Applied"), status(work, "Available"));
            let resource = |manifest: &Value| {
                let applied = manifest
                    .items("conditions")
                    .iter()
                    .find(|condition| condition.text("type") == "Applied");
                let name = format!(
                    "{}/{}",
                    manifest.text("resourceMeta.kind"),
                    manifest.text("resourceMeta.name")
                );
                Node::leaf(
                    &name,
                    crate::redact::scrub(applied.map_or("", |condition| condition.text("message"))),
                )
            };
            let fields = [
                Node::leaf("Cluster", cluster),
                Node::leaf("Number of Manifests", &count),
                Node::leaf("Applied", applied),
                Node::leaf("Available", available),
                Node::branch(
                    "Resources",
                    work.items("status.resourceStatus.manifests")
                        .iter()
                        .map(resource),
                ),
            ];
            listing.add(work.clone(), &[cluster, &count, applied, available], fields);
        }
    }
    Ok(listing)
}

async fn addons(hub: &Cluster, names: &[String], clusters: &[String]) -> Result<Listing> {
    ocm::require_clusters(hub, clusters).await?;
    let is_among = |wanted: &[String], name: &str| {
        wanted.is_empty() || wanted.iter().any(|wanted| wanted == name)
    };
    let mut enabled = hub.list(&ocm::CLUSTER_ADDONS, None, &Filter::ALL).await?;
    enabled.retain(|addon| is_among(clusters, addon.namespace().unwrap_or_default()));
    let mut listing = Listing::new("ClusterManagementAddOn", &["NAME", "INSTALLEDCLUSTERS"]);
    for addon in hub
        .list(&ocm::ADDONS, None, &Filter::ALL)
        .await?
        .into_iter()
        .filter(|addon| is_among(names, addon.name()))
    {
        let on_clusters = enabled.iter().filter(|found| found.name() == addon.name());
        let fields: Vec<Node> = on_clusters
            .map(|found| {
                Node::branch(
                    found.namespace().unwrap_or_default(),
                    [Node::conditions(found)],
                )
            })
            .collect();
        listing.add(addon, &[&fields.len().to_string()], fields);
    }
    Ok(listing)
}
