//! The support bundle: the findings, then what someone who helps would ask for next. Each item is collected by
//! itself, so one that cannot be read costs only that item.

mod archive;
mod logs;
mod objects;

use std::collections::BTreeSet;

use anyhow::Result;

pub(crate) use archive::Archive;

use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::{manifest, redact};

/// The namespaces that findings lead into.
pub(crate) fn namespaces_in(findings: &[Finding]) -> impl Iterator<Item = String> {
    let keys = findings.iter().flat_map(|finding| {
        finding
            .subject
            .iter()
            .chain(&finding.also)
            .chain(&finding.trail)
    });
    keys.filter_map(|key| {
        if key.is_namespace() {
            Some(key.name.clone())
        } else {
            key.namespace.clone()
        }
    })
}

/// Fills the archive from these namespaces, or from all. Returns how many items could not be read.
pub(crate) async fn collect(
    archive: &mut Archive,
    cluster: Option<&Cluster>,
    namespaces: Option<BTreeSet<String>>,
    first_page: &str,
    findings: &[Finding],
) -> Result<usize> {
    let places: Vec<Option<&str>> = match &namespaces {
        Some(names) => names.iter().map(|name| Some(name.as_str())).collect(),
        None => vec![None],
    };
    if let Some(cluster) = cluster {
        objects::learn_secrets(cluster, &places).await;
    }
    let version = cluster.map_or("not reached", Cluster::version);
    add_findings(archive, first_page, findings, version)?;

    let mut gaps = Vec::new();
    if let Some(cluster) = cluster {
        let pods = objects::collect(cluster, &places, archive, &mut gaps).await?;
        logs::collect(cluster, pods, archive, &mut gaps).await?;
    } else {
        gaps.push("everything else: the cluster could not be reached".into());
    }
    if !gaps.is_empty() {
        let lines = gaps.join("\n") + "\n";
        archive.add(&["not-collected.txt"], &redact::scrub(&lines))?;
    }
    Ok(gaps.len())
}

fn add_findings(
    archive: &mut Archive,
    page: &str,
    findings: &[Finding],
    kubernetes: &str,
) -> Result<()> {
    let own = env!("CARGO_PKG_VERSION");
    let now = jiff::Timestamp::now();
    let page = format!("{page}\n\nhubwright {own}, Kubernetes {kubernetes}, {now:.0}\n");
    archive.add(&["findings.txt"], &redact::scrub(&page))?;

    let mut listed = serde_json::to_value(findings)?;
    manifest::each_string(&mut listed, &mut |words| *words = redact::scrub(words));
    archive.add(&["findings.json"], &format!("{listed:#}\n"))
}
