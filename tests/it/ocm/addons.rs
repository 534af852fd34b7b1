//! clusteradm's commands that bring other software: add-ons, the sample, the standalone hub, and Cluster API.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const CHARTS: &str = "mirror/open-cluster-management.io/helm-charts";

/// A chart of one template, where a mirror would have it.
fn publish(shell: &Shell, name: &str, version: &str, template: &str) {
    shell.write(
        &format!("{name}/Chart.yaml"),
        format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"),
    );
    shell.write(&format!("{name}/templates/all.yaml"), template);
    let archive = crate::sources::archive(&shell.home().join(name));
    shell.write(&format!("{CHARTS}/{name}-{version}.tgz"), archive);
}

fn with_mirror(shell: Shell) -> Shell {
    shell.env("HUBWRIGHT_SOURCE_MIRROR", shell.home().join("mirror"))
}

#[test]
fn an_add_on_is_made_of_manifests_and_replaced_only_when_asked() {
    let (shell, name) = (Shell::on(hub()), unique("logs"));
    let template = || hub().get("AddOnTemplate", "", &format!("{name}-0.0.1"));
    shell.write(
        "agent.yaml",
        config_map("one", "1") + &config_map("two", "2"),
    );
    let create = format!(
        "clusteradm addon create {name} -f agent.yaml --hub-registration --cluster-role-bind view --labels team=a"
    );
    script(&shell, &create)
        .success()
        .stdout_has(&format!("AddonTemplate {name}-0.0.1 is created"));
    let permission = &template()["spec"]["registration"][0]["kubeClient"]["hubPermissions"][0];
    assert_eq!(permission["currentCluster"]["clusterRoleName"], "view");

    shell.write("agent.yaml", config_map("one", "1"));
    let manifests = || {
        template()["spec"]["agentSpec"]["workload"]["manifests"]
            .as_array()
            .unwrap()
            .len()
    };
    script(&shell, &create)
        .success()
        .stdout_has("is not updated when overwrite is disabled");
    assert_eq!(manifests(), 2);
    script(
        &shell,
        &format!("{create} --overwrite --placement-ref apps/edge"),
    )
    .success()
    .stderr_has("ConfigMap/two");
    assert_eq!(manifests(), 1);
    let definition = hub().get("ClusterManagementAddOn", "", &name);
    assert_eq!(
        definition["spec"]["installStrategy"]["placements"],
        json!([{"namespace": "apps", "name": "edge"}])
    );
    hub().delete("ClusterManagementAddOn", "", &name);
}

#[test]
fn a_hub_add_on_is_pinned_and_stays_while_a_cluster_has_it() {
    if tools::find_or_skip("helm").is_none() {
        return;
    }
    let (shell, cluster) = (with_mirror(Shell::on(hub())), unique("edge"));
    let definition = json!({"apiVersion": "addon.open-cluster-management.io/v1alpha1", "kind": "ClusterManagementAddOn", "metadata": {"name": "argocd"}});
    publish(
        &shell,
        "argocd-pull-integration",
        "0.28.1",
        &document(&definition),
    );
    script(&shell, "clusteradm install hub-addon --names argocd")
        .exits(1)
        .says("1e1ccee27f52");

    // As upstream's clusteradm leaves it.
    shell
        .run("install ./argocd-pull-integration -n argocd")
        .success();
    hub().create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": cluster}}));
    hub().create(&json!({"apiVersion": definition["apiVersion"], "kind": "ManagedClusterAddOn", "metadata": {"name": "argocd", "namespace": cluster}}));
    shell
        .run("uninstall hub-addon --names argocd")
        .exits(3)
        .says(&format!("still enabled on {cluster}"));

    hub().delete("ManagedClusterAddOn", &cluster, "argocd");
    script(&shell, "clusteradm uninstall hub-addon --names argocd")
        .success()
        .stdout_has("Uninstalling built-in argocd add-on");
    assert!(!hub().exists("ClusterManagementAddOn", "", "argocd"));
    shell
        .run("uninstall hub-addon --names argocd")
        .success()
        .stdout_has("is not installed");
    shell
        .run("create sampleapp")
        .exits(3)
        .says("has no Argo CD");
}

#[test]
fn the_policy_frameworks_controllers_take_the_tag_and_the_registry() {
    let images = Shell::offline().run("images ocm-governance-policy-framework --only controllers --set tag=v9 --image-registry mirror.test").success();
    let moved = images
        .stdout
        .lines()
        .filter(|line| line.contains("mirror.test/quay.io/") && line.ends_with(":v9"));
    assert_eq!(moved.count(), 4, "{images}");
}

#[test]
fn a_standalone_hub_takes_helms_flags_and_leaves_its_kubeconfig() {
    if tools::find_or_skip("helm").is_none() {
        return;
    }
    let (shell, name) = (with_mirror(Shell::on(shared())), unique("single"));
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: multicluster-controlplane-kubeconfig}\nstringData: {kubeconfig: {{ .Values.users | quote }}}\n";
    publish(&shell, "multicluster-controlplane", "latest", secret);

    script(
        &shell,
        &format!(
            "clusteradm init --singleton --singleton-name {name} --set-literal users=a,b=c --wait"
        ),
    )
    .success();
    let written = std::fs::read_to_string(shell.home().join(format!("{name}.kubeconfig")));
    assert_eq!(written.unwrap(), "a,b=c");
}

#[test]
fn a_cluster_of_cluster_api_is_joined_and_its_manager_is_not() {
    let worker = Cluster::start();
    let _ocm = Ocm::simulate(&worker);
    let (namespace, name) = (namespace(), unique("capi"));
    let store = |kubeconfig: &[u8]| {
        let metadata = json!({"name": "shop-kubeconfig", "namespace": namespace.to_string()});
        shared().apply_value(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"value": BASE64_STANDARD.encode(kubeconfig)}}));
    };
    let token = Shell::on(hub()).run("get token -o json").success().json();
    let (_, join) = token["joinCommand"]
        .as_str()
        .unwrap()
        .split_once(' ')
        .unwrap();
    let join = format!(
        "{} --capi-import --capi-cluster-name {namespace}/shop",
        join.replace("<cluster_name>", &name)
    );
    let manager = Shell::on(shared());

    manager
        .run(&join)
        .exits(1)
        .says("has no Secret/shop-kubeconfig");
    store(
        br#"{"users": [{"name": "a", "user": {"exec": {"command": "touch", "args": ["ran"]}}}]}"#,
    );
    manager.run(&join).exits(3).says("would run a program");

    store(&std::fs::read(worker.kubeconfig()).unwrap());
    manager.run(&join).success();
    assert_eq!(
        worker.get("Klusterlet", "", "klusterlet")["spec"]["clusterName"],
        name
    );
    assert!(!shared().exists("Deployment", NAMESPACE, "klusterlet"));
}

#[test]
fn config_is_kubectls_own() {
    if tools::find_or_skip("kubectl").is_some() {
        let shell = Shell::on(hub());
        assert_eq!(
            script(&shell, "clusteradm config current-context")
                .success()
                .stdout,
            "hub\n"
        );
        script(&shell, "clusteradm config use-context absent").exits(1);
    }
}
