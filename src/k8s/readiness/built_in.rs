//! Readiness of the kinds that Kubernetes itself serves.

use serde_json::Value;

use super::{Readiness, quote};
use crate::k8s::{Condition, Pod, Pvc, Service, Workload};
use crate::manifest::Json;

/// The kinds that can be applied and still not work.
pub(super) fn has_status(kind: &str) -> bool {
    matches!(
        kind,
        "APIService"
            | "DaemonSet"
            | "Deployment"
            | "Job"
            | "MutatingWebhookConfiguration"
            | "PersistentVolume"
            | "PersistentVolumeClaim"
            | "Pod"
            | "ReplicaSet"
            | "ReplicationController"
            | "Service"
            | "StatefulSet"
            | "ValidatingWebhookConfiguration"
    )
}

pub(super) fn judge(live: &Value) -> Readiness {
    match live.kind() {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ReplicationController"
            if live.int("status.observedGeneration").unwrap_or(0)
                < live.int("metadata.generation").unwrap_or(1) =>
        {
            Readiness::Progressing("its controller has not seen the change yet".into())
        }
        "Deployment" => deployment(live),
        "StatefulSet" => stateful_set(live),
        "DaemonSet" => daemon_set(live),
        "ReplicaSet" | "ReplicationController" => enough(live, "availableReplicas", "available"),
        "Job" => job(live),
        "Pod" => pod(Pod(live)),
        "PersistentVolumeClaim" => {
            Readiness::when(Pvc(live).phase() == "Bound", "not bound to a volume")
        }
        "PersistentVolume" => Readiness::when(
            live.text("status.phase") != "Failed",
            live.text("status.message"),
        ),
        "Service" if Service(live).is_load_balancer() => Readiness::when(
            Service(live).has_load_balancer_address(),
            "no external address",
        ),
        "CustomResourceDefinition" => match live.condition("NamesAccepted") {
            Some(names) if names.text("status") == "False" => Readiness::Failed(quote(names)),
            _ => condition(live, "Established"),
        },
        "APIService" => condition(live, "Available"),
        "Node" => condition(live, "Ready"),
        _ => Readiness::Ready,
    }
}

fn condition(live: &Value, name: &str) -> Readiness {
    Readiness::when(
        live.condition_is(name, "True"),
        live.condition(name)
            .map_or_else(|| "no status yet".into(), quote),
    )
}

/// How many pods a workload should have.
pub(super) fn desired(live: &Value) -> i64 {
    match live.kind() {
        "DaemonSet" => count(live, "desiredNumberScheduled"),
        _ => Workload(live).replicas().unwrap_or(1),
    }
}

fn count(live: &Value, field: &str) -> i64 {
    live.at("status").int(field).unwrap_or(0)
}

fn enough(live: &Value, field: &str, word: &str) -> Readiness {
    let (have, want) = (count(live, field), desired(live));
    Readiness::when(have >= want, format!("{have}/{want} {word}"))
}

fn first_unready(checks: impl IntoIterator<Item = Readiness>) -> Readiness {
    checks
        .into_iter()
        .find(|check| *check != Readiness::Ready)
        .unwrap_or(Readiness::Ready)
}

fn deployment(live: &Value) -> Readiness {
    let (all, updated) = (count(live, "replicas"), count(live, "updatedReplicas"));
    let rollout = first_unready([
        if all == 0 {
            Readiness::Ready
        } else {
            enough(live, "updatedReplicas", "updated")
        },
        // Old pods keep a Deployment available while the new ones crash.
        Readiness::when(
            all <= updated,
            "its new pods have not replaced the old ones",
        ),
        enough(live, "availableReplicas", "available"),
    ]);
    if rollout != Readiness::Ready && Workload(live).is_paused() {
        return Readiness::Unverified("its rollout is paused".into());
    }
    rollout
}

fn stateful_set(live: &Value) -> Readiness {
    let partition = live
        .int("spec.updateStrategy.rollingUpdate.partition")
        .unwrap_or(0);
    let (updated, to_update) = (
        count(live, "updatedReplicas"),
        desired(live).saturating_sub(partition),
    );
    first_unready([
        enough(live, "readyReplicas", "ready"),
        if live.int("spec.minReadySeconds").is_some() {
            enough(live, "availableReplicas", "available")
        } else {
            Readiness::Ready
        },
        Readiness::when(count(live, "replicas") <= desired(live), "scaling down"),
        updates(live, updated, to_update),
    ])
}

fn daemon_set(live: &Value) -> Readiness {
    if desired(live) == 0 {
        return Readiness::Unverified("it matches no node".into());
    }
    first_unready([
        enough(live, "numberAvailable", "available"),
        updates(live, count(live, "updatedNumberScheduled"), desired(live)),
    ])
}

fn updates(live: &Value, updated: i64, wanted: i64) -> Readiness {
    if updated < wanted && live.text("spec.updateStrategy.type") == "OnDelete" {
        return Readiness::Unverified("its pods change only when they are deleted".into());
    }
    Readiness::when(updated >= wanted, format!("{updated}/{wanted} updated"))
}

fn job(live: &Value) -> Readiness {
    match Condition::of(live, "Failed").filter(|failed| failed.is_true()) {
        Some(failed) => Readiness::Failed(format!("failed ({})", failed.reason())),
        None if live.condition_is("Complete", "True") => Readiness::Ready,
        None if Workload(live).is_suspended() => Readiness::Unverified("it is suspended".into()),
        None if count(live, "failed") > 0 => {
            Readiness::Progressing(format!("not finished, {} failed", count(live, "failed")))
        }
        None => Readiness::Progressing("not finished".into()),
    }
}

fn pod(pod: Pod<'_>) -> Readiness {
    let resize = ["PodResizePending", "PodResizeInProgress"]
        .into_iter()
        .filter_map(|name| Condition::of(pod.0, name))
        .find(|condition| condition.is_true());
    match (pod.phase(), resize) {
        ("Succeeded", _) => Readiness::Ready,
        ("Failed", _) => Readiness::Failed("failed".into()),
        ("Running", Some(resize)) => Readiness::Progressing(quote(resize.0)),
        ("Running", None) => Readiness::when(pod.is_ready(), "running, not ready"),
        _ => Readiness::Progressing("not started".into()),
    }
}
