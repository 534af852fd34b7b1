//! What a deletion would take with it.

use std::collections::HashSet;

use super::*;
use crate::deletion::{Contents, Detachment, KeepReason, foreign_contents};

const DATA: &str = "keep data-db-0: deleting would lose data";

fn database(when_deleted: &str) -> Value {
    let spec = format!(
        "spec: {{selector: {{matchLabels: {{app: db}}}}, volumeClaimTemplates: [{{metadata: {{name: data}}}}], \
         persistentVolumeClaimRetentionPolicy: {{whenDeleted: {when_deleted}}}}}"
    );
    ours("StatefulSet/db", &spec)
}

fn pvc(name: &str) -> Value {
    theirs(
        &format!("PersistentVolumeClaim/{name}"),
        "metadata: {labels: {app: db}}",
    )
}

fn made_namespace(name: &str) -> Value {
    annotated(
        ours(&format!("Namespace/{name}"), ""),
        marks::MADE_BY_US,
        "true",
    )
}

fn contents(objects: &[Value]) -> Contents {
    Contents {
        objects: objects.to_vec(),
        unlisted: Vec::new(),
    }
}

#[test]
fn a_stateful_sets_pvcs_are_cut_loose_unless_purged() {
    let (set, disk) = (database("Delete"), owned_by(pvc("data-db-0"), &["db"]));
    let retain = Detachment::RetainPvcs(ObjectKey::of(&set));
    let disown = Detachment::Disown(ObjectKey::of(&disk));
    for intent in [Intent::Prune, Intent::Uninstall] {
        let removal = decide(&facts(
            intent,
            std::slice::from_ref(&set),
            std::slice::from_ref(&disk),
        ));
        assert_eq!(lines(&removal), ["delete db", DATA]);
        assert_eq!(removal.detachments, [retain.clone(), disown.clone()]);
    }

    let removal = decide(&facts(Intent::Purge, &[set], &[disk]));
    assert_eq!(lines(&removal), ["delete db", "delete data-db-0"]);
    assert_eq!(removal.detachments, [retain]);
}

#[test]
fn a_pvc_that_is_retained_anyway_is_named_once_and_not_touched() {
    let recorded = [database("Retain"), pvc("data-db-0")];
    let removal = decide(&facts(Intent::Uninstall, &recorded, &[]));
    assert_eq!(lines(&removal), ["delete db", DATA]);
    assert_eq!(removal.detachments, []);
}

#[test]
fn a_purge_takes_no_pvc_that_only_looks_like_the_stateful_sets() {
    let name = "PersistentVolumeClaim/data-db-0";
    for other in [
        pvc("data-db-backup"),
        pvc("data-db-2-0"),
        theirs(name, "metadata: {labels: {app: other}}"),
        theirs(name, "metadata: {labels: {app: db}, namespace: elsewhere}"),
        theirs(
            name,
            "metadata: {labels: {app: db}, deletionTimestamp: '2026-01-01T00:00:00Z'}",
        ),
        annotated(pvc("data-db-0"), marks::OWNER, "shop/other"),
        annotated(pvc("data-db-0"), "meta.helm.sh/release-name", "other"),
    ] {
        let facts = facts(
            Intent::Purge,
            &[database("Retain")],
            std::slice::from_ref(&other),
        );
        assert_eq!(outcome(&facts), ["delete db"], "{other}");
    }
}

#[test]
fn a_purge_keeps_a_pvc_that_another_stateful_set_has_come_to_use() {
    let facts = facts(Intent::Purge, &[pvc("data-db-0")], &[database("Retain")]);
    assert_eq!(
        outcome(&facts),
        ["keep data-db-0: still needed by StatefulSet/db"]
    );
}

#[test]
fn a_pvc_is_followed_through_any_chain_of_owners() {
    let disk = |owners: &[&str]| owned_by(pvc("disk"), owners);
    let through_set = owned_by(theirs("StatefulSet/made", ""), &["main"]);
    let in_a_circle = owned_by(theirs("StatefulSet/made", ""), &["disk"]);
    let scratch = theirs(
        "PersistentVolumeClaim/main-scratch",
        "metadata: {ownerReferences: [{kind: Pod, name: main, uid: main}]}",
    );
    for (neighbours, is_saved) in [
        (vec![disk(&["main"])], true),
        (vec![through_set, disk(&["made"])], true),
        (vec![disk(&["main", "someone-else"])], false),
        (vec![in_a_circle, disk(&["made"])], false),
        (vec![disk(&[])], false),
        (vec![scratch], false),
    ] {
        let removal = decide(&facts(
            Intent::Prune,
            &[ours("Database/main", "")],
            &neighbours,
        ));
        assert_eq!(removal.kept.len(), usize::from(is_saved), "{neighbours:?}");
        assert_eq!(removal.detachments.len(), usize::from(is_saved));
    }
}

#[test]
fn a_volume_goes_only_with_its_pvc() {
    let volume = ours(
        "PersistentVolume/volume",
        "spec: {claimRef: {namespace: shop, name: disk, uid: disk}}, status: {phase: Bound}",
    );
    let both = [volume.clone(), ours("PersistentVolumeClaim/disk", "")];
    assert_eq!(
        outcome(&facts(Intent::Purge, &both, &[])),
        ["delete volume", "delete disk"]
    );
    assert_eq!(
        outcome(&facts(Intent::Purge, &[volume], &[])),
        ["keep volume: still needed by PersistentVolumeClaim/disk in shop"]
    );
}

#[test]
fn contents_are_foreign_unless_they_go_anyway_or_are_the_clusters() {
    let record = |name: &str| {
        theirs(
            "Secret/record",
            &format!("metadata: {{labels: {{hubwright/record: {name}}}}}"),
        )
    };
    let token = |account| {
        annotated(
            theirs("Secret/token", ""),
            "kubernetes.io/service-account.name",
            account,
        )
    };
    let child = |owners: &[&str]| owned_by(theirs("Pod/child", ""), owners);
    let leaving = theirs(
        "Job/leaving",
        "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}",
    );
    let in_a_circle = owned_by(theirs("Job/parent", ""), &["child"]);

    for (objects, foreign) in [
        (vec![ours("Deployment/web", ""), child(&["web"])], vec![]),
        (vec![leaving, child(&["leaving"])], vec![]),
        (
            vec![
                record("app"),
                token("default"),
                theirs("ServiceAccount/default", ""),
            ],
            vec![],
        ),
        (
            vec![
                theirs("ConfigMap/kube-root-ca.crt", ""),
                theirs("Lease/a", ""),
                theirs("Endpoints/b", ""),
            ],
            vec![],
        ),
        (
            vec![record("other"), token("other")],
            vec!["Secret/record", "Secret/token"],
        ),
        (
            vec![theirs("ServiceAccount/b", ""), theirs("ConfigMap/a", "")],
            vec!["ConfigMap/a", "ServiceAccount/b"],
        ),
        (
            vec![theirs("Job/parent", ""), child(&["parent"])],
            vec!["Job/parent"],
        ),
        (
            vec![ours("Deployment/web", ""), child(&["web", "outside"])],
            vec!["Pod/child"],
        ),
        (
            vec![theirs("Lease/a", ""), child(&["a"])],
            vec!["Pod/child"],
        ),
        (
            vec![in_a_circle, child(&["parent"])],
            vec!["Job/parent", "Pod/child"],
        ),
    ] {
        let deleted = HashSet::from(["web".to_owned()]);
        assert_eq!(
            foreign_contents(&contents(&objects), &deleted, &install()),
            foreign
        );
    }
}

#[test]
fn a_namespace_or_crd_stays_unless_all_in_it_was_seen_to_be_ours() {
    let unlisted = Contents {
        unlisted: vec!["Secret".into()],
        ..Contents::default()
    };
    for holder in [made_namespace("a"), ours("CustomResourceDefinition/a", "")] {
        for (seen, others) in [
            (
                Some(contents(&[theirs("Database/billing", "")])),
                "Database/billing",
            ),
            (Some(unlisted.clone()), "any Secret (could not be listed)"),
            (None, "contents that were not looked at"),
        ] {
            let mut facts = facts(Intent::Purge, std::slice::from_ref(&holder), &[]);
            facts
                .contents
                .extend(seen.map(|seen| (ObjectKey::of(&holder), seen)));
            assert_eq!(
                outcome(&facts),
                [format!("keep a: as long as it also holds {others}")]
            );
        }
    }
}

#[test]
fn what_an_earlier_pass_deleted_does_not_hold_a_namespace_up() {
    let namespace = made_namespace("a");
    let mut facts = facts(Intent::Purge, std::slice::from_ref(&namespace), &[]);
    let left = owned_by(theirs("Pod/child", ""), &["web"]);
    facts
        .contents
        .insert(ObjectKey::of(&namespace), contents(&[left]));
    facts.deleted_before.insert("web".into());
    assert_eq!(outcome(&facts), ["delete a"]);
}

#[test]
fn the_records_namespace_outlives_what_the_record_must_list() {
    let shared = annotated(
        ours("ClusterRole/kept", ""),
        "shared.hubwright/1",
        "shop/other",
    );
    for (kept, holds_record) in [
        (ours("CustomResourceDefinition/kept", ""), true),
        (made_namespace("kept"), false),
        (shared, false),
    ] {
        let objects = [made_namespace("shop"), made_namespace("other"), kept];
        let mut facts = facts(Intent::Purge, &objects, &[]);
        for namespace in &objects[..2] {
            facts
                .contents
                .insert(ObjectKey::of(namespace), Contents::default());
        }

        let removal = decide(&facts);
        let homes = removal
            .kept
            .iter()
            .filter(|kept| kept.reason == KeepReason::HoldsRecord);
        let homes: Vec<&str> = homes.map(|kept| kept.uid.as_str()).collect();
        assert_eq!(homes, Vec::from_iter(holds_record.then_some("shop")));
    }
}

#[test]
fn an_aggregated_role_is_gone_before_its_parts_go() {
    let roles = [
        ours("ClusterRole/a-part", ""),
        ours("ClusterRole/whole", "aggregationRule: {}"),
    ];
    let removal = decide(&facts(Intent::Uninstall, &roles, &[]));
    assert_eq!(lines(&removal), ["delete whole", "delete a-part"]);
    assert_eq!(removal.phases.len(), 2);
}
