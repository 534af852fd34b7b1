//! A hub's whole life, each test on clusters of its own.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn leftovers(cluster: &Cluster) -> Vec<String> {
    let kinds = [
        "Namespace",
        "CustomResourceDefinition",
        "ClusterRole",
        "ClusterRoleBinding",
        "ValidatingWebhookConfiguration",
        "Secret",
        "ConfigMap",
    ];
    let names = kinds
        .iter()
        .flat_map(|kind| cluster.list(kind, ""))
        .map(|object| object["metadata"]["name"].as_str().unwrap().to_owned());
    let signs = [
        "open-cluster-management",
        "cluster-manager",
        "klusterlet",
        "hubwright",
        "cluster-info",
        "bootstrap-token-",
    ];
    names
        .filter(|name| signs.iter().any(|sign| name.contains(sign)))
        .collect()
}

#[test]
fn from_init_to_clean_as_a_script_for_clusteradm_would() {
    let [hub, edge] = Cluster::start_many(["hub", "edge"]);
    let _ocm = [&hub, &edge].map(Ocm::simulate);
    let shell = shell_for([hub.kubeconfig(), edge.kubeconfig()]);

    let dry_run = shell
        .run("init --dry-run")
        .success()
        .stdout_has("kind: ClusterManager");
    assert_eq!(
        dry_run
            .stdout
            .lines()
            .filter(|line| line.contains("hubwright"))
            .count(),
        1
    );
    assert_eq!(leftovers(&hub), [""; 0]);

    shell.write(
        "config.json",
        r#"{"auths": {"mirror.test": {"auth": "c2VjcmV0LWxvZ2lu"}}}"#,
    );
    let settings = "--bundle-version 1.2.0 --image-registry mirror.test/ocm --image-pull-credential-file config.json";
    script(
        &shell,
        &format!(
            "
        joincmd=$(clusteradm init --wait {settings} --output-join-command-file join.sh | grep clusteradm)
        $(echo $joincmd --force-internal-endpoint-lookup --wait --context edge | sed 's/<cluster_name>/paris/g')
        clusteradm accept --clusters paris --wait"
        ),
    )
    .success()
    .stdout_has("set hubAcceptsClient to true for managed cluster paris")
    .never_says("c2VjcmV0LWxvZ2lu");
    assert_eq!(
        condition(&hub.get("ManagedCluster", "", "paris"), AVAILABLE),
        Some("True")
    );
    assert_eq!(
        shell
            .home()
            .join("join.sh")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
    shell
        .run("accept -c paris")
        .success()
        .stdout_has("already approved")
        .stdout_has("hubAcceptsClient already set");
    shell
        .run("get klusterlet-info --context edge")
        .success()
        .stdout_has("<ClusterName> paris");

    let credentials = || {
        hub.get(
            "Secret",
            NAMESPACE,
            "open-cluster-management-image-pull-credentials",
        )["data"]
            .clone()
    };
    let (before, manager) = (
        credentials(),
        hub.get("ClusterManager", "", "cluster-manager"),
    );
    shell.run("init --wait").success();
    assert_eq!(
        hub.get("ClusterManager", "", "cluster-manager")["spec"],
        manager["spec"]
    );
    hub.patch(
        "ClusterManager",
        "",
        "cluster-manager",
        json!({"spec": {"nodePlacement": {"tolerations": [{"operator": "Exists"}]}}}),
    );
    shell
        .run("upgrade clustermanager --wait")
        .success()
        .stdout_has("upgraded completed successfully");
    let placement = hub.get(
        "Deployment",
        "open-cluster-management-hub",
        "cluster-manager-placement-controller",
    );
    assert_eq!(
        placement["spec"]["template"]["spec"]["containers"][0]["image"],
        "mirror.test/ocm/placement:v1.3.1"
    );
    assert_eq!(
        (
            &placement["status"]["replicas"],
            &placement["status"]["updatedReplicas"]
        ),
        (&json!(1), &json!(1))
    );
    assert!(hub.get("ClusterManager", "", "cluster-manager")["spec"]["nodePlacement"].is_object());
    assert_eq!(credentials(), before);
    shell
        .run("upgrade clustermanager --bundle-version 1.2.1")
        .exits(3)
        .says("ocm-downgrade");
    let bootstrap = || {
        edge.get(
            "Secret",
            "open-cluster-management-agent",
            "bootstrap-hub-kubeconfig",
        )["data"]
            .clone()
    };
    let before = bootstrap();
    shell
        .run("upgrade klusterlet --context edge --bundle-version 1.3.0 --force --wait")
        .success();
    assert_eq!(
        (
            bootstrap(),
            &edge.get("Klusterlet", "", "klusterlet")["spec"]["clusterName"]
        ),
        (before, &json!("paris"))
    );

    shell.run("clean").exits(3).says("still manages paris");
    let applied = json!({"apiVersion": "work.open-cluster-management.io/v1", "kind": "AppliedManifestWork", "metadata": {"name": "a"}, "spec": {"manifestWorkName": "web"}});
    edge.create(&applied);
    shell
        .run("unjoin --context edge --cluster-name paris")
        .exits(3)
        .says("delete work web --cluster paris");
    edge.delete("AppliedManifestWork", "", "a");
    shell
        .run("unjoin --context edge --cluster-name paris --hub-context hub --dry-run")
        .success();
    assert!(
        edge.exists("Klusterlet", "", "klusterlet") && hub.exists("ManagedCluster", "", "paris")
    );

    shell
        .run("unjoin --context edge --cluster-name paris --purge-operator=false")
        .success();
    assert!(edge.exists("Deployment", NAMESPACE, "klusterlet"));
    script(
        &shell,
        "sh join.sh 'paris --context edge' && clusteradm accept -c paris --wait",
    )
    .success();
    edge.wait_for("Klusterlet", "", "klusterlet", |klusterlet| {
        condition(klusterlet, "HubConnectionDegraded") == Some("False")
    });

    shell
        .run("unjoin --context edge --cluster-name paris --hub-context hub")
        .success();
    shell.run("clean --dry-run").success();
    assert!(hub.exists("ClusterManager", "", "cluster-manager"));
    let mut interrupted = shell.spawn("clean");
    interrupted.wait_for_output("deleted ClusterManager");
    interrupted.signal(Signal::TERM);
    interrupted.wait().exits(143);
    shell.run("clean").success();
    assert_eq!((leftovers(&hub), leftovers(&edge)), (vec![], vec![]));
    shell.run("init --wait").success();
}

#[test]
fn a_hub_joins_itself_although_the_reply_to_every_first_write_is_lost() {
    let cluster = Cluster::start();
    let _ocm = Ocm::simulate(&cluster);
    let proxy = Proxy::start(&cluster);
    let tried = std::sync::Mutex::new(std::collections::HashSet::new());
    proxy.inject(move |request| {
        let is_first = request.is_write()
            && tried
                .lock()
                .unwrap()
                .insert(format!("{} {}", request.method, request.path));
        is_first.then_some(Fault::LostReply)
    });
    let shell = Shell::with_kubeconfig(proxy.kubeconfig());
    shell.write("ca.pem", cluster.ca());
    let token = |command: &str| {
        shell
            .run(format!("{command} --use-bootstrap-token -o json"))
            .success()
            .json()["hub-token"]
            .clone()
    };
    let first = token("init --wait");
    assert_eq!((&token("init"), &token("get token")), (&first, &first));
    shell
        .run("get token")
        .exits(1)
        .says("add --use-bootstrap-token");

    let join = format!(
        "join --wait --hub-token {} --hub-apiserver {} --ca-file ca.pem",
        first.as_str().unwrap(),
        cluster.server()
    );
    shell
        .run(format!("{join} --cluster-name own --singleton"))
        .success();
    shell
        .run(format!(
            "{join} --cluster-name guest --mode Hosted --managed-cluster-kubeconfig {}",
            cluster.kubeconfig().display()
        ))
        .success();
    shell.run("accept --clusters own,guest --wait").success();
    shell.run("delete token").success();
    assert!(!cluster.exists("Secret", "kube-system", "bootstrap-token-ocmhub"));

    shell.run("unjoin --cluster-name guest").success();
    for name in ["own", "guest"] {
        cluster.delete("ManagedCluster", "", name);
    }
    shell.run("clean").success();
    assert!(
        cluster.exists("Deployment", NAMESPACE, "klusterlet")
            && cluster.exists("Klusterlet", "", "klusterlet")
    );

    cluster.apply_value(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mine", "namespace": NAMESPACE}}),
    );
    shell
        .run("unjoin --cluster-name own")
        .success()
        .says("it also holds ConfigMap/mine");
    assert_eq!(leftovers(&cluster), [NAMESPACE]);
}
