//! Whose an object is, whether it holds data, and how it is named when it goes.

use super::*;
use crate::deletion::{KeepReason, Propagation, names};

const HELM_MARK: [&str; 3] = ["metadata", "annotations", "meta.helm.sh/release-name"];

fn shared_by(object: Value, name: &str) -> Value {
    let id = InstallId {
        name: name.into(),
        ..install()
    };
    annotated(object, &marks::sharer(&id), &id.to_string())
}

#[test]
fn only_what_the_install_alone_has_marked_is_deleted() {
    let bare = || theirs("ConfigMap/a", "");
    let another = || annotated(bare(), marks::OWNER, "shop/other");
    let shared = "keep a: shared with another install";
    for (live, expected) in [
        (ours("ConfigMap/a", ""), vec!["delete a"]),
        (another(), vec![]),
        (shared_by(bare(), "app"), vec!["delete a"]),
        (shared_by(shared_by(bare(), "app"), "other"), vec![shared]),
        (shared_by(ours("ConfigMap/a", ""), "other"), vec![shared]),
        (shared_by(another(), "app"), vec![shared]),
    ] {
        for intent in [Intent::Prune, Intent::Uninstall, Intent::Purge] {
            let facts = facts(intent, std::slice::from_ref(&live), &[]);
            assert_eq!(outcome(&facts), expected, "{live}");
        }
    }
}

#[test]
fn an_object_without_a_mark_goes_only_if_the_install_made_that_very_one() {
    let live = theirs("ConfigMap/a", "");
    let made = entry_for(&live);
    let never_written = Entry {
        applied_hash: String::new(),
        ..made.clone()
    };
    for (entry, goes) in [
        (made.clone(), true),
        (
            Entry {
                adopted: true,
                ..made.clone()
            },
            false,
        ),
        (
            Entry {
                uid: Some("a-namesake".into()),
                ..made.clone()
            },
            false,
        ),
        (Entry { uid: None, ..made }, false),
        (never_written.clone(), false),
        (
            Entry {
                orphaned: true,
                ..never_written
            },
            true,
        ),
    ] {
        let candidate = Candidate::new(entry.clone(), resource_of(&live), live.clone());
        assert_eq!(candidate.belongs_to(&install()), goes, "{entry:?}");
    }
}

#[test]
fn what_another_installer_has_taken_since_is_left_to_it() {
    let marked = || annotated(ours("ConfigMap/a", ""), HELM_MARK[2], "web");
    let by_helm = held_by(marked(), "helm", &HELM_MARK);
    let flux_mark = ["metadata", "labels", "kustomize.toolkit.fluxcd.io/name"];
    let by_flux = ours(
        "ConfigMap/a",
        "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: infra}}",
    );
    for (live, expected) in [
        (by_helm.clone(), "keep a: now managed by Helm release web"),
        (
            held_by(by_flux, "kustomize-controller", &flux_mark),
            "keep a: now managed by Flux Kustomization infra",
        ),
        (
            held_by(by_helm.clone(), "hubwright", &HELM_MARK),
            "delete a",
        ),
        (marked(), "delete a"),
    ] {
        let removal = decide(&facts(Intent::Purge, &[live], &[]));
        assert_eq!(lines(&removal), [expected]);
        assert_eq!(removal.warnings.len(), removal.released().count());
    }

    let mut adopted = facts(Intent::Prune, &[by_helm], &[]);
    adopted.candidates[0].entry.adopted = true;
    assert_eq!(outcome(&adopted), ["delete a"]);
}

#[test]
fn a_charts_install_is_its_own_helm_release_and_no_other_installer() {
    let of_release = |name| {
        let named = annotated(ours("ConfigMap/a", ""), HELM_MARK[2], name);
        let placed = annotated(named, "meta.helm.sh/release-namespace", "shop");
        held_by(placed, "helm", &HELM_MARK)
    };
    let argo_mark = ["metadata", "annotations", "argocd.argoproj.io/tracking-id"];
    let by_argo = annotated(of_release("app"), argo_mark[2], "infra:ConfigMap");
    let by_argo = held_by(by_argo, "argocd-controller", &argo_mark);

    for (live, is_chart, expected) in [
        (of_release("app"), true, None),
        (of_release("app"), false, Some("Helm release app")),
        (of_release("web"), true, Some("Helm release web")),
        (by_argo, true, Some("Argo CD application infra")),
    ] {
        let mut candidate = candidate(live);
        candidate.entry.helm = is_chart;
        assert_eq!(candidate.later_installer(&install()).as_deref(), expected);
    }
}

#[test]
fn a_candidate_does_not_hold_data_that_no_decision_reads() {
    let held = candidate(ours("ConfigMap/a", "data: {large: text}"));
    assert!(held.live.at("data").is_null());
}

#[test]
fn what_the_source_still_has_stays_under_either_of_its_names() {
    let objects = ["ConfigMap/a", "ConfigMap/b", "ConfigMap/c"].map(|name| ours(name, ""));
    let mut facts = facts(Intent::Prune, &objects, &[]);
    facts.wanted.insert(ObjectKey::of(&objects[0]));
    facts.wanted_uids.insert("b".into());
    assert_eq!(outcome(&facts), ["delete c"]);
}

#[test]
fn an_objects_scope_is_the_servers_and_not_the_records() {
    let live = ours("ClusterRole/a", "");
    let mut facts = facts(Intent::Prune, std::slice::from_ref(&live), &[]);
    facts.candidates[0].entry.key.namespace = Some("shop".into());
    facts.wanted.insert(ObjectKey::of(&live));
    assert_eq!(outcome(&facts), [""; 0]);
}

#[test]
fn a_source_that_was_partly_read_prunes_nothing() {
    let mut facts = facts(Intent::Prune, &[ours("ConfigMap/a", "")], &[]);
    facts.partly_read = Some("db.yaml is now empty".into());
    assert_eq!(outcome(&facts), ["keep a: db.yaml is now empty"]);
}

#[test]
fn data_goes_only_with_purge() {
    let filled = ours("Secret/a", "data: {password: YQ==}");
    for live in [
        ours("PersistentVolumeClaim/a", ""),
        ours("PersistentVolume/a", ""),
        ours("CustomResourceDefinition/a", ""),
        annotated(ours("Namespace/a", ""), marks::MADE_BY_US, "true"),
        annotated(ours("ConfigMap/a", ""), "helm.sh/resource-policy", "keep"),
        held_by(filled, "kubectl-patch", &["data", "password"]),
    ] {
        for (intent, expected) in [
            (Intent::Prune, "keep a: deleting would lose data"),
            (Intent::Uninstall, "keep a: deleting would lose data"),
            (Intent::Purge, "delete a"),
        ] {
            let mut facts = facts(intent, std::slice::from_ref(&live), &[]);
            facts
                .contents
                .insert(ObjectKey::of(&live), Default::default());
            assert_eq!(outcome(&facts), [expected], "{live}");
        }
    }
}

#[test]
fn a_namespace_that_was_there_before_is_never_deleted() {
    let facts = facts(Intent::Purge, &[ours("Namespace/a", "")], &[]);
    assert_eq!(outcome(&facts), ["keep a: was there before this install"]);
}

#[test]
fn each_reason_says_what_becomes_of_the_entry() {
    for (reason, releases, is_for_now) in [
        (KeepReason::Data, false, false),
        (KeepReason::PartlyRead(String::new()), false, true),
        (KeepReason::InUse(String::new()), false, true),
        (KeepReason::HoldsOthers(String::new()), false, false),
        (KeepReason::HoldsRecord, false, false),
        (KeepReason::Shared, true, false),
        (KeepReason::ManagedBy(String::new()), true, false),
        (KeepReason::NotMadeByUs, true, false),
    ] {
        assert_eq!(reason.releases(), releases, "{reason:?}");
        assert_eq!(reason.is_for_now(), is_for_now, "{reason:?}");
    }
}

#[test]
fn custom_resources_go_first_and_namespaces_last() {
    let objects = [
        annotated(ours("Namespace/space", ""), marks::MADE_BY_US, "true"),
        ours("ConfigMap/settings", ""),
        ours("Deployment/operator", ""),
        ours("ValidatingWebhookConfiguration/webhook", ""),
        ours("CustomResourceDefinition/crd", ""),
        ours("Database/earlier", ""),
        ours("Database/later", ""),
    ];
    let mut facts = facts(Intent::Purge, &objects, &[]);
    facts.candidates[6].entry.component = "later".into();
    for live in &objects {
        facts
            .contents
            .insert(ObjectKey::of(live), Default::default());
    }

    let removal = decide(&facts);
    let firsts = removal.phases.iter().map(|phase| &phase[0].key().name);
    assert_eq!(
        Vec::from_iter(firsts),
        [
            "later", "earlier", "crd", "webhook", "operator", "settings", "space"
        ]
    );
    let mut waited_for = removal
        .targets()
        .filter(|target| target.propagation() == Propagation::Foreground);
    assert_eq!(waited_for.next().unwrap().uid(), "operator");
    assert!(waited_for.next().is_none());
}

#[test]
fn a_permission_ends_when_another_install_marks_the_object() {
    let live = ours("ConfigMap/a", "");
    let removal = decide(&facts(Intent::Uninstall, std::slice::from_ref(&live), &[]));
    let target = removal.targets().next().unwrap();
    let taken = annotated(live.clone(), marks::OWNER, "shop/other");
    let mut namesake = taken.clone();
    namesake.set("metadata.uid", "a-namesake");

    assert!(target.can_be_taken());
    assert_eq!(target.taken_by(&live), None);
    assert_eq!(target.taken_by(&taken), Some("shop/other"));
    assert_eq!(
        target.taken_by(&shared_by(live, "other")),
        Some("shop/other")
    );
    assert_eq!(target.taken_by(&namesake), None);
}

#[test]
fn every_object_is_named_and_a_long_list_is_grouped_by_kind() {
    let objects = [
        "ConfigMap/a",
        "ConfigMap/b",
        "Secret/c",
        "ClusterRole/d",
        "Service/found",
        "PersistentVolumeClaim/disk",
    ];
    let mut facts = facts(Intent::Prune, &objects.map(|name| ours(name, "")), &[]);
    facts.candidates[4].entry.adopted = true;

    let removal = decide(&facts);
    let text =
        names::of_targets("delete", removal.targets()) + &names::of_kept("keep", &removal.kept);
    insta::assert_snapshot!(text);
}
