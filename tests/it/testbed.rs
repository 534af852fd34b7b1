//! The testbed itself: other tests are only as good as what it simulates.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

fn is_available(deployment: &Value) -> bool {
    deployment["status"]["availableReplicas"] == 1
}

fn pod_waiting(namespace: &Namespace, reason: &str) -> String {
    eventually(reason, || {
        let waits = |pod: &Value| {
            pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"] == reason
        };
        Some(
            namespace.list("Pod").into_iter().find(waits)?["metadata"]["name"]
                .as_str()?
                .to_owned(),
        )
    })
}

#[test]
fn pods_run_finish_and_go() {
    let namespace = namespace();
    namespace.apply(
        &[
            deployment("web", "web:1", &[]),
            job("good", "job:1"),
            job("bad", "crash:1"),
        ]
        .concat(),
    );
    namespace.wait_for("Deployment", "web", is_available);
    namespace.wait_for("Job", "good", |job| {
        condition(job, "Complete") == Some("True")
    });
    namespace.wait_for("Job", "bad", |job| condition(job, "Failed") == Some("True"));
    namespace.delete("Deployment", "web");
    until("only the pods of the Jobs to be left", || {
        namespace.list("Pod").len() == 2
    });
}

#[test]
fn a_crash_loop_has_a_log_and_can_heal() {
    let (namespace, image) = (namespace(), unique("crash"));
    namespace.apply(&deployment(
        "web",
        &image,
        &[
            ("testbed/log", "no database"),
            ("testbed/log-bytes", "1000000000"),
        ],
    ));
    let pod = pod_waiting(&namespace, "CrashLoopBackOff");
    let log = shared().kubectl(&[
        "logs",
        "-n",
        &namespace.name,
        &pod,
        "--previous",
        "--tail=3",
    ]);
    assert_eq!(
        (log.lines().count(), log.lines().last()),
        (3, Some("no database"))
    );
    shared().script_image(&image, Behaviour::Healthy);
    namespace.wait_for("Deployment", "web", is_available);
}

#[test]
fn a_pod_waits_for_its_config_map() {
    let namespace = namespace();
    let mut web = parse_yaml(&deployment("web", "web:1", &[])).remove(0);
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "settings"}}]);
    namespace.apply_value(&web);
    pod_waiting(&namespace, "CreateContainerConfigError");
    namespace.apply(&config_map("settings", "1"));
    namespace.wait_for("Deployment", "web", is_available);
}

#[test]
fn a_webhook_answers_once_its_pod_is_ready() {
    let namespace = namespace();
    let ca = BASE64_STANDARD.encode(shared().ca());
    namespace.apply(&format!(
        "
apiVersion: v1
kind: Service
metadata: {{name: hook}}
spec: {{selector: {{app: hook}}, ports: [{{port: 443}}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: {namespace}}}
webhooks:
  - name: hook.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {{caBundle: {ca}, service: {{name: hook, namespace: {namespace}}}}}
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}
    rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}}]"
    ));
    let metadata = json!({"generateName": "probe-", "namespace": namespace.name});
    let create = || {
        shared().try_create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}))
    };
    let refusal = eventually("a refusal", || create().err());
    assert!(
        refusal.message.contains("no endpoints available"),
        "{refusal}"
    );
    namespace.apply(&deployment("hook", "hook:1", &[]));
    until("the webhook to admit", || create().is_ok());
    shared().delete("ValidatingWebhookConfiguration", "", &namespace.name);
}

#[test]
fn a_restricted_user_has_only_the_given_rights() {
    let namespace = namespace();
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]);
    let user = shared().user_with_rules(&namespace.name, rules);
    assert!(user.list("Pod", &namespace.name).is_empty());
    assert_eq!(
        user.try_list("Secret", &namespace.name).unwrap_err().code,
        403
    );
    assert_eq!(user.try_list("Pod", "default").unwrap_err().code, 403);
}

#[test]
fn the_proxy_logs_requests_and_can_lose_the_reply_to_a_write() {
    let (namespace, proxy) = (namespace(), Proxy::start(shared()));
    proxy.inject(|request| request.is_write().then_some(Fault::LostReply));
    let shell = Shell::with_kubeconfig(proxy.kubeconfig());
    shell
        .start(shell.program("kubectl").args([
            "create",
            "configmap",
            "lost",
            "-n",
            &namespace.name,
        ]))
        .wait()
        .exits(1);
    assert!(namespace.exists("ConfigMap", "lost"));
    assert_eq!(
        proxy
            .requests()
            .iter()
            .filter(|request| request.fault.is_some())
            .count(),
        1
    );
    shell
        .start(
            shell
                .program("kubectl")
                .args(["get", "configmap", "-n", &namespace.name]),
        )
        .wait()
        .says("lost");
}

/// The least that an installer must lay down, with operators that may do anything or nothing.
fn ocm_operator(name: &str, command: &str, kind: &str, role: &str) -> String {
    let mut operator = parse_yaml(&deployment(name, "operator:1", &[])).remove(0);
    operator["spec"]["template"]["spec"]["containers"][0]["args"] =
        json!(["/registration-operator", command]);
    let plural = format!("{}s", kind.to_lowercase());
    document(&operator)
        + &format!(
            "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {plural}.operator.open-cluster-management.io}}
spec:
  group: operator.open-cluster-management.io
  scope: Cluster
  names: {{kind: {kind}, plural: {plural}}}
  versions:
    - {{name: v1, served: true, storage: true, subresources: {{status: {{}}}},
       schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}
---
apiVersion: operator.open-cluster-management.io/v1
kind: {kind}
metadata: {{name: {name}}}
spec: {{clusterName: edge, registrationImagePullSpec: a, workImagePullSpec: a, placementImagePullSpec: a, addOnManagerImagePullSpec: a}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: {name}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {role}}}
subjects: [{{kind: ServiceAccount, namespace: default, name: default}}]
"
        )
}

#[test]
fn the_ocm_stand_in_needs_its_rights_and_an_approved_request() {
    let cluster = Cluster::start();
    let _ocm = Ocm::simulate(&cluster);
    cluster.apply(&ocm_operator(
        "cluster-manager",
        "hub",
        "ClusterManager",
        "view",
    ));
    cluster.wait_for("Deployment", "default", "cluster-manager", is_available);
    until("a refusal in the log", || {
        cluster
            .kubectl(&["logs", "deployment/cluster-manager"])
            .contains("is forbidden")
    });
    assert!(cluster.get("ClusterManager", "", "cluster-manager")["status"].is_null());

    cluster.apply(&ocm_operator(
        "klusterlet",
        "klusterlet",
        "Klusterlet",
        "cluster-admin",
    ));
    cluster.wait_for("ClusterManager", "", "cluster-manager", |hub| {
        condition(hub, "Progressing") == Some("False")
    });
    let bootstrap = cluster.user_with_token(&cluster.token("default", "default").unwrap());
    let from_file = format!("--from-file={}", bootstrap.file().display());
    cluster.wait_for("Namespace", "", "open-cluster-management-agent", |_| true);
    cluster.kubectl(&[
        "create",
        "secret",
        "generic",
        "bootstrap-hub-kubeconfig",
        "-nopen-cluster-management-agent",
        &from_file,
    ]);
    let request = eventually("a request", || {
        cluster.list("CertificateSigningRequest", "").pop()
    });
    cluster.patch(
        "ManagedCluster",
        "",
        "edge",
        json!({"spec": {"hubAcceptsClient": true}}),
    );
    let accepted = cluster.wait_for("ManagedCluster", "", "edge", |edge| {
        condition(edge, "HubAcceptedManagedCluster").is_some()
    });
    assert_eq!(condition(&accepted, "ManagedClusterJoined"), None);
    cluster.kubectl(&[
        "certificate",
        "approve",
        request["metadata"]["name"].as_str().unwrap(),
    ]);
    cluster.wait_for("ManagedCluster", "", "edge", |edge| {
        condition(edge, "ManagedClusterConditionAvailable") == Some("True")
    });
    cluster.wait_for("Klusterlet", "", "klusterlet", |klusterlet| {
        condition(klusterlet, "Available") == Some("True")
    });

    for (kind, name) in [
        ("Klusterlet", "klusterlet"),
        ("ClusterManager", "cluster-manager"),
    ] {
        cluster.delete(kind, "", name);
        cluster.wait_gone(kind, "", name);
    }
    assert!(
        cluster
            .list("ValidatingWebhookConfiguration", "")
            .is_empty()
    );
}

#[cfg(target_os = "linux")]
#[test]
fn no_server_outlives_a_killed_test() {
    const VICTIM: &str = "TESTBED_VICTIM";
    if std::env::var_os(VICTIM).is_some() {
        println!("started {}", shared().server());
        loop {
            std::thread::park();
        }
    }
    let shell = Shell::offline().env(VICTIM, "1");
    let mut victim = shell.program(std::env::current_exe().unwrap());
    victim
        .args([
            "--exact",
            "testbed::no_server_outlives_a_killed_test",
            "--nocapture",
        ])
        .env("TMPDIR", shell.home());
    let mut victim = shell.start(&mut victim);
    victim.wait_for_output("started https://");
    let servers = || {
        let folders = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .flat_map(|entry| entry.path().join("cwd").read_link());
        folders
            .filter(|folder| folder.starts_with(shell.home()) && folder != shell.home())
            .count()
    };
    assert_eq!(servers(), 4);
    victim.signal(Signal::KILL);
    until("the servers and their files to go", || {
        servers() == 0 && shell.home().read_dir().unwrap().count() == 0
    });
}
