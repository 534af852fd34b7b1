//! The bundle's objects and events, masked.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::archive::Archive;
use crate::cluster::{ApiResult, Cluster, Discovery, Filter, Resource};
use crate::k8s::kinds;
use crate::manifest::{self, Json};
use crate::redact;

const AT_ONCE: usize = 6;
const ITEM_TIME: Duration = Duration::from_secs(15);
const MOST_OF_A_KIND: usize = 2000;
/// Besides custom kinds, what belongs to no namespace and often matters.
const CLUSTER_WIDE: [&str; 7] = [
    "APIService",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "StorageClass",
    "ValidatingWebhookConfiguration",
];
/// Copies of other objects, or not objects at all.
const LEFT_OUT: [&str; 5] = [
    "ControllerRevision",
    "Endpoints",
    "NodeMetrics",
    "PackageManifest",
    "PodMetrics",
];

/// Before anything is written, so that a value is removed wherever else it turns up.
pub(super) async fn learn_secrets(cluster: &Cluster, places: &[Option<&str>]) {
    for place in places {
        for (resource, filter) in [
            (
                Resource::SECRETS,
                Filter::fields("type!=helm.sh/release.v1"),
            ),
            (Resource::PODS, Filter::ALL),
        ] {
            // The same list is tried again below, where its failure is noted.
            let _ = cluster
                .within(ITEM_TIME)
                .visit(&resource, *place, &filter, |object| {
                    redact::remember_from(&object);
                })
                .await;
        }
    }
}

/// Returns the pods, for their logs.
pub(super) async fn collect(
    cluster: &Cluster,
    places: &[Option<&str>],
    archive: &mut Archive,
    gaps: &mut Vec<String>,
) -> Result<Vec<Value>> {
    let discovery = cluster.discovery().await.unwrap_or_else(|error| {
        gaps.push(format!("the list of kinds: {error}"));
        Default::default()
    });
    for api in &discovery.stale {
        gaps.push(format!("{api}: the API does not answer"));
    }

    let items = wanted_kinds(&discovery).into_iter().flat_map(|resource| {
        let places = if resource.namespaced { places } else { &[None] };
        places.iter().map(move |place| (resource, *place))
    });
    let mut lists = stream::iter(items)
        .map(async |(resource, place)| (resource, masked(cluster, resource, place).await))
        .buffered(AT_ONCE);

    let mut pods = Vec::new();
    while let Some((resource, list)) = lists.next().await {
        let kind = resource.full_name();
        let (objects, count) = match list {
            Ok(list) => list,
            Err(error) => {
                gaps.push(format!("{kind}: {error}"));
                continue;
            }
        };
        if count > objects.len() {
            gaps.push(format!(
                "{kind}: only the first {} of {count}",
                objects.len()
            ));
        }
        write(archive, resource, &objects)?;
        if *resource == Resource::PODS {
            pods.extend(objects);
        }
    }
    Ok(pods)
}

/// In the order of the archive, which ends with events and nodes.
fn wanted_kinds(discovery: &Discovery) -> Vec<&Resource> {
    let mut wanted = Vec::new();
    for resource in discovery.listable() {
        let kind = resource.kind.as_ref();
        let is_copy = resource.group == "events.k8s.io" || LEFT_OUT.contains(&kind);
        let is_near = resource.namespaced
            || !kinds::is_built_in(&resource.group)
            || CLUSTER_WIDE.contains(&kind);
        if is_near && !is_copy && !discovery.stale.contains(&resource.api_version()) {
            wanted.push(resource);
        }
    }
    wanted.sort_by_key(|resource| (resource.kind == "Node", resource.kind == "Event"));
    wanted
}

/// Masked objects, and how many there were in all.
async fn masked(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
) -> ApiResult<(Vec<Value>, usize)> {
    let mut objects = Vec::new();
    let mut count = 0;
    cluster
        .within(ITEM_TIME)
        .visit(resource, namespace, &Filter::ALL, |mut object| {
            count += 1;
            if objects.len() < MOST_OF_A_KIND {
                object.remove("metadata.managedFields");
                object.remove("binaryData");
                redact::mask(&mut object);
                objects.push(object);
            }
        })
        .await?;
    Ok((objects, count))
}

fn write(archive: &mut Archive, resource: &Resource, objects: &[Value]) -> Result<()> {
    let mut by_namespace: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for object in objects {
        let namespace = object.namespace().unwrap_or("_cluster");
        by_namespace.entry(namespace).or_default().push(object);
    }

    let file = format!("{}.yaml", resource.full_name());
    for (namespace, objects) in by_namespace {
        if *resource == Resource::EVENTS {
            let mut lines: Vec<_> = objects.into_iter().map(event_line).collect();
            lines.sort();
            archive.add(&["events", &format!("{namespace}.txt")], &lines.concat())?;
        } else if *resource == Resource::NODES {
            archive.add(&[&file], &manifest::to_yaml_documents(objects))?;
        } else {
            archive.add(
                &["objects", namespace, &file],
                &manifest::to_yaml_documents(objects),
            )?;
        }
    }
    Ok(())
}

/// It begins with the time, so that lines sort oldest first.
fn event_line(event: &Value) -> String {
    let time = event
        .at("lastTimestamp")
        .as_str()
        .unwrap_or(event.text("eventTime"));
    format!(
        "{time}  {}  {}  {}/{}  x{}  {}\n",
        event.text("type"),
        event.text("reason"),
        event.text("involvedObject.kind"),
        event.text("involvedObject.name"),
        event.int("count").unwrap_or(1),
        event.text("message").replace('\n', " ")
    )
}
