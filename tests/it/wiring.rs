//! Wiring that is plainly broken is a warning.

use crate::support::*;

fn service(name: &str, app: &str, target_port: Value) -> String {
    document(&json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"selector": {"app": app}, "ports": [{"port": 443, "targetPort": target_port}]},
    }))
}

/// A server, its Service, and a webhook on the new pods of its own namespace.
fn injector(namespace: &str) -> [String; 2] {
    let server =
        deployment("injector", "injector:1", &[]) + &service("injector", "injector", json!(8080));
    let webhook = format!(
        "---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{name: {namespace}}}
webhooks:
- name: inject.example.org
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 1
  namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}
  clientConfig: {{service: {{namespace: {namespace}, name: injector}}}}
  rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]
"
    );
    [server, webhook]
}

#[test]
fn a_selector_with_a_typo_is_named_until_its_fix_is_followed() {
    let shell = Shell::on(shared());
    let namespace = namespace();
    let install = format!("install web.yaml --name web -n {namespace}");
    let status = format!("status web -n {namespace}");
    let why = format!("why -n {namespace}");
    let web = deployment("web", "web:1", &[]);

    shell.write(
        "web.yaml",
        web.clone() + &service("front", "wbe", json!(8080)),
    );
    for outcome in [
        shell.run(&install).success(),
        shell.run(&status).success(),
        shell.run(&why),
    ] {
        outcome
            .says("Service/front has no endpoints: its selector app=wbe")
            .says("selector to app=web");
    }

    shell.write("web.yaml", web + &service("front", "web", json!(8080)));
    for command in [install, status, why] {
        shell
            .run(command)
            .success()
            .never_says("service-no-endpoints");
    }
}

#[test]
fn a_target_port_that_nothing_declares_is_found_without_a_cluster() {
    let shell = Shell::offline();
    shell.write(
        "web.yaml",
        deployment("web", "web:1", &[]) + &service("web", "web", json!("https")),
    );

    shell
        .run("check web.yaml --offline")
        .success()
        .says("[service-wrong-port]")
        .says("Deployment/web declares no ports");
}

#[test]
fn a_webhook_that_must_admit_its_own_pod_is_foreseen() {
    let shell = Shell::offline();
    shell.write("stack.yaml", injector("hooks").concat());

    shell
        .run("check stack.yaml --offline -n hooks")
        .success()
        .says("[webhook-blocks-itself]")
        .says("objectSelector");
}

#[test]
fn a_webhook_that_has_locked_out_its_own_pod_is_explained() {
    let shell = Shell::on(shared());
    let namespace = namespace();
    let [server, webhook] = injector(&namespace.name);
    shared().apply(&webhook);

    // The API server takes a moment to start calling a new webhook.
    let probe = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "probe-", "namespace": namespace.name},
        "spec": {"containers": [{"name": "main", "image": "probe:1"}]},
    });
    until("the webhook is called", || {
        shared()
            .try_create(&probe)
            .is_err_and(|error| error.to_string().contains("inject.example.org"))
    });

    shell.write("server.yaml", server);
    let install = shell.spawn(format!(
        "install server.yaml -n {namespace} --skip-check all"
    ));
    install.wait_for_output("must admit its own pods, those of Deployment/injector");
    shared().delete("MutatingWebhookConfiguration", "", &namespace.name);
}

#[test]
fn sound_stacks_of_other_projects_get_no_warning() {
    for sources in [
        vec!["argo-cd"],
        vec!["cert-manager"],
        vec!["ingress-nginx/cloud"],
        vec!["kube-prometheus/manifests"],
        vec![
            "kubevirt-hco/deploy/operator.yaml",
            "kubevirt-hco/deploy/webhooks.yaml",
        ],
        vec!["l2sm"],
        vec!["l2sm-codeco"],
        vec!["metallb"],
    ] {
        let mut arguments = String::from("check --offline --name stack -n kubevirt-hyperconverged");
        for source in sources {
            let Some(path) = upstream(source) else {
                return;
            };
            arguments += &format!(" {}", path.display());
        }

        Shell::offline()
            .run(arguments)
            .success()
            .never_says("[service-")
            .never_says("[webhook-blocks-itself]");
    }
}
