//! How a revision's snapshot is stored: gzipped JSON, over as many Secrets as it takes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::revision::{Revision, Snapshot, unreadable};
use super::{helm, marks, packing};
use crate::cluster::{ApiResult, ApplyOptions, Cluster, Filter, Resource};
use crate::failure::Result;
use crate::manifest::Json;
use crate::stack::InstallId;

const FORMAT: &str = "1";
const NUMBER: &str = "hubwright/revision";
const PARTS: &str = "hubwright/parts";
/// A little under the API server's limit on a Secret's data.
const PART_BYTES: usize = 1_000_000;
const MOST_PARTS: usize = 100;

fn secret_name(install: &InstallId, number: u32, part: usize) -> String {
    match part {
        0 => format!("hubwright.{}.v{number}", install.name),
        _ => format!("hubwright.{}.v{number}.{part}", install.name),
    }
}

fn to_secrets(install: &InstallId, number: u32, snapshot: &Snapshot<'_>) -> Vec<Value> {
    let packed = packing::pack(snapshot);
    let parts = packed.chunks(PART_BYTES);
    let annotations = json!({marks::FORMAT: FORMAT, PARTS: parts.len().to_string()});

    let secrets = parts.enumerate().map(|(part, bytes)| {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": marks::HISTORY,
            "metadata": {
                "name": secret_name(install, number, part),
                "namespace": install.namespace,
                "labels": {marks::HISTORY: install.name, NUMBER: number.to_string()},
                "annotations": annotations,
            },
            "data": {"snapshot": BASE64.encode(bytes)},
        })
    });
    secrets.collect()
}

fn from_secrets(secrets: &[Value]) -> Option<Snapshot<'static>> {
    let mut packed = Vec::new();
    for secret in secrets {
        BASE64
            .decode_vec(secret.text("data.snapshot"), &mut packed)
            .ok()?;
    }
    packing::unpack(&packed)
}

/// Writes over whatever a killed run left under the same number.
pub(crate) async fn save(
    cluster: &Cluster,
    install: &InstallId,
    number: u32,
    snapshot: &Snapshot<'_>,
) -> ApiResult<()> {
    let options = ApplyOptions {
        force: true,
        ..ApplyOptions::default()
    };
    for secret in to_secrets(install, number, snapshot) {
        cluster.apply(&Resource::SECRETS, &secret, options).await?;
    }
    Ok(())
}

pub(crate) async fn load(
    cluster: &Cluster,
    install: &InstallId,
    revision: &Revision,
) -> Result<Snapshot<'static>> {
    let number = revision.number;
    if revision.helm_secret.is_some() {
        return helm::load(cluster, install, number).await;
    }
    let Some(first) = read_part(cluster, install, number, 0).await? else {
        return Err(unreadable(install, number, "Its Secret has been deleted."));
    };
    if first.annotation(marks::FORMAT) != Some(FORMAT) {
        return Err(unreadable(install, number, "A newer hubwright wrote it."));
    }

    let parts: usize = first
        .annotation(PARTS)
        .and_then(|parts| parts.parse().ok())
        .unwrap_or(1);
    let others = (1..parts.min(MOST_PARTS)).map(|part| read_part(cluster, install, number, part));
    let mut secrets = vec![first];
    secrets.extend(try_join_all(others).await?.into_iter().flatten());
    from_secrets(&secrets)
        .ok_or_else(|| unreadable(install, number, "One of its Secrets is damaged or missing."))
}

/// The metadata of the Secrets that belong to none of these revisions.
pub(crate) async fn unused(
    cluster: &Cluster,
    install: &InstallId,
    kept: &[Revision],
) -> ApiResult<Vec<Value>> {
    let filter = Filter::labels(format!("{}={}", marks::HISTORY, install.name));
    let mut secrets = cluster
        .list_metadata(&Resource::SECRETS, Some(&install.namespace), &filter)
        .await?;
    secrets.retain(|secret| {
        let number = secret.label(NUMBER).and_then(|number| number.parse().ok());
        kept.iter().all(|revision| Some(revision.number) != number)
    });
    Ok(secrets)
}

async fn read_part(
    cluster: &Cluster,
    install: &InstallId,
    number: u32,
    part: usize,
) -> ApiResult<Option<Value>> {
    let name = secret_name(install, number, part);
    cluster
        .get(&Resource::SECRETS, Some(&install.namespace), &name)
        .await
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use super::*;
    use crate::release::StoredComponent;

    #[test]
    fn a_large_snapshot_spans_secrets_and_needs_them_all() {
        let mut random = fastrand::Rng::with_seed(1);
        let text: String = (0..3_000_000).map(|_| random.alphanumeric()).collect();
        let component = StoredComponent {
            objects: vec![Cow::Owned(json!(text))],
            ..StoredComponent::default()
        };
        let snapshot = Snapshot {
            components: vec![component],
            ..Snapshot::default()
        };

        let secrets = to_secrets(&InstallId::default(), 7, &snapshot);
        assert_eq!(secrets.len(), 3);
        assert_eq!(from_secrets(&secrets).unwrap().digest(), snapshot.digest());
        assert!(from_secrets(&secrets[..2]).is_none());
    }
}
