//! The catalog on real API servers, from other projects' manifests served on loopback. Operators are played here.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::sources::archive;
use crate::support::*;
use crate::upstream::mirror;

const CERT_MANAGER_CRD: &str = "certificates.cert-manager.io";

fn conditions(pairs: &[(&str, &str)]) -> Value {
    let condition = |(kind, status): &(&str, &str)| json!({"type": kind, "status": status, "reason": "Played", "message": "played", "lastTransitionTime": "2024-01-01T00:00:00Z"});
    json!({"conditions": pairs.iter().map(condition).collect::<Vec<_>>()})
}

struct Stage {
    shell: Shell,
    proxy: Proxy,
    /// While set, the operators report that they are not done.
    holding: Arc<AtomicBool>,
    _operators: Vec<Controller>,
    _mirror: FileServer,
    cluster: Cluster,
}

impl Stage {
    fn new(node: Node) -> Option<Self> {
        let mirror = mirror()?;
        // The Secrets that these pods mount are made by programs that do not run here.
        let cluster = Cluster::builder()
            .nodes([node])
            .ignore_missing_mounts()
            .start();
        let (proxy, holding) = (Proxy::start(&cluster), Arc::new(AtomicBool::new(false)));
        let shell = Shell::with_kubeconfig(proxy.kubeconfig())
            .env("HUBWRIGHT_SOURCE_MIRROR", mirror.url(""));
        let mut operators = vec![inject_ca(&cluster)];
        for kind in ["Certificate", "Issuer"] {
            operators.push(cluster.play_status(kind, "", |_| conditions(&[("Ready", "True")])));
        }
        // With no operator to convert it, a write through HyperConverged's v1 would prune its spec.
        for kind in [
            "Prometheus",
            "Alertmanager",
            "PowerMonitor",
            "HyperConverged/v1beta1",
        ] {
            let holding = holding.clone();
            operators.push(cluster.play_status(kind, "", move |_| {
                match (kind, holding.load(Ordering::SeqCst)) {
                    ("HyperConverged/v1beta1", holding) => conditions(&[
                        ("Available", "True"),
                        ("ReconcileComplete", "True"),
                        ("Progressing", "False"),
                        ("Degraded", if holding { "True" } else { "False" }),
                        ("Upgradeable", "False"),
                    ]),
                    (_, holding) => conditions(&[
                        ("Available", "True"),
                        ("Reconciled", if holding { "False" } else { "True" }),
                    ]),
                }
            }));
        }
        Some(Self {
            shell,
            proxy,
            holding,
            _operators: operators,
            _mirror: mirror,
            cluster,
        })
    }

    /// The paths written since the `since`th request, the record aside.
    fn written(&self, since: usize) -> Vec<String> {
        let writes = self
            .proxy
            .requests()
            .into_iter()
            .skip(since)
            .filter(Exchange::is_write)
            .map(|request| request.path);
        writes
            .filter(|path| !path.contains("/secrets/hubwright."))
            .collect()
    }

    /// Installs it twice, and returns what the first run wrote, in order.
    fn install(&self, arguments: &str) -> Vec<String> {
        self.finish(
            self.proxy.requests().len(),
            self.shell
                .spawn(format!("install {arguments} --timeout 10m")),
            arguments,
        )
    }

    /// Like `install`, but the run must first be seen to wait on `condition`.
    fn install_held(&self, arguments: &str, condition: &str) -> Vec<String> {
        self.holding.store(true, Ordering::SeqCst);
        let (since, mut run) = (
            self.proxy.requests().len(),
            self.shell
                .spawn(format!("install {arguments} --timeout 10m")),
        );
        run.wait_for_output(condition);
        assert!(run.is_running(), "{}", run.output());
        self.holding.store(false, Ordering::SeqCst);
        self.finish(since, run, arguments)
    }

    fn finish(&self, since: usize, run: Running, arguments: &str) -> Vec<String> {
        run.wait().success();
        let (written, since) = (self.written(since), self.proxy.requests().len());
        self.shell
            .run(format!("install {arguments} --timeout 10m"))
            .success();
        assert_eq!(self.written(since), [""; 0], "a second run of {arguments}");
        written
    }

    /// Uninstalls it, and expects every path that holds one of `words` to be gone.
    fn purge(&self, name: &str, written: &[String], words: &[&str]) {
        self.shell
            .run(format!("uninstall {name} --purge --yes"))
            .success();
        let own: Vec<_> = written
            .iter()
            .filter(|path| words.iter().any(|word| path.contains(word)))
            .collect();
        assert!(!own.is_empty(), "{name} wrote {written:?}");
        for path in own {
            let found = self
                .cluster
                .request("GET", path, None)
                .ok()
                .filter(|found| found.get("items").is_none());
            assert!(found.is_none(), "{name} left {path}");
        }
    }
}

/// What cert-manager's injector does, once there is a cert-manager.
fn inject_ca(cluster: &Cluster) -> Controller {
    let (api, ca) = (Api::clone(cluster), BASE64_STANDARD.encode(cluster.ca()));
    Controller::start(move || {
        for kind in [
            "MutatingWebhookConfiguration",
            "ValidatingWebhookConfiguration",
        ] {
            for mut found in api.try_list(kind, "").unwrap_or_default() {
                let lacking = found["webhooks"]
                    .as_array_mut()
                    .into_iter()
                    .flatten()
                    .filter(|hook| hook["clientConfig"]["caBundle"] != ca);
                if lacking
                    .map(|hook| hook["clientConfig"]["caBundle"] = json!(ca))
                    .count()
                    > 0
                {
                    let path = api
                        .path(kind, "", found["metadata"]["name"].as_str().unwrap())
                        .unwrap();
                    let _ = api.request(
                        "PUT",
                        &format!("{path}?fieldManager=cainjector"),
                        Some(&found),
                    );
                }
            }
        }
    })
}

#[track_caller]
fn assert_order(written: &[String], endings: &[&str]) {
    let place = |ending: &&str| {
        written
            .iter()
            .position(|path| path.ends_with(ending))
            .unwrap_or_else(|| panic!("{ending} in {written:#?}"))
    };
    assert!(
        endings.iter().map(place).is_sorted(),
        "{endings:?} in {written:#?}"
    );
}

fn pod_spec(cluster: &Cluster, kind: &str, namespace: &str, name: &str) -> Value {
    cluster.get(kind, namespace, name)["spec"]["template"]["spec"].clone()
}

#[test]
fn the_small_entries_install_stay_and_go() {
    let unwired = Node::new("node").condition(
        "NetworkUnavailable",
        "True",
        "NoRouteCreated",
        "no network yet",
    );
    let Some(stage) = Stage::new(unwired) else {
        return;
    };
    let cluster = &stage.cluster;
    cluster.patch(
        "Node",
        "",
        "node",
        json!({"spec": {"podCIDRs": ["10.99.3.0/24"], "podCIDR": "10.99.3.0/24"}}),
    );
    let flannel = stage.install("flannel");
    assert!(
        cluster.get("ConfigMap", "kube-flannel", "kube-flannel-cfg")["data"]["net-conf.json"]
            .as_str()
            .unwrap()
            .contains("10.99.0.0/16")
    );
    cluster.add_node(&Node::new("node"));
    stage.purge("flannel", &flannel, &[""]);
    assert_eq!(
        stage
            .install("flannel")
            .iter()
            .filter(|path| path.contains("flannel"))
            .count(),
        0,
        "the network works now"
    );

    for arguments in [
        "metrics-server --set kubeletInsecureTls=true",
        "local-path --set defaultClass=true",
        "multus",
    ] {
        let written = stage.install(arguments);
        stage.purge(arguments.split(' ').next().unwrap(), &written, &[""]);
    }
}

#[test]
fn the_monitoring_entries_install_stay_and_go() {
    if !tools::has_or_skip(33, "kube-prometheus") {
        return;
    }
    let Some(stage) = Stage::new(Node::new("node")) else {
        return;
    };
    let prometheus = stage.install_held("kube-prometheus", "Reconciled");
    assert_order(
        &prometheus,
        &[
            "/prometheuses.monitoring.coreos.com",
            "/deployments/prometheus-operator",
            "/prometheuses/k8s",
            "/v1beta1.metrics.k8s.io",
        ],
    );
    let kepler = stage.install("kepler");
    let operator = stage.install_held("kepler-operator", "Reconciled");
    assert_order(
        &operator,
        &[
            CERT_MANAGER_CRD,
            "/deployments/kepler-operator-controller",
            "/powermonitors/power-monitor",
        ],
    );

    stage.purge("kepler", &kepler, &[""]);
    stage.purge("kepler-operator", &operator, &["kepler"]);
    assert!(
        stage
            .cluster
            .exists("Deployment", "cert-manager", "cert-manager"),
        "a used bundle is an install of its own"
    );
    stage
        .shell
        .run("uninstall kube-prometheus --purge --yes")
        .success();
    stage.purge("prometheus-crds", &prometheus, &[""]);
}

#[test]
fn the_operator_entries_install_stay_and_go() {
    // KubeVirt's operator runs only on a control-plane node.
    let Some(stage) =
        Stage::new(Node::new("node").label("node-role.kubernetes.io/control-plane", ""))
    else {
        return;
    };
    let cluster = &stage.cluster;
    let certificates = stage.install("cert-manager");
    // What is left without its operator does not count as cert-manager.
    stage.shell.run("uninstall cert-manager --yes").success();
    assert!(cluster.exists("CustomResourceDefinition", "", CERT_MANAGER_CRD));
    let l2sm = stage.install("l2sm");
    assert_order(
        &l2sm,
        &[
            "/deployments/cert-manager-webhook",
            "/deployments/l2sm-controller",
        ],
    );
    assert_order(
        &l2sm,
        &["/daemonsets/kube-multus-ds", "/deployments/l2sm-controller"],
    );
    stage.purge("l2sm", &l2sm, &["l2sm"]);

    if tools::has_or_skip(30, "kubevirt-hco") {
        install_and_purge_hco(&stage);
    }
    stage.purge("cert-manager", &certificates, &[""]);
}

fn install_and_purge_hco(stage: &Stage) {
    let (cluster, api) = (&stage.cluster, Api::clone(&stage.cluster));
    let _operator = Controller::start(move || {
        if api
            .try_get(
                "Deployment",
                "kubevirt-hyperconverged",
                "hyperconverged-cluster-operator",
            )
            .is_ok()
        {
            let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "kubevirt-cluster-critical"}, "value": 1});
            let _ = api.try_create(&class);
        }
    });
    let hco = stage.install_held("kubevirt-hco --set emulation=true", "Degraded");
    assert_order(
        &hco,
        &[
            "/hyperconvergeds.hco.kubevirt.io",
            "/deployments/hyperconverged-cluster-webhook",
            "/hyperconvergeds/kubevirt-hyperconverged",
        ],
    );
    assert!(
        cluster.exists("Namespace", "", "openshift")
            && !hco.iter().any(|path| path.contains("ssp-operator"))
    );
    let operator = pod_spec(
        cluster,
        "Deployment",
        "kubevirt-hyperconverged",
        "hyperconverged-cluster-operator",
    );
    assert!(
        operator["containers"][0]["env"]
            .as_array()
            .unwrap()
            .contains(&json!({"name": "KVM_EMULATION", "value": "true"}))
    );
    stage.purge("kubevirt-hco", &hco, &[""]);
}

#[test]
fn codeco_is_refused_on_a_raspberry_pi_and_outlasts_outages_on_amd64() {
    if !tools::has_or_skip(33, "kube-prometheus") {
        return;
    }
    let k3s = |name| {
        Node::new(name)
            .version("v1.34.3+k3s1")
            .label("node-role.kubernetes.io/control-plane", "true")
    };
    let Some(stage) = Stage::new(
        k3s("node")
            .arch("arm64")
            .capacity("cpu", "4")
            .capacity("memory", "8Gi"),
    ) else {
        return;
    };
    let cluster = &stage.cluster;
    let metrics = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1beta1.metrics.k8s.io"},
        "spec": {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100},
    });
    cluster.apply_as("deploy@node", &metrics);
    stage
        .shell
        .run("install codeco --timeout 10m")
        .exits(3)
        .says("l2sm-controller")
        .says("amd64")
        .says("arm64");
    assert_eq!(stage.written(0), [""; 0]);

    cluster.add_node(&k3s("node").capacity("cpu", "4").capacity("memory", "8Gi"));
    let (mut run, mut next_outage) = (
        stage.shell.spawn("install codeco -o json --timeout 15m"),
        10,
    );
    while run.is_running() {
        let written = stage.written(0).len();
        if written >= next_outage {
            stage.proxy.set_down(true);
            sleep(Duration::from_secs(2));
            stage.proxy.set_down(false);
            next_outage = stage.written(0).len() + 40;
        }
        sleep(Duration::from_millis(50));
    }
    let report = run.wait().success().json();
    assert!(
        report["outages"]["count"].as_u64().unwrap() >= 2,
        "{}",
        report["outages"]
    );
    let written = stage.written(0);
    assert_order(
        &written,
        &[
            CERT_MANAGER_CRD,
            "/kube-multus-ds",
            "/prometheuses/k8s",
            "/daemonsets/kepler",
            "/l2sm-switch",
        ],
    );
    assert!(
        !written
            .iter()
            .any(|path| path.contains("flannel") || path.contains("metrics.k8s.io")),
        "k3s has both"
    );
    let multus = pod_spec(cluster, "DaemonSet", "kube-system", "kube-multus-ds");
    assert_eq!(
        multus["volumes"][0]["hostPath"]["path"],
        "/var/lib/rancher/k3s/agent/etc/cni/net.d"
    );
    let arguments = multus["containers"][0]["args"].as_array().unwrap();
    assert!(arguments.contains(&json!("--cleanup-config-on-exit=true")));
    assert_eq!(
        cluster.get("Prometheus", "monitoring", "k8s")["spec"]["replicas"],
        1
    );
    assert_eq!(stage.install("codeco"), [""; 0]);
    stage.shell.run("uninstall codeco --purge --yes").success();
    stage.purge("l2sm", &written, &["l2sm", "he-codeco-netma", "mysql"]);
}

#[test]
fn kots_takes_a_namespace_and_a_password_and_keeps_both() {
    let Some(_) = tools::find_or_skip("helm") else {
        return;
    };
    let (ns, shell) = (
        namespace(),
        Shell::on(shared()).env("HUBWRIGHT_SOURCE_MIRROR", "mirror"),
    );
    // The real chart may not be copied. Like it, this one salts the password anew each time.
    shell.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: admin-console\nversion: 1.131.4\n",
    );
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: kotsadm-password}\ndata: {hash: {{ bcrypt .Values.password | b64enc }} }\n";
    shell.write(
        "chart/templates/all.yaml",
        secret.to_owned() + &deployment("kotsadm", "kotsadm/kotsadm:1", &[]),
    );
    shell.write(
        "mirror/registry.replicated.com/library/admin-console-1.131.4.tgz",
        archive(&shell.home().join("chart")),
    );

    shell
        .run(format!("install kots -n {ns}"))
        .exits(2)
        .says("--set-file password=FILE");
    let first = shell
        .run(format!("install kots -n {ns} --set password=hunter22"))
        .success()
        .never_says("hunter22");
    first.stdout_has(&format!(
        "kubectl -n {ns} port-forward service/kotsadm 8800:3000"
    ));
    let stored = ns.get("Secret", "kotsadm-password");
    shell
        .run("install kots")
        .success()
        .stdout_has(&format!("ready in {ns}"));
    assert_eq!(ns.get("Secret", "kotsadm-password"), stored);
    shell.run("uninstall kots --purge --yes").success();
    assert!(!ns.exists("Deployment", "kotsadm"));
}

#[test]
fn codeco_takes_both_images_of_acm_and_leaves_a_withdrawn_registry() {
    let Some(_) = tools::find_or_skip("kustomize") else {
        return;
    };
    let shell = Shell::offline();
    let images = |proxy: &str, flags: &str| {
        let pod = json!({"containers": [{"name": "manager", "image": "acm:1"}, {"name": "kube-rbac-proxy", "image": proxy}]});
        let manager = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "acm"}, "spec": {"template": {"spec": pod}}});
        shell.write("acm/config/default/manager.yaml", manager.to_string());
        shell.write(
            "acm/config/default/kustomization.yaml",
            "resources: [manager.yaml]\n",
        );
        shell
            .run(format!("render codeco --only acm --set acm=acm {flags}"))
            .success()
    };

    let withdrawn = "gcr.io/kubebuilder/kube-rbac-proxy:v0.13.1";
    images(withdrawn, "").stdout_has("image: quay.io/brancz/kube-rbac-proxy:v0.13.1");
    images("example.com/proxy:2", "").stdout_has("image: example.com/proxy:2");
    images(
        withdrawn,
        "--set acmImage=own/acm:3 --set acmProxyImage=own/proxy:4",
    )
    .stdout_has("image: own/acm:3")
    .stdout_has("image: own/proxy:4");
}
