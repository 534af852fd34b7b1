//! Deletions that are part of applying.

use super::*;
use crate::deletion::Propagation;
use crate::deletion::replace::{self, DataLoss};

#[test]
fn recreate_loses_data_only_with_purge_and_never_a_namespaces_or_a_crds() {
    let leaving = "spec: {volumeName: v}, metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}";
    let filled = held_by(
        ours("Secret/a", "data: {key: YQ==}"),
        "operator",
        &["data", "key"],
    );
    for (live, without_purge, with_purge) in [
        (ours("Deployment/a", ""), true, true),
        (ours("PersistentVolumeClaim/a", ""), true, true),
        (ours("PersistentVolumeClaim/a", leaving), true, true),
        (
            ours("PersistentVolumeClaim/a", "spec: {volumeName: v}"),
            false,
            true,
        ),
        (ours("PersistentVolume/a", ""), false, true),
        (filled, false, true),
        (ours("Namespace/a", ""), false, false),
        (ours("CustomResourceDefinition/a", ""), false, false),
    ] {
        let mut manifest = live.clone();
        manifest.remove("data");
        for (data_loss, is_allowed) in [
            (DataLoss::Refused, without_purge),
            (DataLoss::Accepted, with_purge),
        ] {
            let decision = replace::recreate(&resource_of(&live), &live, &manifest, data_loss);
            assert_eq!(decision.is_ok(), is_allowed, "{data_loss:?} {live}");
        }
    }
}

#[test]
fn a_hook_is_deleted_unless_it_holds_data() {
    let (job, disk) = (ours("Job/a", ""), ours("PersistentVolumeClaim/a", ""));
    for (decide, propagation) in [
        (
            replace::earlier_hook as fn(&Resource, &ObjectKey, &str) -> _,
            Propagation::Foreground,
        ),
        (replace::finished_hook, Propagation::Background),
    ] {
        let target = decide(&Resource::JOBS, &ObjectKey::of(&job), "a").unwrap();
        assert_eq!(target.propagation(), propagation);
        assert!(!target.can_be_taken() && !target.was_adopted());
        assert!(replace::of_adopted(target).was_adopted());
        assert!(decide(&Resource::PVCS, &ObjectKey::of(&disk), "a").is_none());
    }
}

#[test]
fn only_the_installs_own_record_counts_as_its_storage() {
    for (metadata, is_own) in [
        ("labels: {hubwright/record: app}", true),
        ("labels: {hubwright/record: other}", false),
        (
            "labels: {hubwright/record: app}, namespace: elsewhere",
            false,
        ),
        ("", false),
    ] {
        let secret = theirs("Secret/a", &format!("metadata: {{{metadata}}}"));
        assert_eq!(
            replace::own_storage(&secret, &install()).is_some(),
            is_own,
            "{metadata}"
        );
    }
}

#[test]
fn scaling_down_names_the_pvcs_that_the_policy_deletes() {
    let live = ours(
        "StatefulSet/db",
        "spec: {replicas: 3, volumeClaimTemplates: [{metadata: {name: data}}]}",
    );
    for (spec, policy, expected) in [
        ("replicas: 1", "Delete", Some("data-db-1, data-db-2.")),
        (
            "replicas: 3, ordinals: {start: 1}",
            "Delete",
            Some("data-db-0."),
        ),
        ("replicas: 1", "Retain", None),
        ("replicas: 3", "Delete", None),
        ("replicas: null", "Delete", None),
    ] {
        let policy = format!("persistentVolumeClaimRetentionPolicy: {{whenScaled: {policy}}}");
        let manifest = ours("StatefulSet/db", &format!("spec: {{{spec}, {policy}}}"));
        let warning = replace::warn_of_scaling_down(&manifest, &live);
        let named = warning
            .as_ref()
            .and_then(|warning| warning.cause.rsplit(": ").next());
        assert_eq!(named, expected, "{spec}");
    }
}

#[test]
fn a_rollback_replaces_only_the_sets_unready_pods_on_another_revision() {
    let set = ours(
        "StatefulSet/db",
        "metadata: {generation: 3}, spec: {updateStrategy: {rollingUpdate: {partition: 1}}},
         status: {observedGeneration: 3, updateRevision: good}",
    );
    let pod = |name: &str, fields: &str| owned_by(theirs(&format!("Pod/{name}"), fields), &["db"]);
    let pods = [
        pod("db-0", ""),
        pod("db-1", ""),
        pod(
            "db-2",
            "status: {conditions: [{type: Ready, status: 'True'}]}",
        ),
        pod(
            "db-3",
            "metadata: {labels: {controller-revision-hash: good}}",
        ),
        pod(
            "db-4",
            "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}",
        ),
        theirs("Pod/db-5", ""),
    ];

    let stuck = crate::deletion::rollback::stuck_pods(&set, &pods);
    assert_eq!(Vec::from_iter(stuck.iter().map(|pod| pod.uid())), ["db-1"]);
}
