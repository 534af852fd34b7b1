//! Cluster sets, placements, works and add-ons.

use super::*;

fn accepted_cluster() -> String {
    let name = unique("member");
    let mut cluster = managed_cluster(&name);
    cluster["spec"]["hubAcceptsClient"] = true.into();
    hub().create(&cluster);
    until("the cluster's namespace", || {
        hub().exists("Namespace", "", &name)
    });
    name
}

#[test]
fn a_set_is_filled_bound_and_deleted_only_when_unbound() {
    let (shell, member, set, apps) = (
        Shell::on(hub()),
        accepted_cluster(),
        unique("set"),
        hub().namespace(),
    );
    shell
        .run(format!("create clusterset {set} --dry-run"))
        .success()
        .stdout_has("(dry run)");
    assert!(!hub().exists("ManagedClusterSet", "", &set));
    shell
        .run(format!("create clusterset {set}"))
        .success()
        .stdout_has("is created");
    shell
        .run(format!("clusterset set {set} --clusters {member},absent"))
        .exits(1)
        .says("ManagedCluster/absent");
    shell
        .run(format!("get clusters --clusterset {set}"))
        .success()
        .never_says(&member);
    shell
        .run(format!(
            "clusterset set {set} --clusters {member} --namespaces web"
        ))
        .success();
    shell
        .run(format!("get clusters --clusterset {set} -o table"))
        .success()
        .stdout_has(&member)
        .stdout_has("KUBERNETES VERSION");
    assert_eq!(
        hub().get("ManagedClusterSet", "", &set)["spec"]["managedNamespaces"],
        json!([{"name": "web"}])
    );

    let place = format!("create placement two -n {apps} --clustersets {set}");
    shell.run(&place).exits(1).says("is not bound");
    shell
        .run(format!("clusterset bind {set} --namespace {apps}"))
        .success();
    shell
        .run(format!("{place} --count 2 --label-selectors env=prod"))
        .success();
    shell.run(&place).exits(1).says("--overwrite");
    shell.run(format!("{place} --overwrite")).success();
    assert_eq!(
        apps.get("Placement", "two")["spec"],
        json!({"clusterSets": [set]})
    );
    shell
        .run(format!("get placements -n {apps}"))
        .success()
        .stdout_has(&format!("<ClusterSet> {set}"));

    shell
        .run("get clustersets")
        .success()
        .stdout_has(&format!("<BoundNamespace> {apps}"));
    shell
        .run(format!("delete clusterset {set}"))
        .exits(3)
        .says("clusterset-bound");
    shell
        .run(format!("clusterset unbind {set} --namespace {apps}"))
        .success();
    shell.run(format!("delete clusterset {set}")).success();
    assert!(!hub().exists("ManagedClusterSet", "", &set));
}

#[test]
fn a_work_follows_its_placement_and_hides_its_secrets() {
    let (shell, old, new, apps) = (
        Shell::on(hub()),
        accepted_cluster(),
        accepted_cluster(),
        hub().namespace(),
    );
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": "planted-value"}});
    shell.write("work.yaml", config_map("web", "1") + &document(&secret));
    shell
        .run(format!("create work web -f work.yaml --cluster {old}"))
        .success();
    assert_eq!(
        hub().get("ManifestWork", &old, "web")["spec"]["workload"]["manifests"][1],
        secret
    );
    shell
        .run(format!("get works -c {old} -o yaml"))
        .success()
        .stdout_has("kind: Secret")
        .never_says("planted-value");

    shell
        .run(format!("create placement one -n {apps}"))
        .success();
    let labels = json!({"cluster.open-cluster-management.io/placement": "one"});
    apps.apply(&document(&json!({"apiVersion": "cluster.open-cluster-management.io/v1beta1", "kind": "PlacementDecision", "metadata": {"name": "one", "labels": labels}})));
    let decide = |clusters: Value, satisfied: &str| {
        apps.patch_status("PlacementDecision", "one", json!({"decisions": clusters}));
        let condition =
            json!({"type": "PlacementSatisfied", "status": satisfied, "reason": "NoIntersection"});
        apps.patch_status("Placement", "one", json!({"conditions": [condition]}));
    };
    let place = format!("create work web -f work.yaml --placement {apps}/one");

    decide(json!([]), "False");
    for command in [&place, &format!("{place} --overwrite")] {
        shell.run(command).exits(3).says("[placement-unsatisfied]");
    }
    shell
        .run(format!("why placement/one -n {apps}"))
        .exits(1)
        .says("clusterset bind");
    shell
        .run(format!("wait placement/one -n {apps} --timeout 1s"))
        .exits(5);
    assert!(hub().exists("ManifestWork", &old, "web"));

    decide(json!([{"clusterName": new}]), "True");
    let moved = shell
        .run(format!("{place} --overwrite -o json"))
        .success()
        .json();
    assert_eq!(moved["changes"][0]["namespace"], old);
    assert!(
        hub().exists("ManifestWork", &new, "web") && !hub().exists("ManifestWork", &old, "web")
    );

    shell.write("work.yaml", config_map("web", "1"));
    shell
        .run(format!("{place} --overwrite"))
        .success()
        .says("[work-objects-deleted]")
        .says("Secret/s");

    shell
        .run(format!("{place} -r"))
        .exits(3)
        .says("[feature-gate-off]");
    apps.apply(&document(&json!({"apiVersion": "work.open-cluster-management.io/v1alpha1", "kind": "ManifestWorkReplicaSet", "metadata": {"name": "web"}})));
    shell
        .run(format!("delete work web -c {old}"))
        .success()
        .says("--replicaset");
    shell.run(format!("delete work web -r -n {apps}")).success();
    assert!(!hub().exists("ManifestWorkReplicaSet", &apps.to_string(), "web"));

    hub().patch(
        "ManifestWork",
        &new,
        "web",
        json!({"metadata": {"finalizers": ["example.test/held"]}}),
    );
    shell
        .run(format!("delete work web -c {new} --force"))
        .success();
    assert!(!hub().exists("ManifestWork", &new, "web"));
}

#[test]
fn only_an_add_on_that_the_hub_has_is_enabled() {
    let (shell, member, name) = (Shell::on(hub()), accepted_cluster(), unique("addon"));
    shell.write("config.yaml", config_map(&name, "1"));
    let enable = format!("addon enable --names {name} --clusters {member}");
    shell.run(&enable).exits(1).says("ClusterManagementAddOn");
    hub().create(&json!({"apiVersion": "addon.open-cluster-management.io/v1alpha1", "kind": "ClusterManagementAddOn", "metadata": {"name": name}}));
    shell
        .run(format!(
            "{enable} -n agents --labels a=b --config-file config.yaml"
        ))
        .success();
    shell.run(&enable).success();
    let addon = hub().get("ManagedClusterAddOn", &member, &name);
    let config =
        json!({"group": "", "resource": "configmaps", "namespace": "default", "name": name});
    assert_eq!(
        (&addon["spec"], &addon["metadata"]["labels"]["a"]),
        (
            &json!({"installNamespace": "agents", "configs": [config]}),
            &json!("b")
        )
    );
    shell
        .run(format!("get addon {name}"))
        .success()
        .stdout_has(&member);
    shell.run(format!("addon disable --names {name}")).success();
    assert!(!hub().exists("ManagedClusterAddOn", &member, &name));
}
