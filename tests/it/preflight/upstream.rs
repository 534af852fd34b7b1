//! Other projects' real manifests: the sound ones pass, and the known faults are found.

use super::*;

const IMAGE: &str = "registry.test/filled-in:1";

fn paths(sources: &str) -> String {
    sources
        .split(' ')
        .map(|source| upstream(source).unwrap().display().to_string())
        .collect::<Vec<_>>()
        .join(" ")
}

/// The objects of these sources, with the placeholders that upstream's own scripts fill in.
fn rendered(shell: &Shell, sources: &str) -> Vec<Value> {
    let mut text = shell
        .run(format!(
            "render {} --name stack --show-secrets",
            paths(sources)
        ))
        .success()
        .stdout;
    for mark in "<OPERATOR_IMG> <KEPLER_IMG> <KEPLER_IMAGE> <KUBE_RBAC_PROXY_IMG> __KOTSADM_IMAGE__ __KOTSADM_MIGRATIONS_IMAGE__ __RQLITE_IMAGE__".split(' ') {
        text = text.replace(mark, IMAGE);
    }
    parse_yaml(&text)
}

fn is_at_hand() -> bool {
    upstream("").is_some() && tools::find_or_skip("kustomize").is_some()
}

#[test]
fn every_stack_passes_in_its_documented_order() {
    if !tools::has_or_skip(25, "a CRD with validation rules") {
        return;
    }
    if !is_at_hand() {
        return;
    }
    let node = Node::new("node")
        .label("dedicated", "control-plane")
        .label("node-role.kubernetes.io/control-plane", "");
    let cluster = Cluster::builder()
        .nodes([node])
        .ignore_missing_mounts()
        .start();
    let shell = Shell::on(&cluster);
    cluster.apply(
        "{apiVersion: v1, kind: Namespace, metadata: {name: kubevirt-hyperconverged}}\n---\n\
         {apiVersion: v1, kind: Namespace, metadata: {name: openshift}}\n---\n\
         {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.org/disk, \
          metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}",
    );
    let hco = [
        "cluster_role",
        "service_account",
        "cluster_role_binding",
        "webhooks",
        "operator",
    ];
    let hco = hco
        .map(|file| format!("kubevirt-hco/deploy/{file}.yaml"))
        .join(" ");
    // Those that later ones build on are applied after their check. The rest are alternatives, or stand alone.
    for (sources, namespace, is_applied) in [
        ("flannel/kube-flannel.yml", "default", false),
        ("multus/multus-daemonset-thick.yml", "default", false),
        ("multus/multus-daemonset.yml", "default", true),
        (
            "local-path-provisioner/local-path-storage.yaml",
            "default",
            true,
        ),
        ("local-path-provisioner/examples", "default", false),
        (
            "metrics-server/manifests/overlays/release",
            "default",
            false,
        ),
        ("metallb/metallb-native.yaml", "default", false),
        ("ingress-nginx/baremetal", "default", false),
        ("ingress-nginx/cloud", "default", false),
        ("argo-cd/install.yaml", "argocd", false),
        (
            "kots/kotsadm.yaml kots/rqlite.yaml kots/kotsadm-statefulset.yaml",
            "default",
            false,
        ),
        ("cert-manager/cert-manager.yaml", "default", true),
        ("kube-prometheus/manifests/setup", "default", true),
        ("kube-prometheus/manifests", "default", false),
        ("kepler/manifests/k8s", "default", false),
        ("kepler-operator/config/default/k8s", "default", true),
        ("kepler-operator/config/samples", "default", false),
        ("l2sm/l2sm-deployment.yaml", "default", false),
        ("l2sm-codeco/l2sm-deployment.yaml", "default", false),
        (
            "kubevirt/kubevirt-operator.yaml kubevirt/kubevirt-cr.yaml",
            "default",
            false,
        ),
        ("cdi/cdi-operator.yaml cdi/cdi-cr.yaml", "default", false),
        ("kubevirt-hco/deploy/crds", "kubevirt-hyperconverged", true),
        (&hco, "kubevirt-hyperconverged", true),
        (
            "kubevirt-hco/deploy/hco.cr.yaml",
            "kubevirt-hyperconverged",
            false,
        ),
    ] {
        if sources.starts_with("kubevirt-hco") && !tools::has_or_skip(30, "kubevirt-hco") {
            continue;
        }
        let is_edited =
            sources.starts_with("kepler") || sources.starts_with("kots") || sources == hco;
        let mut objects = if is_edited || is_applied {
            rendered(&shell, sources)
        } else {
            Vec::new()
        };
        let is_for_openshift =
            |name: &Value| name == "ssp-operator" || name == "hyperconverged-cluster-cli-download";
        objects.retain(|object| !is_for_openshift(&object["metadata"]["labels"]["name"]));
        let files = if is_edited {
            shell
                .write("edited.yaml", documents(&objects))
                .display()
                .to_string()
        } else {
            paths(sources)
        };
        for place in ["--offline", ""] {
            shell
                .run(format!("check {files} --name stack -n {namespace} {place}"))
                .success();
        }
        println!("{sources} passes");
        if is_applied {
            apply_without_webhooks(&cluster, objects, namespace);
        }
    }
}

/// No program runs here that would give a webhook its certificate.
fn apply_without_webhooks(cluster: &Cluster, mut objects: Vec<Value>, namespace: &str) {
    objects.retain(|object| {
        !object["kind"]
            .as_str()
            .unwrap()
            .ends_with("WebhookConfiguration")
    });
    objects.sort_by_key(|object| object["kind"] != "Namespace");
    for mut object in objects {
        if object["kind"] != "Namespace" && object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = namespace.into();
        }
        let name = cluster.apply_value(&object)["metadata"]["name"]
            .as_str()
            .unwrap()
            .to_owned();
        if object["kind"] == "CustomResourceDefinition" {
            cluster.wait_for("CustomResourceDefinition", "", &name, |crd| {
                condition(crd, "Established") == Some("True")
            });
        }
    }
}

#[test]
fn keplers_misplaced_volumes_and_their_mount_are_one_cause() {
    if is_at_hand() {
        let shell = Shell::offline();
        let objects = rendered(&shell, "kepler-operator-broken/config/default");
        let outcome =
            check(&shell, &documents(&objects), "--offline").refuses(&["misplaced-field"]);
        outcome
            .says("Move volumes under spec.template.spec.")
            .says("mounts the volume cert");
    }
}

#[test]
fn codeco_on_one_arm_board_gets_every_reason_at_once() {
    let Some(file) = upstream("l2sm-codeco/l2sm-deployment.yaml") else {
        return;
    };
    let outcome = Shell::on(board())
        .run(format!("check {} -o json", file.display()))
        .exits(3);
    let reasons = [
        "install cert-manager",
        "install multus",
        "kubernetes.io/arch=amd64",
        "kubernetes.io/arch=arm64",
        "dedicated=control-plane",
    ];
    reasons.into_iter().fold(outcome, Outcome::stderr_has);
}

#[test]
fn kube_prometheus_does_not_take_the_metrics_api_from_k3s() {
    if !tools::has_or_skip(25, "a CRD with validation rules") {
        return;
    }
    let Some(folder) = upstream("kube-prometheus/manifests") else {
        return;
    };
    let marks = json!({"objectset.rio.cattle.io/owner-gvk": "k3s.cattle.io/v1, Kind=Addon", "objectset.rio.cattle.io/owner-name": "metrics-apiservice"});
    board().apply_as(
        "deploy@board",
        &json!({
            "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
            "metadata": {"name": "v1beta1.metrics.k8s.io", "annotations": marks},
            "spec": {
                "group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
                "insecureSkipTLSVerify": true, "service": {"namespace": "kube-system", "name": "metrics-server"},
            },
        }),
    );
    let outcome = Shell::on(board()).run(format!("check {} -R -o json", folder.display()));
    outcome
        .refuses(&["kept-by-another"])
        .says("APIService/v1beta1.metrics.k8s.io")
        .says("k3s add-on")
        .says("--take-over");
}

#[test]
fn troubleshoots_own_samples_are_understood() {
    let Some(folder) = upstream("troubleshoot/preflight") else {
        return;
    };
    for (file, verdict) in [
        ("node-resources.yaml", "requires at least 3 nodes"),
        ("sample-preflight.yaml", "Contour ingress not found"),
        (
            "all-analyzers-v1beta2.yaml",
            "only Troubleshoot itself has these analyzers",
        ),
    ] {
        Shell::on(board())
            .run(format!("check {}", folder.join(file).display()))
            .exits(3)
            .says(verdict)
            .never_says("not understood");
    }
}
