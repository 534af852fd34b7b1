//! What must go before its replacement can come.

use super::*;
use crate::deletion::blockers::{Arrival, can_block, move_forward};

/// Why `old` goes first, if it does.
fn goes_first(old: Value, new: &Value, refusal: Option<&str>) -> Option<String> {
    assert!(can_block(&old));
    let facts = facts(Intent::Prune, &[old, ours("Database/bystander", "")], &[]);
    let mut removal = decide(&facts);
    let arrival = Arrival {
        manifest: new,
        refusal: refusal.map(str::to_owned),
    };
    move_forward(&mut removal, &facts.candidates, &[arrival]);

    assert_eq!(removal.targets().count(), 2);
    assert!(removal.phases.iter().all(|phase| !phase.is_empty()));
    let first = removal.early.first()?;
    assert_eq!(first.key().name, "old");
    let (_, why) = first.reason().split_once(": ")?;
    Some(why.to_owned())
}

fn pods(spec: &str) -> String {
    format!("spec: {{template: {{spec: {{{spec}}}}}}}")
}

#[test]
fn an_object_that_holds_an_address_makes_way_for_the_one_that_asks_for_it() {
    let node_port = "spec: {ports: [{nodePort: 30080}]}";
    let host_port = pods("containers: [{ports: [{containerPort: 1, hostPort: 53}]}]");
    let host_network = pods("hostNetwork: true, containers: [{ports: [{containerPort: 53}]}]");
    let udp = pods("containers: [{ports: [{hostPort: 53, protocol: UDP}]}]");
    let address = "spec: {clusterIP: 10.0.0.9}";
    for (kind, old, new, expected) in [
        ("Service", node_port, node_port, Some("node port 30080")),
        (
            "Service",
            node_port,
            "spec: {ports: [{nodePort: 30081}]}",
            None,
        ),
        ("Service", address, address, Some("cluster IP 10.0.0.9")),
        (
            "DaemonSet",
            &host_port,
            &host_network,
            Some("host port 53/TCP"),
        ),
        ("DaemonSet", &host_port, &udp, None),
    ] {
        let (old, new) = (
            ours(&format!("{kind}/old"), old),
            ours(&format!("{kind}/new"), new),
        );
        let expected = expected.map(|address| format!("{kind}/new needs its {address}"));
        assert_eq!(goes_first(old, &new, None), expected);
    }
}

#[test]
fn a_webhook_makes_way_only_for_what_it_refuses() {
    let webhook = || {
        ours(
            "ValidatingWebhookConfiguration/old",
            "webhooks: [{name: old.example.org}]",
        )
    };
    let new = ours("ConfigMap/new", "");
    let by_it = Some("admission webhook \"old.example.org\" denied the request");
    let by_another = Some("admission webhook \"bold.example.org\" denied the request");
    assert_eq!(
        goes_first(webhook(), &new, by_it).unwrap(),
        "it refuses ConfigMap/new"
    );
    assert_eq!(goes_first(webhook(), &new, by_another), None);
    assert_eq!(goes_first(webhook(), &new, None), None);
}

#[test]
fn an_autoscaler_makes_way_for_the_replicas_of_its_target() {
    let in_full = "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}";
    for scaler in [
        ours("HorizontalPodAutoscaler/old", in_full),
        ours("ScaledObject/old", "spec: {scaleTargetRef: {name: web}}"),
    ] {
        for (arriving, fields, expected) in [
            (
                "Deployment/web",
                "spec: {replicas: 2}",
                Some("it would undo the replicas of Deployment/web"),
            ),
            ("Deployment/web", "", None),
            ("Deployment/db", "spec: {replicas: 2}", None),
            ("StatefulSet/web", "spec: {replicas: 2}", None),
        ] {
            let reason = goes_first(scaler.clone(), &ours(arriving, fields), None);
            assert_eq!(reason.as_deref(), expected, "{arriving} {fields}");
        }
    }
}

#[test]
fn most_objects_block_nothing() {
    for live in [
        ours("ConfigMap/a", ""),
        ours("Service/a", "spec: {clusterIP: None}"),
        ours("Database/a", "spec: {clusterIP: 10.0.0.9}"),
        ours("Endpoints/a", "spec: {clusterIP: 10.0.0.9}"),
        ours(
            "Deployment/a",
            &pods("containers: [{ports: [{containerPort: 80, hostPort: 0}]}]"),
        ),
    ] {
        assert!(!can_block(&live), "{live}");
    }
}
