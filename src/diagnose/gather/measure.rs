//! Evidence that is in no object and no log.

use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::io::AsyncReadExt;

use crate::cluster::{ApiResult, Cluster};
use crate::diagnose::evidence::{FileLine, MemoryKills, PodPort};

/// The kubelet reports a refused connection well within this time, and an open one not at all.
const SILENCE: Duration = Duration::from_millis(1500);
const LARGEST_MANIFEST: u64 = 16 << 20;

pub(super) async fn memory_kills(cluster: &Cluster, node: &str) -> ApiResult<MemoryKills> {
    let node = utf8_percent_encode(node, NON_ALPHANUMERIC);
    let path = format!("/api/v1/nodes/{node}/proxy/metrics/cadvisor");
    Ok(parse_memory_kills(&cluster.get_text(&path).await?))
}

/// Reads lines such as `container_oom_events_total{container="api",namespace="shop",pod="api-0"} 39`.
pub(in crate::diagnose) fn parse_memory_kills(metrics: &str) -> MemoryKills {
    let mut kills = MemoryKills::new();
    for line in metrics.lines() {
        let sample = line.strip_prefix("container_oom_events_total{");
        let Some((labels, rest)) = sample.and_then(|sample| sample.rsplit_once("} ")) else {
            continue;
        };
        let count = rest.split(' ').next().and_then(|count| count.parse().ok());
        if let Some(count @ 1..) = count {
            let key = ["namespace", "pod", "container"].map(|name| label(labels, name));
            kills.insert(key, count);
        }
    }
    kills
}

fn label(labels: &str, name: &str) -> String {
    let mut pairs = labels.split(',').filter_map(|pair| pair.split_once('='));
    let found = pairs.find(|(key, _)| *key == name);
    found.map_or_else(String::new, |(_, value)| value.trim_matches('"').to_owned())
}

/// Connects to the port from inside the pod, sends nothing, and hangs up. The time, if something was listening.
pub(super) async fn listens(cluster: &Cluster, target: &PodPort) -> ApiResult<Option<Timestamp>> {
    let mut forward = cluster
        .port_forward(&target.namespace, &target.pod, target.port)
        .await?;

    let mut first_byte = [0];
    let read = tokio::time::timeout(SILENCE, forward.stream.read(&mut first_byte)).await;
    let is_open = match read {
        Ok(Ok(1)) => true,
        Ok(_) => false,
        Err(_) => forward.error().await.is_none(),
    };
    Ok(is_open.then(|| cluster.now()))
}

/// `None` for what is no plain file on this machine, such as a chart's template or a URL.
pub(super) async fn manifest_line(wanted: &FileLine) -> Option<usize> {
    let path = &*wanted.manifest;
    let about = tokio::fs::metadata(path).await.ok()?;
    if !about.is_file() || about.len() > LARGEST_MANIFEST {
        return None;
    }
    find_line(&tokio::fs::read_to_string(path).await.ok()?, wanted)
}

/// Counts down from the key of a block scalar, and believes the result only if the text there is the same.
fn find_line(manifest: &str, wanted: &FileLine) -> Option<usize> {
    let lines: Vec<&str> = manifest.lines().collect();
    let from_start = lines.iter().enumerate().skip(wanted.start);
    let mut document = from_start.take_while(|(_, line)| !line.starts_with("---"));
    let (key_index, _) = document.find(|(_, line)| {
        let key = line.split(':').next().unwrap_or_default();
        key.trim().trim_matches(['"', '\'']) == wanted.key
    })?;

    let index = key_index.checked_add(wanted.number)?;
    (lines.get(index)?.trim() == wanted.text.trim()).then_some(index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_a_config_map_is_found_in_its_manifest_only_if_it_reads_the_same() {
        let manifest = "kind: Secret\ndata:\n  a.conf: |\n    x\n---\nkind: ConfigMap\ndata:\n  a.conf: |\n    one\n    two\n";
        let line = |text: &str| FileLine {
            manifest: "stack.yaml".into(),
            start: 6,
            key: "a.conf".into(),
            number: 2,
            text: text.into(),
        };
        assert_eq!(find_line(manifest, &line("two")), Some(10));
        assert_eq!(find_line(manifest, &line("rendered")), None);
    }
}
