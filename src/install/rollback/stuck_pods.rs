//! Replacing the pods of StatefulSets that are stuck on the revision that is being undone.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::Value;

use crate::apply;
use crate::cluster::{Cluster, Filter, Resource};
use crate::deadline::Backoff;
use crate::deletion::{self, names};
use crate::event::Change;
use crate::failure::Result;
use crate::k8s::Workload;
use crate::manifest::Json;
use crate::plan::{Action, Item, Plan};

/// How long a controller has to see a change, once all else is done.
const LAST_PATIENCE: Duration = Duration::from_secs(10);

/// Does the work, and beside it frees each of the plan's StatefulSets as soon as it has been applied.
pub(in crate::install) async fn freeing_stuck_pods(
    cluster: &Cluster,
    plan: &Plan,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let sets = plan
        .items()
        .filter(|item| item.key.is("apps", &Resource::STATEFUL_SETS.kind));
    let freeing = try_join_all(sets.map(|set| free(cluster, set)));
    tokio::pin!(work, freeing);

    tokio::select! {
        freed = &mut freeing => {
            freed?;
            work.await
        }
        done = &mut work => {
            // With `--no-wait`, the work ends before the controller has seen it.
            done?;
            cluster.deadline().within(LAST_PATIENCE).run(freeing).await.transpose()?;
            Ok(())
        }
    }
}

async fn free(cluster: &Cluster, item: &Item) -> Result<()> {
    let Some(set) = once_applied(cluster, item).await else {
        return Ok(());
    };
    let of_set = Filter::labels("statefulset.kubernetes.io/pod-name");
    // The wait names a pod that stays stuck because it could not be seen.
    let pods = cluster
        .list(&Resource::PODS, set.namespace(), &of_set)
        .await
        .unwrap_or_default();

    let stuck = deletion::rollback::stuck_pods(&set, &pods);
    cluster.events().say(&names::of_targets("deleting", &stuck));
    for pod in &stuck {
        apply::request_deletion(cluster, pod).await?;
        apply::announce(cluster, pod, Change::Deleted);
    }
    Ok(())
}

/// The StatefulSet, once its controller has seen the spec that the plan gives it. `None` if it has no earlier pods.
async fn once_applied(cluster: &Cluster, item: &Item) -> Option<Value> {
    let outdated_generation = match (item.action, &item.live, &item.merged) {
        (Action::Unchanged, ..) => None,
        (Action::Update, Some(live), Some(merged))
            if Workload(live).template().0 == Workload(merged).template().0 =>
        {
            None
        }
        (Action::Update, Some(live), _) => live.generation(),
        _ => return None,
    };

    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    loop {
        let set = cluster
            .get(
                &Resource::STATEFUL_SETS,
                item.key.namespace.as_deref(),
                &item.key.name,
            )
            .await
            .ok()??;
        if set.generation() > outdated_generation && Workload(&set).is_observed() {
            return Some(set);
        }
        if !cluster.deadline().pause(backoff.next_pause()).await {
            return None;
        }
    }
}
