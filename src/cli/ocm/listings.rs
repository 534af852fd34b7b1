//! The lists that `get` shows, with clusteradm's columns and fields.

use serde_json::Value;

use super::view::{Listing, Node};
use crate::cluster::ocm_kinds::{
    ADDONS, BINDINGS, CLUSTER_ADDONS, MANAGED_CLUSTERS, PLACEMENTS, SETS, WORKS,
};
use crate::cluster::{Cluster, Filter};
use crate::failure::Result;
use crate::json::Json;
use crate::k8s::Condition;
use crate::k8s::ocm::{ClusterSet, ManagedCluster, Placement, Work};
use crate::ocm::hub::silent_clusters;
use crate::ocm::resources::placement;
use crate::ocm::{require, require_clusters};
use crate::redact;

const CLUSTER_COLUMNS: [&str; 7] = [
    "NAME",
    "ACCEPTED",
    "AVAILABLE",
    "CLUSTERSET",
    "CPU",
    "MEMORY",
    "KUBERNETES VERSION",
];

fn status<'a>(object: &'a Value, condition: &str) -> &'a str {
    Condition::of(object, condition).map_or("", Condition::status)
}

pub(super) async fn clusters(hub: &Cluster, set: Option<&str>) -> Result<Listing> {
    let mut clusters = hub.list(&MANAGED_CLUSTERS, None, &Filter::ALL).await?;
    if let Some(set) = set {
        let set = require(hub, &SETS, None, set).await?;
        clusters.retain(|cluster| ClusterSet(&set).contains(ManagedCluster(cluster)));
    }
    if let Some(warning) = silent_clusters(hub, &clusters).await {
        hub.events().notice(warning);
    }

    let mut listing = Listing::new("ManagedCluster", &CLUSTER_COLUMNS);
    for cluster in &clusters {
        add_cluster(&mut listing, ManagedCluster(cluster));
    }
    Ok(listing)
}

fn add_cluster(listing: &mut Listing, cluster: ManagedCluster<'_>) {
    let accepted = cluster.is_accepted().to_string();
    let available = cluster.availability().map_or("", Condition::status);
    let set = cluster.set().unwrap_or_default();
    let cpu = cluster.capacity("cpu");
    let memory = cluster.capacity("memory");
    let version = cluster.kubernetes_version();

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
        cluster.0.clone(),
        &[&accepted, available, set, cpu, memory, version],
        fields,
    );
}

fn joined<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.collect::<Vec<_>>().join(",")
}

pub(super) async fn clustersets(hub: &Cluster) -> Result<Listing> {
    let sets = hub.list(&SETS, None, &Filter::ALL).await?;
    let bindings = hub.list(&BINDINGS, None, &Filter::ALL).await?;
    let clusters = hub.list(&MANAGED_CLUSTERS, None, &Filter::ALL).await?;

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
        let managed = joined(ClusterSet(set).managed_namespaces());
        let members = clusters
            .iter()
            .map(ManagedCluster)
            .filter(|cluster| ClusterSet(set).contains(*cluster));
        let status = Condition::of(set, "ClusterSetEmpty").map_or("", Condition::message);

        let fields = [
            Node::leaf("BoundNamespace", &bound),
            Node::leaf("Status", status),
            Node::leaf("Clusters", joined(members.map(ManagedCluster::name))),
            Node::leaf("ManagedNamespaces", &managed),
        ];
        listing.add(set.clone(), &[&bound, status, &managed], fields);
    }
    Ok(listing)
}

pub(super) async fn placements(
    hub: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<Listing> {
    let mut listing = Listing::new(
        "Placement",
        &["NAME", "STATUS", "REASON", "SELECTED CLUSTERS", "NAMESPACE"],
    );
    let placements = hub.list(&PLACEMENTS, namespace, &Filter::ALL).await?;
    for found in placements
        .iter()
        .filter(|found| name.is_none_or(|name| found.name() == name))
    {
        let chosen = placement::chosen(hub, Placement(found))
            .await?
            .unwrap_or_default()
            .join(",");
        let namespace = found.namespace().unwrap_or_default();
        let reason = Placement(found)
            .satisfaction()
            .map_or("", Condition::reason);

        let fields = [
            Node::leaf("Namespace", namespace),
            Node::leaf("ClusterSet", joined(Placement(found).cluster_sets())),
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

pub(super) async fn works(
    clusters: &[String],
    name: Option<&str>,
    hub: &Cluster,
) -> Result<Listing> {
    require_clusters(hub, clusters).await?;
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
    let mut namespaces: Vec<Option<&str>> = clusters.iter().map(|it| Some(it.as_str())).collect();
    if namespaces.is_empty() {
        namespaces.push(None);
    }
    for namespace in namespaces {
        let works = hub.list(&WORKS, namespace, &Filter::ALL).await?;
        for work in works
            .iter()
            .filter(|work| name.is_none_or(|name| work.name() == name))
        {
            add_work(&mut listing, Work(work));
        }
    }
    Ok(listing)
}

fn add_work(listing: &mut Listing, work: Work<'_>) {
    let count = work.manifests().len().to_string();
    let applied = status(work.0, "Applied");
    let available = status(work.0, "Available");
    let resources = work.manifest_statuses().map(|manifest| {
        let message = manifest.condition("Applied").map_or("", Condition::message);
        Node::leaf(
            &format!("{}/{}", manifest.kind(), manifest.name()),
            redact::scrub(message),
        )
    });

    let fields = [
        Node::leaf("Cluster", work.cluster()),
        Node::leaf("Number of Manifests", &count),
        Node::leaf("Applied", applied),
        Node::leaf("Available", available),
        Node::branch("Resources", resources),
    ];
    listing.add(
        work.0.clone(),
        &[work.cluster(), &count, applied, available],
        fields,
    );
}

/// With none wanted, all are.
fn is_among(wanted: &[String], name: &str) -> bool {
    wanted.is_empty() || wanted.iter().any(|wanted| wanted == name)
}

pub(super) async fn addons(
    hub: &Cluster,
    names: &[String],
    clusters: &[String],
) -> Result<Listing> {
    require_clusters(hub, clusters).await?;
    let mut enabled = hub.list(&CLUSTER_ADDONS, None, &Filter::ALL).await?;
    enabled.retain(|addon| is_among(clusters, addon.namespace().unwrap_or_default()));
    let mut listing = Listing::new("ClusterManagementAddOn", &["NAME", "INSTALLEDCLUSTERS"]);
    for addon in hub
        .list(&ADDONS, None, &Filter::ALL)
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
