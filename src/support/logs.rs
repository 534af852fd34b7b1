//! The bundle's logs: a few pods of each workload, unready ones first.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::archive::Archive;
use crate::cluster::{ApiResult, Cluster, LogOptions};
use crate::k8s::Pod;
use crate::manifest::Json;
use crate::redact;

const AT_ONCE: usize = 6;
const LOG_TIME: Duration = Duration::from_secs(5);
const MOST_LOGS: usize = 200;
const MOST_PODS_OF_AN_OWNER: usize = 3;
const LOG_LINES: usize = 1000;
const LOG_BYTES: usize = 512 << 10;

/// One run of one container.
struct Log<'a> {
    namespace: &'a str,
    pod: &'a str,
    options: LogOptions<'a>,
}

impl Log<'_> {
    fn file(&self) -> String {
        let run = if self.options.previous {
            ".previous"
        } else {
            ""
        };
        format!("{}{run}.log", self.options.container)
    }

    async fn read(&self, cluster: &Cluster) -> ApiResult<String> {
        let hurried = cluster.within(LOG_TIME);
        hurried.log(self.namespace, self.pod, self.options).await
    }
}

pub(super) async fn collect(
    cluster: &Cluster,
    pods: Vec<Value>,
    archive: &mut Archive,
    gaps: &mut Vec<String>,
) -> Result<()> {
    let pods = sample(pods);
    let logs: Vec<_> = pods.iter().map(Pod).flat_map(logs_of).collect();
    if logs.len() > MOST_LOGS {
        let count = logs.len();
        gaps.push(format!(
            "logs: only {MOST_LOGS} of {count}, those of unready pods first"
        ));
    }

    let mut texts = stream::iter(logs.iter().take(MOST_LOGS))
        .map(async |log| (log, log.read(cluster).await))
        .buffered(AT_ONCE);
    while let Some((log, text)) = texts.next().await {
        let name = ["logs", log.namespace, log.pod, &log.file()];
        match text {
            Ok(text) => archive.add(&name, &redact::scrub_quotation(&text))?,
            Err(error) => gaps.push(format!("{}: {error}", name.join("/"))),
        }
    }
    Ok(())
}

fn sample(mut pods: Vec<Value>) -> Vec<Value> {
    pods.sort_by_key(|pod| Pod(pod).is_ready());
    let mut taken: HashMap<String, usize> = HashMap::new();
    pods.retain(|pod| {
        let owner = pod.items("metadata.ownerReferences").first();
        let owner = owner.map_or(pod.uid(), |owner| owner.text("uid"));
        let count = taken.entry(owner.to_owned()).or_default();
        *count += 1;
        *count <= MOST_PODS_OF_AN_OWNER
    });
    pods
}

fn logs_of(pod: Pod<'_>) -> Vec<Log<'_>> {
    let mut logs = Vec::new();
    for status in pod.container_statuses() {
        let current = status.waiting().is_none().then_some(false);
        let last = status.last_termination().is_some().then_some(true);
        logs.extend(current.into_iter().chain(last).map(|previous| Log {
            namespace: pod.0.namespace().unwrap_or_default(),
            pod: pod.name(),
            options: LogOptions {
                container: status.name(),
                previous,
                tail_lines: LOG_LINES,
                limit_bytes: LOG_BYTES,
            },
        }));
    }
    logs
}
