//! The support bundle: the findings, then what a helper would ask for next. Each item is collected by itself, so one
//! that cannot be read costs only that item.

mod archive;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use futures::stream::iter;
use serde_json::Value;

pub(crate) use archive::Archive;

use crate::cluster::{ApiResult, Cluster, Filter, LogOptions, Resource};
use crate::finding::Finding;
use crate::manifest::{self, Json};
use crate::{k8s::kinds, redact, text};

const AT_ONCE: usize = 6;
const ITEM_TIME: Duration = Duration::from_secs(15);
const LOG_TIME: Duration = Duration::from_secs(5);
const MOST_OF_A_KIND: usize = 2000;
const MOST_LOGS: usize = 200;
const MOST_PODS_OF_AN_OWNER: usize = 3;
const LOG_LINES: usize = 1000;
const LOG_BYTES: usize = 512 << 10;
/// Besides custom kinds, what belongs to no namespace and often matters.
const CLUSTER_WIDE: &str = "Node StorageClass APIService ValidatingWebhookConfiguration MutatingWebhookConfiguration \
    Namespace PersistentVolume";
/// Copies of other objects, or not objects at all.
const LEFT_OUT: &str = "ControllerRevision Endpoints PodMetrics NodeMetrics PackageManifest";

/// The namespaces that findings lead into: their subjects', and those of a trail's `Deployment/web in shop`.
pub(crate) fn namespaces_in(findings: &[Finding]) -> impl Iterator<Item = String> {
    let subjects = findings
        .iter()
        .flat_map(|finding| finding.subject.iter().chain(&finding.also));
    let of_hop = |line: &String| {
        let (object, rest) = line
            .split_once(" in ")
            .filter(|(object, _)| !object.contains(": "))?;
        let namespace = rest
            .split(' ')
            .next()
            .filter(|name| text::is_dns_label(name))?;
        object
            .rsplit(' ')
            .next()?
            .contains('/')
            .then(|| namespace.to_owned())
    };
    let hops = findings
        .iter()
        .flat_map(|finding| &finding.evidence)
        .filter_map(of_hop);
    subjects
        .filter_map(|key| {
            if key.is_namespace() {
                Some(key.name.clone())
            } else {
                key.namespace.clone()
            }
        })
        .chain(hops)
}

/// Fills the archive from these namespaces, or from all. Returns how many items could not be read.
pub(crate) async fn collect(
    archive: &mut Archive,
    cluster: Option<&Cluster>,
    namespaces: Option<BTreeSet<String>>,
    first_page: &str,
    findings: &[Finding],
) -> Result<usize> {
    let places: Vec<Option<&str>> = namespaces.as_ref().map_or(vec![None], |names| {
        names.iter().map(|name| Some(&**name)).collect()
    });
    let mut collector = Collector {
        archive,
        gaps: Vec::new(),
        pods: Vec::new(),
    };
    if let Some(cluster) = cluster {
        learn_secrets(cluster, &places).await;
    }
    let version = cluster.map_or("not reached", Cluster::version);
    let heading = format!(
        "hubwright {}, Kubernetes {version}, {:.0}",
        env!("CARGO_PKG_VERSION"),
        jiff::Timestamp::now()
    );
    collector.archive.add(
        &["findings.txt"],
        &redact::scrub(&format!("{first_page}\n\n{heading}\n")),
    )?;
    let mut listed = serde_json::to_value(findings)?;
    manifest::each_string(&mut listed, &mut |words| *words = redact::scrub(words));
    collector
        .archive
        .add(&["findings.json"], &format!("{listed:#}\n"))?;
    match cluster {
        Some(cluster) => {
            collector.objects(cluster, &places).await?;
            collector.logs(cluster).await?;
        }
        None => collector
            .gaps
            .push("everything else: the cluster could not be reached".into()),
    }
    if !collector.gaps.is_empty() {
        collector.archive.add(
            &["not-collected.txt"],
            &redact::scrub(&(collector.gaps.join("\n") + "\n")),
        )?;
    }
    Ok(collector.gaps.len())
}

/// Before anything is written, so that a value is removed wherever else it turns up.
async fn learn_secrets(cluster: &Cluster, places: &[Option<&str>]) {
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
                    redact::remember_from(&object)
                })
                .await;
        }
    }
}

struct Collector<'a> {
    archive: &'a mut Archive,
    gaps: Vec<String>,
    pods: Vec<Value>,
}

/// Masked objects, and how many there were in all.
async fn masked(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
) -> ApiResult<(Vec<Value>, usize)> {
    let (mut objects, mut count) = (Vec::new(), 0);
    let keep = |mut object: Value| {
        count += 1;
        if objects.len() < MOST_OF_A_KIND {
            object.remove("metadata.managedFields");
            object.remove("binaryData");
            redact::mask(&mut object);
            objects.push(object);
        }
    };
    cluster
        .within(ITEM_TIME)
        .visit(resource, namespace, &Filter::ALL, keep)
        .await?;
    Ok((objects, count))
}

impl Collector<'_> {
    async fn objects(&mut self, cluster: &Cluster, places: &[Option<&str>]) -> Result<()> {
        let discovery = cluster.discovery().await.unwrap_or_else(|error| {
            self.gaps.push(format!("the list of kinds: {error}"));
            Default::default()
        });
        self.gaps.extend(
            discovery
                .stale
                .iter()
                .map(|api| format!("{api}: the API does not answer")),
        );
        let is_among = |names: &str, resource: &Resource| {
            names.split_whitespace().any(|name| name == resource.kind)
        };
        let is_wanted = |resource: &&Resource| {
            let is_copy = resource.group == "events.k8s.io" || is_among(LEFT_OUT, resource);
            let is_near = resource.namespaced
                || !kinds::is_built_in(&resource.group)
                || is_among(CLUSTER_WIDE, resource);
            is_near && !is_copy && !discovery.stale.contains(&resource.api_version())
        };
        let mut resources: Vec<&Resource> = discovery.listable().filter(is_wanted).collect();
        resources.sort_by_key(|resource| (resource.kind == "Node", resource.kind == "Event"));
        let items = resources.into_iter().flat_map(|resource| {
            let places = if resource.namespaced { places } else { &[None] };
            places.iter().map(move |place| (resource, *place))
        });
        let mut lists = iter(items.map(|(resource, place)| async move {
            (resource, masked(cluster, resource, place).await)
        }))
        .buffered(AT_ONCE);
        while let Some((resource, list)) = lists.next().await {
            match list {
                Ok((objects, count)) => {
                    if count > objects.len() {
                        self.gaps.push(format!(
                            "{}: only the first {} of {count}",
                            resource.full_name(),
                            objects.len()
                        ));
                    }
                    self.write(resource, objects)?;
                }
                Err(error) => self.gaps.push(format!("{}: {error}", resource.full_name())),
            }
        }
        Ok(())
    }

    fn write(&mut self, resource: &Resource, objects: Vec<Value>) -> Result<()> {
        let mut by_namespace: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
        for object in &objects {
            by_namespace
                .entry(object.namespace().unwrap_or("_cluster"))
                .or_default()
                .push(object);
        }
        for (namespace, objects) in by_namespace {
            if *resource == Resource::EVENTS {
                self.archive.add(
                    &["events", &format!("{namespace}.txt")],
                    &event_lines(objects),
                )?;
                continue;
            }
            let file = format!("{}.yaml", resource.full_name());
            let name: &[&str] = if *resource == Resource::NODES {
                &[&file]
            } else {
                &["objects", namespace, &file]
            };
            self.archive
                .add(name, &manifest::to_yaml_documents(objects))?;
        }
        if *resource == Resource::PODS {
            self.pods.extend(objects);
        }
        Ok(())
    }

    async fn logs(&mut self, cluster: &Cluster) -> Result<()> {
        let mut pods = std::mem::take(&mut self.pods);
        pods.sort_by_key(|pod| pod.condition_is("Ready", "True"));
        let mut taken: BTreeMap<String, usize> = BTreeMap::new();
        pods.retain(|pod| {
            let owner = pod
                .items("metadata.ownerReferences")
                .first()
                .map_or(pod.uid(), |owner| owner.text("uid"));
            *taken
                .entry(owner.to_owned())
                .and_modify(|count| *count += 1)
                .or_insert(1)
                <= MOST_PODS_OF_AN_OWNER
        });
        let mut runs = Vec::new();
        for pod in &pods {
            for status in pod
                .items("status.initContainerStatuses")
                .iter()
                .chain(pod.items("status.containerStatuses"))
            {
                let present = [
                    (false, status.at("state.waiting").is_null()),
                    (true, status.at("lastState.terminated").is_object()),
                ];
                runs.extend(
                    present
                        .into_iter()
                        .filter(|(_, exists)| *exists)
                        .map(|(previous, _)| (pod, status.text("name"), previous)),
                );
            }
        }
        if runs.len() > MOST_LOGS {
            self.gaps.push(format!(
                "logs: only {MOST_LOGS} of {}, those of unready pods first",
                runs.len()
            ));
        }
        let read = |(pod, container, previous): (&'_ Value, &'_ str, bool)| {
            let (namespace, pod, container) = (
                pod.namespace().unwrap_or_default().to_owned(),
                pod.name().to_owned(),
                container.to_owned(),
            );
            async move {
                let options = LogOptions {
                    container: &container,
                    previous,
                    tail_lines: LOG_LINES,
                    limit_bytes: LOG_BYTES,
                };
                let log = cluster
                    .within(LOG_TIME)
                    .log(&namespace, &pod, options)
                    .await;
                (
                    namespace,
                    pod,
                    format!("{container}{}.log", if previous { ".previous" } else { "" }),
                    log,
                )
            }
        };
        let mut logs = iter(runs.into_iter().take(MOST_LOGS).map(read)).buffered(AT_ONCE);
        while let Some((namespace, pod, file, log)) = logs.next().await {
            match log {
                Ok(log) => self.archive.add(
                    &["logs", &namespace, &pod, &file],
                    &redact::scrub_quotation(&log),
                )?,
                Err(error) => self
                    .gaps
                    .push(format!("logs/{namespace}/{pod}/{file}: {error}")),
            }
        }
        Ok(())
    }
}

/// One line an event, oldest first.
fn event_lines(events: Vec<&Value>) -> String {
    let line = |event: &Value| {
        let time = ["lastTimestamp", "eventTime"]
            .into_iter()
            .find_map(|path| event.at(path).as_str())
            .unwrap_or_default();
        let subject = format!(
            "{}/{}",
            event.text("involvedObject.kind"),
            event.text("involvedObject.name")
        );
        let (times, message) = (
            event.int("count").unwrap_or(1),
            event.text("message").replace('\n', " "),
        );
        format!(
            "{time}  {}  {}  {subject}  x{times}  {message}\n",
            event.text("type"),
            event.text("reason")
        )
    };
    let mut lines: Vec<String> = events.into_iter().map(line).collect();
    lines.sort();
    lines.concat()
}
