//! What is in a namespace, and which objects a CRD has.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};

use crate::cluster::{Cluster, Filter, Resource};
use crate::deletion::{Contents, Facts};
use crate::failure::Result;
use crate::manifest::Json;
use crate::release::marks;

const SIDE_BY_SIDE: usize = 16;
/// An aggregated API whose server has gone never answers.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn add_to(facts: &mut Facts, cluster: &Cluster) -> Result<()> {
    for candidate in &facts.candidates {
        let key = candidate.key();
        let contents =
            if key.is_namespace() && candidate.live.annotation(marks::MADE_BY_US).is_some() {
                namespace_contents(cluster, &key.name).await?
            } else if key.is_crd() {
                let served = Vec::from_iter(Resource::defined_by(&candidate.live).next());
                list_all(cluster, &served, None).await?
            } else {
                continue;
            };
        facts.contents.insert(key, contents);
    }
    Ok(())
}

/// The metadata of all that deleting a namespace would delete, events aside.
pub(crate) async fn namespace_contents(cluster: &Cluster, namespace: &str) -> Result<Contents> {
    let discovery = cluster.discovery().await?;
    let can_be_deleted = discovery
        .served
        .iter()
        .filter(|served| served.verbs.iter().any(|verb| verb == "delete"));
    let can_be_deleted: Vec<&Resource> = can_be_deleted.map(|served| &served.resource).collect();

    let mut kinds: Vec<Resource> = discovery.listable().cloned().collect();
    kinds.retain(|kind| kind.namespaced && kind.kind != "Event" && can_be_deleted.contains(&kind));
    list_all(cluster, &kinds, Some(namespace)).await
}

async fn list_all(
    cluster: &Cluster,
    kinds: &[Resource],
    namespace: Option<&str>,
) -> Result<Contents> {
    let lists = stream::iter(kinds).map(|kind| list_one(cluster, kind, namespace));
    let lists: Vec<Contents> = lists.buffered(SIDE_BY_SIDE).try_collect().await?;

    let mut all = Contents::default();
    for list in lists {
        all.objects.extend(list.objects);
        all.unlisted.extend(list.unlisted);
    }
    Ok(all)
}

async fn list_one(cluster: &Cluster, kind: &Resource, namespace: Option<&str>) -> Result<Contents> {
    // Kubernetes' own kinds answer in the end, so only the run's deadline limits them.
    let patient = if crate::k8s::kinds::is_built_in(&kind.group) {
        cluster.clone()
    } else {
        cluster.within(PATIENCE)
    };
    match patient.list_metadata(kind, namespace, &Filter::ALL).await {
        Ok(objects) => Ok(Contents {
            objects,
            unlisted: Vec::new(),
        }),
        Err(error) if error.is_not_found() => Ok(Contents::default()),
        Err(error) if cluster.deadline().remaining().is_zero() => Err(error.into()),
        Err(_) => Ok(Contents {
            objects: Vec::new(),
            unlisted: vec![kind.kind.to_string()],
        }),
    }
}
