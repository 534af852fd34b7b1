//! The rules for Open Cluster Management's own resources.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::World;
use crate::json::Json;
use crate::report::describe;

const AVAILABLE: &str = "ManagedClusterConditionAvailable";

fn condition(name: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"type": name, "status": status, "reason": reason, "message": message, "lastTransitionTime": "2020-01-01T00:00:00Z"})
}

fn object(
    group: &str,
    kind: &str,
    namespace: Option<&str>,
    name: &str,
    spec: &Value,
    conditions: &[Value],
) -> Value {
    json!({
        "apiVersion": format!("{group}.open-cluster-management.io/v1"), "kind": kind,
        "metadata": {"name": name, "namespace": namespace}, "spec": spec, "status": {"conditions": conditions},
    })
}

fn printed(objects: impl IntoIterator<Item = Value>) -> String {
    let world = objects
        .into_iter()
        .fold(World::captured("healthy"), World::with);
    let mut findings = world.diagnose(false);
    findings.retain(|finding| finding.id != "operator-missing");
    describe(&findings)
}

fn joined() -> Value {
    let conditions = [
        "HubAcceptedManagedCluster",
        "ManagedClusterJoined",
        AVAILABLE,
    ]
    .map(|name| condition(name, "True", "", ""));
    object(
        "cluster",
        "ManagedCluster",
        None,
        "edge",
        &json!({"hubAcceptsClient": true}),
        &conditions,
    )
}

fn heartbeat(age: i64) -> Value {
    json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"name": "managed-cluster-lease", "namespace": "edge"},
        "spec": {"renewTime": World::captured("healthy").ago(age)},
    })
}

fn klusterlet(mode: &str, conditions: &[Value]) -> Value {
    let spec = json!({"clusterName": "edge", "deployOption": {"mode": mode}});
    object(
        "operator",
        "Klusterlet",
        None,
        "klusterlet",
        &spec,
        conditions,
    )
}

#[test]
fn a_missed_heartbeat_counts_before_the_hub_says_so() {
    assert_eq!(printed([joined(), heartbeat(70)]), "");
    assert_snapshot!(printed([joined(), heartbeat(136)]));
}

#[test]
fn a_single_look_names_a_missed_heartbeat_however_new_the_entry_is() {
    let mut world = World::captured("healthy");
    world.is_single_look = true;
    let mut cluster = joined();
    cluster.set("metadata.creationTimestamp", world.ago(1));

    let findings = world.with(cluster).with(heartbeat(136)).diagnose(true);
    assert!(describe(&findings).contains("[cluster-silent]"));
}

#[test]
fn a_withdrawn_acceptance_is_no_request_to_join() {
    let mut denied = joined();
    denied.set("spec.hubAcceptsClient", false);
    let asking = object("cluster", "ManagedCluster", None, "new", &json!({}), &[]);
    assert_snapshot!(printed([denied, asking]));
}

#[test]
fn each_hop_to_the_hub() {
    let post = "Post \"https://hub:6443/apis/authorization.k8s.io/v1/selfsubjectaccessreviews\"";
    let timeout = format!("{post}: dial tcp 10.0.0.1:6443: i/o timeout");
    let untrusted = format!("{post}: x509: certificate signed by unknown authority");
    let cases = [
        ("BootstrapSecretError,HubKubeConfigError", timeout.as_str()),
        ("BootstrapSecretError,HubKubeConfigMissing", &untrusted),
        ("BootstrapSecretError,HubKubeConfigMissing", "Unauthorized"),
        ("BootstrapSecretMissing,HubKubeConfigMissing", "not found"),
        (
            "BootstrapSecretUnauthorized,HubKubeConfigMissing",
            "not allowed",
        ),
        (
            "BootstrapSecretFunctional,HubKubeConfigError",
            "Unauthorized",
        ),
        (
            "BootstrapSecretError,HubKubeConfigUnauthorized",
            "Unauthorized",
        ),
    ];

    let reports = cases.map(|(reason, error)| {
        let line = format!("Failed with secret \"agent\" \"name\": {error}");
        let degraded = condition(
            "HubConnectionDegraded",
            "True",
            reason,
            &format!("{line}\n{line}"),
        );
        printed([klusterlet("Default", &[degraded])])
    });
    assert_snapshot!(reports.join("\n\n"));
}

#[test]
fn a_hosted_klusterlet_that_cannot_reach_its_cluster_says_so() {
    let refused =
        "Get \"https://10.0.0.9:6443/apis\": dial tcp 10.0.0.9:6443: connect: connection refused";
    let conditions = [
        condition("ReadyToApply", "True", "KlusterletPrepared", ""),
        condition("Applied", "False", "CRDApplyFailed", refused),
        condition(
            "RegistrationDesiredDegraded",
            "True",
            "GetDeploymentFailed",
            "deployment not found",
        ),
        condition(
            "ValidFeatureGates",
            "False",
            "InvalidFeatureGatesExisting",
            "there are some invalid feature gates",
        ),
    ];
    assert_snapshot!(printed([klusterlet("Hosted", &conditions)]));
}

#[test]
fn a_placement_says_why_it_has_too_few_clusters() {
    let reports = [
        "NoManagedClusterSetBindings",
        "AllManagedClusterSetsEmpty",
        "NoManagedClusterMatched",
    ]
    .map(|reason| {
        let unsatisfied = condition("PlacementSatisfied", "False", reason, "");
        printed([object(
            "cluster",
            "Placement",
            Some("apps"),
            "two",
            &json!({"clusterSets": ["shops"]}),
            &[unsatisfied],
        )])
    });
    assert_snapshot!(reports.join("\n\n"));
}

fn work() -> Value {
    let manifest = json!({"kind": "Service", "metadata": {"name": "web"}});
    object(
        "work",
        "ManifestWork",
        Some("edge"),
        "web",
        &json!({"workload": {"manifests": [manifest]}}),
        &[],
    )
}

#[test]
fn a_work_names_the_manifest_that_its_cluster_refuses() {
    let error = "Failed to apply manifest: Service \"web\" is invalid: spec.ports: Required value";
    let manifest = json!({"resourceMeta": {"ordinal": 0}, "conditions": [condition("Applied", "False", "AppliedManifestFailed", error)]});
    let mut work = work();
    work.set("status.resourceStatus.manifests", json!([manifest]));
    assert_snapshot!(printed([work]));
}

#[test]
fn a_replica_set_names_the_gate_that_is_off() {
    let ready = [
        condition("Applied", "True", "", ""),
        condition("Progressing", "False", "", ""),
        condition("HubRegistrationDegraded", "False", "", ""),
        condition("HubPlacementDegraded", "False", "", ""),
    ];
    assert_snapshot!(printed([
        object(
            "operator",
            "ClusterManager",
            None,
            "cluster-manager",
            &json!({}),
            &ready
        ),
        object(
            "work",
            "ManifestWorkReplicaSet",
            Some("apps"),
            "web",
            &json!({}),
            &[]
        ),
    ]));
}

#[test]
fn a_deletion_waits_for_the_agent_and_not_for_the_hub() {
    let mut objects = [joined(), work()];
    for object in &mut objects {
        object.set("metadata.deletionTimestamp", "2020-01-01T00:00:00Z");
        object.set(
            "metadata.finalizers",
            json!(["cluster.open-cluster-management.io/manifest-work-cleanup"]),
        );
    }
    let report = printed(objects.into_iter().chain([heartbeat(300)]));
    assert!(!report.contains("finalizer"), "{report}");
    assert_snapshot!(report);
}

#[test]
fn the_agents_log_shows_a_cut_off_before_the_operator_does() {
    let reports = [30, 200].map(|age| {
        let running = json!({"name": "agent", "state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}}});
        let agent = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "agent", "namespace": "open-cluster-management-agent", "labels": {"app": "klusterlet-registration-agent"}},
            "spec": {"containers": [{"name": "agent"}]}, "status": {"containerStatuses": [running]},
        });
        let connected = condition("HubConnectionDegraded", "False", "HubConnectionFunctional", "");
        let mut world = World::captured("healthy").with(agent).with(klusterlet("Default", &[connected]));

        let when: jiff::Timestamp = world.ago(age).parse().unwrap();
        let error = r#""unable to get cluster lease on hub cluster" err="Get \"https://hub:6443/apis/leases\": dial tcp: i/o timeout""#;
        world.logs["agent/agent"] = format!("E{}.997068       1 lease_controller.go:131] {error}", when.strftime("%m%d %H:%M:%S")).into();
        let mut findings = world.diagnose(true);
        findings.retain(|finding| finding.id == "hub-unreachable");
        describe(&findings)
    });
    assert_eq!(reports[1], "");
    assert_snapshot!(reports[0]);
}
