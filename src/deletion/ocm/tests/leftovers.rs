//! What goes after an operator, and what an ordinary uninstall reaches.

use super::*;
use crate::deletion::ocm::operator::JoinIdentities;
use crate::stack::InstallId;

fn crd(name: &str) -> Value {
    object("apiextensions.k8s.io", "CustomResourceDefinition", name)
}

fn keys(objects: &[Value]) -> Vec<ObjectKey> {
    objects.iter().map(ObjectKey::of).collect()
}

#[test]
fn an_operator_takes_its_workload_but_no_namesake_of_its_pull_secret() {
    let found = Operator {
        deployment: Some(object("apps", "Deployment", "ocm/a")),
        pods: vec![object("", "Pod", "ocm/a-1")],
        pull_secret: Some(object("", "Secret", &format!("shop/{PULL_SECRET}"))),
        ..Operator::default()
    };
    let workload = deleted(&operator::workload(&found));
    assert_eq!(workload, ["Deployment/a in ocm", "Pod/a-1 in ocm"]);
    assert!(deleted(&operator::permissions(&found, Neighbour::Absent)).is_empty());
}

#[test]
fn a_create_only_object_goes_only_if_we_made_it() {
    let mark = json!({"hubwright/create-only": "true"});
    let made = |object| with(object, "metadata.annotations", mark.clone());

    let info = made(object("", "ConfigMap", "kube-public/cluster-info"));
    assert_eq!(operator::cluster_info(Some(&info)).targets.len(), 1);

    let class = |name| object("scheduling.k8s.io", "PriorityClass", name);
    let classes = [made(class("ours")), class("theirs")];
    assert_eq!(
        deleted(&operator::priority_classes(&classes)),
        ["PriorityClass/ours"]
    );
}

#[test]
fn records_identities_and_requests_go_by_name() {
    let label = json!({"hubwright/record": "hub"});
    let secret = |path| object("", "Secret", path);
    let secrets = [
        with(secret("ocm/record"), "metadata.labels", label),
        secret("ocm/other"),
    ];
    let install = InstallId {
        namespace: "ocm".into(),
        name: "hub".into(),
    };
    assert_eq!(
        deleted(&operator::record(&secrets, &install)),
        ["Secret/record in ocm"]
    );

    let identities = JoinIdentities {
        bootstrap_tokens: vec![secret("kube-system/token")],
        service_account: Some(object("", "ServiceAccount", "ocm/joiner")),
        ..JoinIdentities::default()
    };
    assert_eq!(
        deleted(&operator::join_identities(&identities)),
        [
            "Secret/token in kube-system",
            "ServiceAccount/joiner in ocm"
        ]
    );

    let requests = [object(
        "certificates.k8s.io",
        "CertificateSigningRequest",
        "a",
    )];
    assert_eq!(
        deleted(&entry::stray_requests(&requests)),
        ["CertificateSigningRequest/a"]
    );
}

#[test]
fn a_components_namespace_goes_with_only_its_own_in_it() {
    let secrets = json!({"bootstrapKubeConfigs": {"type": "LocalSecrets",
        "localSecretsConfig": {"kubeConfigSecrets": [{"name": "second-hub"}]}}});
    let klusterlet = with(klusterlet(), "spec.registrationConfiguration", secrets);
    let by_hand = |path| written_by(object("", "Secret", path), "kubectl-create");
    let agent = object("apps", "Deployment", "agent/klusterlet-agent");
    let owners = json!([{"uid": "agent/klusterlet-agent"}]);
    let pod = with(
        object("", "Pod", "agent/its-pod"),
        "metadata.ownerReferences",
        owners,
    );

    let own = holding("agent", vec![agent, pod, by_hand("agent/second-hub")]);
    assert_eq!(
        deleted(&namespace::of_components(&own, &klusterlet)),
        ["Namespace/agent"]
    );
    assert!(namespace::refuse_if_shared(&klusterlet, &[own]).is_ok());

    let shared = holding("agent", vec![by_hand("agent/mine")]);
    assert!(deleted(&namespace::of_components(&shared, &klusterlet)).is_empty());
}

#[test]
fn an_agent_ends_with_its_klusterlet_or_with_the_crds_that_it_needs() {
    let hosted = with(klusterlet(), "spec.deployOption.mode", json!("Hosted"));
    let applied_works = crd(&format!("appliedmanifestworks.{WORK_GROUP}"));
    for (going, may_end, ends, ends_hosted) in [
        (klusterlet(), true, true, true),
        (
            object(OPERATOR_GROUP, "Klusterlet", "other"),
            true,
            false,
            false,
        ),
        (
            crd(&format!("klusterlets.{OPERATOR_GROUP}")),
            true,
            true,
            true,
        ),
        (applied_works, true, true, false),
        (crd("things.example.org"), false, false, false),
        (object("", "Namespace", "klusterlet"), false, false, false),
    ] {
        let keys = [ObjectKey::of(&going)];
        let going = Going(&keys);
        let verdicts = (
            going.may_end_agents(),
            going.ends_agent(Klusterlet(&klusterlet())),
            going.ends_agent(Klusterlet(&hosted)),
        );
        assert_eq!(verdicts, (may_end, ends, ends_hosted), "{keys:?}");
    }
}

#[test]
fn a_hub_ends_with_its_manager_and_works_go_with_an_entry_or_a_namespace() {
    let manager = object(OPERATOR_GROUP, "ClusterManager", "cluster-manager");
    for (going, ends_manager, may_take_works) in [
        (manager.clone(), true, false),
        (
            crd(&format!("clustermanagers.{OPERATOR_GROUP}")),
            true,
            false,
        ),
        (cluster("a", "True"), false, true),
        (object("", "Namespace", "a"), false, true),
    ] {
        let keys = [ObjectKey::of(&going)];
        let going = Going(&keys);
        let verdicts = (going.ends_manager(&manager), going.may_take_works());
        assert_eq!(verdicts, (ends_manager, may_take_works), "{keys:?}");
    }

    let hub = || hub_with(vec![cluster("a", "True")], Vec::new());
    let with_its_cluster = keys(&[manager.clone(), cluster("a", "True")]);
    assert!(Going(&with_its_cluster).check_hub(hub()).is_ok());
    assert!(Going(&keys(&[manager])).check_hub(hub()).is_err());
}

#[test]
fn a_replica_set_takes_only_its_own_works_from_the_clusters_that_it_leaves() {
    let set = object(WORK_GROUP, "ManifestWorkReplicaSet", "apps/web");
    let label = json!({"work.open-cluster-management.io/manifestworkreplicaset": "apps.web"});
    let own = |path| with(work(path), "metadata.labels", label.clone());
    let all = [own("a/web"), own("b/web"), work("c/web")];

    let whole = works::replica_set(&set, &all);
    assert_eq!(deleted(&whole), ["ManifestWorkReplicaSet/web in apps"]);
    assert_eq!(whole.along, keys(&all[..2]));
    assert!(describe(&whole.notices).contains("ConfigMap/web"));

    let moved = works::overwrite_replica_set(&set, &all, &manifests(), &["a".to_owned()]);
    assert_eq!(by_kind(&moved.along), ["ManifestWork/web in b"]);
    assert!(describe(&moved.notices).contains("ConfigMap/web"));
}

#[test]
fn refusals_tell_available_clusters_apart_and_name_only_works_that_the_hub_has() {
    let hub = hub_with(vec![cluster("a", "True")], vec![work("a/web")]);
    assert!(!refusal(hub::refuse_while_in_use(&hub)).contains("not available"));

    let agent = Agent {
        klusterlet: klusterlet(),
        applied: vec![applied("web", "klusterlet")],
        on_hub: Some(vec![work("a/web")]),
        ..Agent::default()
    };
    let printed = refusal(agent::klusterlet(&agent, IfInUse::Refuse));
    assert!(printed.contains("delete work web --cluster a"), "{printed}");
}

#[test]
fn an_entry_that_nobody_has_joined_belongs_to_the_agent_that_asks() {
    let entry = object(CLUSTER_GROUP, "ManagedCluster", "a");
    let ownership = entry::ownership(ManagedCluster(&entry), &claimant(Tie::Asking));
    assert_eq!(ownership, Ownership::Ours);
}

#[test]
fn the_hubs_own_sets_stay_and_a_namesake_placement_holds_nothing() {
    assert!(sets::refuse_built_in("global").is_err());

    let followers = Followers {
        addons: vec![placed_addon()],
        ..Followers::default()
    };
    let elsewhere = object(CLUSTER_GROUP, "Placement", "lab/two");
    assert!(
        sets::changed_choice(&[elsewhere], &followers)
            .notices
            .is_empty()
    );
}
