use std::time::Duration;

use serde_json::{Value, json};

use super::*;

fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "generation": 2}, "spec": spec, "status": status})
}

fn conditions(pairs: &[(&str, &str)]) -> Value {
    json!({"conditions": pairs.iter().map(|(name, status)| json!({"type": name, "status": status})).collect::<Vec<_>>()})
}

fn word(readiness: &Readiness) -> &'static str {
    match readiness {
        Readiness::Ready => "ready",
        Readiness::Unverified(_) => "unverified",
        Readiness::Progressing(_) => "progressing",
        Readiness::Failed(_) => "failed",
    }
}

#[test]
#[rustfmt::skip]
fn built_in_kinds() {
    let rolled = |all, updated, available| json!({"observedGeneration": 2, "replicas": all, "updatedReplicas": updated, "availableReplicas": available, "readyReplicas": available});
    let daemons = |desired, updated, available| json!({"observedGeneration": 2, "desiredNumberScheduled": desired, "updatedNumberScheduled": updated, "numberAvailable": available});
    let two = json!({"replicas": 2});
    for (api_version, kind, spec, status, expected) in [
        ("apps/v1", "Deployment", two.clone(), rolled(2, 2, 2), "ready"),
        ("apps/v1", "Deployment", two.clone(), rolled(2, 2, 1), "progressing"),
        ("apps/v1", "Deployment", two.clone(), rolled(3, 2, 2), "progressing"),
        ("apps/v1", "Deployment", two.clone(), json!({"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}), "progressing"),
        ("apps/v1", "Deployment", json!({"replicas": 0}), rolled(0, 0, 0), "ready"),
        ("apps/v1", "Deployment", json!({"replicas": 0}), json!({}), "progressing"),
        ("apps/v1", "Deployment", json!({"paused": true}), rolled(1, 0, 1), "unverified"),
        ("apps/v1", "StatefulSet", two.clone(), rolled(2, 2, 2), "ready"),
        ("apps/v1", "StatefulSet", two.clone(), rolled(2, 1, 2), "progressing"),
        ("apps/v1", "StatefulSet", json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}}), rolled(2, 1, 2), "ready"),
        ("apps/v1", "StatefulSet", json!({"replicas": 2, "updateStrategy": {"type": "OnDelete"}}), rolled(2, 0, 2), "unverified"),
        ("apps/v1", "DaemonSet", json!({}), daemons(2, 2, 2), "ready"),
        ("apps/v1", "DaemonSet", json!({}), daemons(2, 1, 2), "progressing"),
        ("apps/v1", "DaemonSet", json!({}), daemons(0, 0, 0), "unverified"),
        ("apps/v1", "ReplicaSet", two.clone(), rolled(2, 0, 1), "progressing"),
        ("batch/v1", "Job", json!({}), conditions(&[("Complete", "True")]), "ready"),
        ("batch/v1", "Job", json!({}), json!({"failed": 2}), "progressing"),
        ("batch/v1", "Job", json!({}), conditions(&[("Failed", "True")]), "failed"),
        ("batch/v1", "CronJob", json!({}), json!({}), "ready"),
        ("v1", "Pod", json!({}), json!({"phase": "Failed"}), "failed"),
        ("v1", "Pod", json!({}), json!({"phase": "Running"}), "progressing"),
        ("v1", "Pod", json!({}), json!({"phase": "Succeeded"}), "ready"),
        ("v1", "PersistentVolumeClaim", json!({}), json!({"phase": "Pending"}), "progressing"),
        ("v1", "Service", json!({"type": "LoadBalancer"}), json!({}), "progressing"),
        ("v1", "Service", json!({"type": "ClusterIP"}), json!({}), "ready"),
        ("apiregistration.k8s.io/v1", "APIService", json!({}), conditions(&[("Available", "False")]), "progressing"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition", json!({}), conditions(&[("NamesAccepted", "False")]), "failed"),
        ("serving.example.org/v1", "Service", json!({}), conditions(&[("Ready", "False")]), "progressing"),
    ] {
        let live = object(api_version, kind, spec, status);
        assert_eq!(word(&of(&live)), expected, "{live}");
    }
}

#[test]
fn custom_resources_follow_their_conditions_and_their_crd() {
    let column = json!({"name": "v1", "additionalPrinterColumns": [{"jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}]});
    let printing = Expectation::from_crd(&json!({"spec": {"versions": [column]}}), "v1", false);
    let stale =
        json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]});
    for (status, expectation, expected) in [
        (
            conditions(&[("Ready", "True"), ("Migrated", "False")]),
            &printing,
            "ready",
        ),
        (
            conditions(&[("Available", "True"), ("Degraded", "True")]),
            &printing,
            "progressing",
        ),
        (conditions(&[("Synced", "True")]), &printing, "progressing"),
        (stale, &Expectation::default(), "progressing"),
        (Value::Null, &printing, "progressing"),
        (Value::Null, &Expectation::default(), "unverified"),
    ] {
        let live = object("example.org/v1", "Thing", json!({}), status);
        assert_eq!(word(&judge(&live, None, expectation)), expected, "{live}");
    }
}

#[test]
fn a_rule_needs_every_condition_and_field() {
    let rule = json!({"kind": "Thing", "conditions": {"Busy": "False"}, "fields": {"$.status.phase": "Done"}});
    let rule: ReadyRule = serde_json::from_value(rule).unwrap();
    let mut live = object(
        "example.org/v1",
        "Thing",
        json!({}),
        conditions(&[("Busy", "False")]),
    );
    assert_eq!(
        word(&judge(&live, Some(&rule), &Expectation::default())),
        "progressing"
    );
    live.set("status.phase", "Done");
    assert_eq!(
        judge(&live, Some(&rule), &Expectation::default()),
        Readiness::Ready
    );
}

#[test]
fn an_unprobed_container_must_stay_up_and_outlive_its_last_crash() {
    let at = |second: u32| format!("2026-01-01T00:00:{second:02}Z");
    let mut pod = object(
        "v1",
        "Pod",
        json!({"containers": [{"name": "c"}]}),
        conditions(&[("Ready", "True")]),
    );
    pod.set(
        "status.containerStatuses",
        json!([{"name": "c", "state": {"running": {"startedAt": at(20)}}}]),
    );
    let settled = |pod: &Value, now: u32, watched: u64| {
        let clock = (Duration::from_secs(3), at(now).parse().unwrap());
        related::settled(pod, [pod].into_iter(), clock, |_, _| {
            Duration::from_secs(watched)
        }) == Readiness::Ready
    };
    assert!(!settled(&pod, 22, 1));
    assert!(settled(&pod, 25, 0));
    assert!(settled(&pod, 0, 3), "the node's clock is ahead");
    pod["status"]["containerStatuses"][0]["lastState"] =
        json!({"terminated": {"startedAt": at(0), "finishedAt": at(10)}});
    assert!(!settled(&pod, 30, 10));
    assert!(settled(&pod, 33, 13));
}
