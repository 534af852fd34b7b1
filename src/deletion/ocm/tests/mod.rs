//! Each decision on objects alone, and each finding as it is printed.

mod leftovers;

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::agent::{self, Agent, IfInUse};
use super::entry::{self, Claimant, Entry, Ownership, Tie};
use super::hub::{self, Hub};
use super::namespace::{self, Contents};
use super::operator::{self, Neighbour, Operator};
use super::sets::{self, Followers};
use super::uninstall::Going;
use super::works::{self, Finalizers};
use super::{Decision, by_kind};
use crate::failure::{Exit, Result};
use crate::identity::ObjectKey;
use crate::json::Json;
use crate::k8s::ocm::{
    CLUSTER_GROUP, Klusterlet, ManagedCluster, OPERATOR_GROUP, PULL_SECRET, Placement, WORK_GROUP,
};
use crate::report::describe;

const AVAILABLE: &str = "ManagedClusterConditionAvailable";
const ADDON_LABEL: &str = "open-cluster-management.io/addon-name";

/// `path` is `name` or `namespace/name`.
fn object(group: &str, kind: &str, path: &str) -> Value {
    let api_version = if group.is_empty() {
        "v1".to_owned()
    } else {
        format!("{group}/v1")
    };
    let metadata = match path.split_once('/') {
        Some((namespace, name)) => json!({"namespace": namespace, "name": name, "uid": path}),
        None => json!({"name": path, "uid": path}),
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

fn with(mut object: Value, path: &str, value: Value) -> Value {
    object.set(path, value);
    object
}

fn with_condition(object: Value, name: &str, status: &str) -> Value {
    let condition =
        json!({"type": name, "status": status, "reason": "Because", "message": "it is so"});
    with(object, "status.conditions", json!([condition]))
}

fn cluster(name: &str, available: &str) -> Value {
    with_condition(
        object(CLUSTER_GROUP, "ManagedCluster", name),
        AVAILABLE,
        available,
    )
}

fn manifests() -> Vec<Value> {
    vec![
        object("", "Namespace", "shop"),
        object("", "ConfigMap", "shop/web"),
    ]
}

fn work(path: &str) -> Value {
    with(
        object(WORK_GROUP, "ManifestWork", path),
        "spec.workload.manifests",
        json!(manifests()),
    )
}

fn addon_work(path: &str) -> Value {
    with(
        work(path),
        "metadata.labels",
        json!({ADDON_LABEL: "policy"}),
    )
}

fn placement(satisfied: &str) -> Value {
    with_condition(
        object(CLUSTER_GROUP, "Placement", "apps/two"),
        "PlacementSatisfied",
        satisfied,
    )
}

fn klusterlet() -> Value {
    with(
        object(OPERATOR_GROUP, "Klusterlet", "klusterlet"),
        "spec.clusterName",
        json!("a"),
    )
}

fn holding(name: &str, objects: Vec<Value>) -> Contents {
    let mut contents = Contents {
        namespace: object("", "Namespace", name),
        ..Contents::default()
    };
    contents.inside.objects = objects;
    contents
}

fn written_by(object: Value, manager: &str) -> Value {
    with(
        object,
        "metadata.managedFields",
        json!([{"manager": manager}]),
    )
}

fn deleted(decision: &Decision) -> Vec<String> {
    by_kind(decision.keys())
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
    let failure = result.unwrap_err();
    assert_eq!(failure.exit, Exit::Refused);
    describe(&failure.findings)
}

fn hub_with(clusters: Vec<Value>, works: Vec<Value>) -> Hub {
    Hub {
        context: "hub".into(),
        clusters,
        works,
    }
}

#[test]
fn a_hub_stays_while_a_cluster_is_available_or_has_works() {
    let manager = object(OPERATOR_GROUP, "ClusterManager", "cluster-manager");
    let clusters = vec![cluster("a", "Unknown"), cluster("b", "True")];
    let in_use = hub_with(
        clusters,
        vec![work("a/web"), addon_work("a/addon-policy-deploy-0")],
    );
    assert_snapshot!(refusal(hub::cluster_manager(&manager, &in_use, &[], &[])));

    let idle = hub_with(vec![cluster("a", "Unknown")], Vec::new());
    let decision = hub::cluster_manager(&manager, &idle, &idle.clusters, &[]).unwrap();
    assert_eq!(deleted(&decision), ["ClusterManager/cluster-manager"]);
    assert_eq!(by_kind(&decision.along), ["ManagedCluster/a"]);
}

#[test]
fn an_operator_is_not_made_to_delete_what_others_put_in_its_namespace() {
    let manager = object(OPERATOR_GROUP, "ClusterManager", "cluster-manager");
    let own = vec![
        object("apps", "Deployment", "hub/cluster-manager-work-webhook"),
        written_by(
            object("", "Secret", "hub/signer-secret"),
            "registration-operator",
        ),
        written_by(
            object("", "Secret", "hub/work-driver-config"),
            "kubectl-create",
        ),
    ];
    let others = vec![
        object("apps", "Deployment", "hub/policy"),
        object("", "PersistentVolumeClaim", "hub/cluster-manager-data"),
        written_by(
            object("", "Secret", "hub/sh.helm.release.v1.policy.v1"),
            "helm",
        ),
    ];

    let shared = [holding("hub", [own.clone(), others].concat())];
    assert_snapshot!(refusal(hub::cluster_manager(
        &manager,
        &Hub::default(),
        &[],
        &shared
    )));
    assert!(hub::cluster_manager(&manager, &Hub::default(), &[], &[holding("hub", own)]).is_ok());
}

#[test]
fn the_operators_namespace_goes_only_when_nothing_else_is_in_it() {
    let operator = object("apps", "Deployment", "ocm/klusterlet");
    let going = [ObjectKey::of(&operator)];
    let alone = holding("ocm", vec![operator.clone()]);
    assert_eq!(
        deleted(&namespace::if_unused(&alone, &going, "klusterlet")),
        ["Namespace/ocm"]
    );

    let shared = holding("ocm", vec![operator, object("", "ConfigMap", "ocm/mine")]);
    let decision = namespace::if_unused(&shared, &going, "klusterlet");
    assert!(decision.targets.is_empty());
    assert_snapshot!(describe(&decision.notices));
}

#[test]
fn what_is_shared_or_in_use_outlives_an_operator() {
    let found = Operator {
        pull_secret: Some(object(
            "",
            "Secret",
            &format!("open-cluster-management/{PULL_SECRET}"),
        )),
        ..Operator::default()
    };
    assert_eq!(
        operator::permissions(&found, Neighbour::Absent)
            .targets
            .len(),
        1
    );
    assert!(
        operator::permissions(&found, Neighbour::Present)
            .targets
            .is_empty()
    );

    let crd = object(
        "apiextensions.k8s.io",
        "CustomResourceDefinition",
        &format!("claims.{CLUSTER_GROUP}"),
    );
    assert_eq!(operator::unused_crd(&crd, &[]).targets.len(), 1);
    assert!(operator::unused_crd(&crd, &[json!({})]).targets.is_empty());

    let found_there = object("", "ConfigMap", "kube-public/cluster-info");
    assert!(
        operator::cluster_info(Some(&found_there))
            .targets
            .is_empty()
    );

    let lease = object("coordination.k8s.io", "Lease", "ocm/lock");
    assert_eq!(operator::stale_lease(&lease, None, None).targets.len(), 1);
    assert!(
        operator::stale_lease(&lease, None, Some(&object("", "Pod", "ocm/holder")))
            .targets
            .is_empty()
    );
}

fn claimant(tie: Tie) -> Claimant {
    Claimant {
        identity: "ours".into(),
        tie,
        has_the_ca: false,
        may_have_rival: false,
    }
}

fn annotated(annotations: Value) -> Value {
    let joined = with_condition(
        object(CLUSTER_GROUP, "ManagedCluster", "a"),
        "ManagedClusterJoined",
        "True",
    );
    with(joined, "metadata.annotations", annotations)
}

#[test]
fn an_entry_is_ours_by_our_mark_or_our_certificate() {
    let ours = json!({ManagedCluster::OWNER: "ours"});
    let theirs = json!({ManagedCluster::OWNER: "theirs"});
    let shared = json!({ManagedCluster::OWNER: "ours", ManagedCluster::SHARED: "true"});
    let with_rival = Claimant {
        may_have_rival: true,
        ..claimant(Tie::Registered)
    };
    let with_ca = Claimant {
        has_the_ca: true,
        ..claimant(Tie::None)
    };

    for (annotations, claimant, expected) in [
        (ours, claimant(Tie::None), Some(Ownership::Ours)),
        (json!({}), claimant(Tie::Registered), Some(Ownership::Ours)),
        (
            shared,
            claimant(Tie::Registered),
            Some(Ownership::OursIfSilent),
        ),
        (json!({}), with_rival, Some(Ownership::OursIfSilent)),
        (json!({}), with_ca, Some(Ownership::OursIfSilent)),
        (theirs, claimant(Tie::Registered), None),
        (json!({}), claimant(Tie::Asking), None),
        (json!({}), claimant(Tie::None), None),
        (
            json!({}),
            claimant(Tie::OtherHub("https://other".into())),
            None,
        ),
    ] {
        let found = entry::ownership(ManagedCluster(&annotated(annotations)), &claimant);
        match expected {
            Some(expected) => assert_eq!(found, expected, "{claimant:?}"),
            None => assert!(matches!(found, Ownership::Foreign(_)), "{claimant:?}"),
        }
    }
}

#[test]
fn an_entry_goes_only_for_its_own_cluster_and_without_works() {
    let mut entry = Entry {
        context: "hub".into(),
        cluster: annotated(json!({})),
        ..Entry::default()
    };
    assert_eq!(
        deleted(&entry::managed_cluster(&entry, &Ownership::Ours)),
        ["ManagedCluster/a"]
    );

    let foreign = Ownership::Foreign("it is marked as another cluster's".into());
    assert!(entry::refuse_mix_up(&entry, &foreign, &Tie::Asking).is_ok());
    let mix_up = refusal(entry::refuse_mix_up(&entry, &foreign, &Tie::None));
    let anothers = entry::managed_cluster(&entry, &foreign);

    entry.works.push(work("a/web"));
    let with_works = entry::managed_cluster(&entry, &Ownership::Ours);
    assert!(anothers.targets.is_empty() && with_works.targets.is_empty());

    let connected = with_condition(klusterlet(), "HubConnectionDegraded", "False");
    let elsewhere = Tie::OtherHub("https://other".into());
    let printed = [
        mix_up,
        describe(&anothers.notices),
        describe(&with_works.notices),
        refusal(entry::refuse_while_it_has_works(&entry)),
        refusal(entry::refuse_other_hub(
            Some(Klusterlet(&connected)),
            &elsewhere,
        )),
    ];
    assert_snapshot!(printed.join("\n\n"));
}

fn applied(work: &str, agent: &str) -> Value {
    let spec = json!({"manifestWorkName": work, "agentID": agent});
    with(
        object(WORK_GROUP, "AppliedManifestWork", &format!("c0ffee-{work}")),
        "spec",
        spec,
    )
}

#[test]
fn every_refusal_to_remove_an_agent_has_a_way_out() {
    let mut agent = Agent {
        context: "edge".into(),
        klusterlet: klusterlet(),
        applied: vec![applied("old", "an-earlier-klusterlet")],
        ..Agent::default()
    };
    assert_eq!(
        deleted(&agent::klusterlet(&agent, IfInUse::Refuse).unwrap()),
        ["Klusterlet/klusterlet"]
    );

    agent.applied = vec![
        applied("web", "klusterlet"),
        applied("addon-policy-deploy-0", "klusterlet"),
    ];
    let hub_unknown = refusal(agent::klusterlet(&agent, IfInUse::Refuse));
    agent.on_hub = Some(Vec::new());
    let not_on_hub = refusal(agent::klusterlet(&agent, IfInUse::Refuse));
    let forced = agent::klusterlet(&agent, IfInUse::Abandon).unwrap();
    assert_eq!(deleted(&forced), ["Klusterlet/klusterlet"]);

    let misnamed = refusal(agent::none_named(
        "edge",
        &[klusterlet()],
        "edge",
        Some("hub"),
    ));
    assert_snapshot!([hub_unknown, not_on_hub, describe(&forced.notices), misnamed].join("\n\n"));
}

#[test]
fn a_work_names_what_goes_with_it_or_leaves_it() {
    let both = [work("a/web"), work("b/web")];
    let whole = works::named(&both, Finalizers::Await).unwrap();
    assert_eq!(whole.targets.len(), 2);
    let shrunk = works::overwrite(&both, &manifests()[..1]).unwrap();
    assert!(
        works::overwrite(&both, &manifests())
            .unwrap()
            .notices
            .is_empty()
    );

    let orphaning = with(
        work("a/web"),
        "spec.deleteOption",
        json!({"propagationPolicy": "Orphan"}),
    );
    assert!(
        works::named(&[orphaning], Finalizers::Await)
            .unwrap()
            .notices
            .is_empty()
    );

    let of_addon = [addon_work("a/addon-policy-deploy-0")];
    let owned = refusal(works::named(&of_addon, Finalizers::Await));
    assert_snapshot!([describe(&whole.notices), describe(&shrunk.notices), owned].join("\n\n"));
}

#[test]
fn a_placement_takes_a_work_only_from_where_it_surely_should() {
    let by_another = with(
        work("c/web"),
        "metadata.annotations",
        json!({"hubwright/placement": "apps/other"}),
    );
    let namesakes = [work("a/web"), work("b/web"), by_another, work("d/web")];
    let clusters = [cluster("b", "True"), cluster("d", "Unknown")];
    let chosen = ["a".to_owned()];

    let unsatisfied = refusal(works::no_longer_chosen(
        Placement(&placement("False")),
        &[],
        &namesakes,
        &clusters,
    ));
    let decision = works::no_longer_chosen(
        Placement(&placement("True")),
        &chosen,
        &namesakes,
        &clusters,
    )
    .unwrap();
    assert_eq!(deleted(&decision), ["ManifestWork/web in b"]);
    assert_snapshot!([unsatisfied, describe(&decision.notices)].join("\n\n"));
}

fn placed_addon() -> Value {
    let strategy =
        json!({"type": "Placements", "placements": [{"namespace": "apps", "name": "two"}]});
    with(
        object("addon.example", "ClusterManagementAddOn", "policy"),
        "spec.installStrategy",
        strategy,
    )
}

#[test]
fn an_add_on_takes_only_its_own_works_along() {
    let enabled = [object("addon.example", "ManagedClusterAddOn", "a/policy")];
    let all = [
        work("a/web"),
        addon_work("a/deploy"),
        addon_work("b/deploy"),
    ];
    let decision = works::addons(&enabled, &[placed_addon()], &all);
    assert_eq!(by_kind(&decision.along), ["ManifestWork/deploy in a"]);
    assert_snapshot!(describe(&decision.notices));
}

#[test]
fn a_set_stays_while_bound_and_a_binding_while_followed() {
    let bindings = [object(
        CLUSTER_GROUP,
        "ManagedClusterSetBinding",
        "apps/shops",
    )];
    let bound = refusal(sets::cluster_set(
        &object(CLUSTER_GROUP, "ManagedClusterSet", "shops"),
        &bindings,
    ));

    let followers = Followers {
        addons: vec![placed_addon()],
        ..Followers::default()
    };
    let followed = refusal(sets::binding(
        &bindings[0],
        &[placement("True")],
        &followers,
    ));
    let of_other_sets = with(placement("True"), "spec.clusterSets", json!(["labs"]));
    assert!(sets::binding(&bindings[0], &[of_other_sets], &followers).is_ok());

    let moved = sets::changed_choice(&[placement("True")], &followers);
    assert_snapshot!([bound, followed, describe(&moved.notices)].join("\n\n"));
}

#[test]
fn an_uninstall_takes_no_work_that_it_does_not_name() {
    let crd = object(
        "apiextensions.k8s.io",
        "CustomResourceDefinition",
        &format!("manifestworks.{WORK_GROUP}"),
    );
    for (going, is_refused) in [
        (
            vec![object(OPERATOR_GROUP, "ClusterManager", "cluster-manager")],
            true,
        ),
        (vec![crd], true),
        (vec![cluster("a", "Unknown")], true),
        (vec![object("", "Namespace", "a")], true),
        (vec![object("", "Namespace", "shop")], false),
        (vec![cluster("a", "Unknown"), work("a/web")], false),
    ] {
        let keys: Vec<ObjectKey> = going.iter().map(ObjectKey::of).collect();
        let hub = hub_with(vec![cluster("a", "Unknown")], vec![work("a/web")]);
        assert_eq!(Going(&keys).check_hub(hub).is_err(), is_refused, "{keys:?}");
    }
}
