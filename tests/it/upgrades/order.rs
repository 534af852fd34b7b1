//! What has to come, or go, before something else.

use super::*;

fn token() -> Value {
    json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
        "metadata": {"name": "token", "annotations": {"kubernetes.io/service-account.name": "robot"}},
    })
}

/// The server allocates the lowest node ports last, so no other test has these.
fn on_node_port(name: &str, node_port: u32) -> Value {
    service(
        name,
        json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": node_port}]}),
    )
}

#[test]
fn a_token_secret_follows_its_service_account() {
    let proxy = Proxy::start(shared());
    let app = App {
        shell: Shell::with_kubeconfig(proxy.kubeconfig()),
        ns: namespace(),
    };
    let account =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}});
    app.install(&[&token(), &account]);

    let requests = proxy.requests();
    let write = |end| {
        requests
            .iter()
            .position(|request| request.is_write() && request.path.ends_with(end))
            .unwrap()
    };
    assert!(write("/serviceaccounts/robot") < write("/secrets/token"));
    app.ns
        .wait_for("Secret", "token", |live| live["data"]["token"].is_string());
}

#[test]
fn a_token_secret_without_its_service_account_is_refused() {
    let app = App::new();
    let outcome = app.run("install", &[&token()]).exits(3);
    app.assert_printed("token_without_account", &outcome, "reference-missing");
}

#[test]
fn a_node_port_passes_between_the_stacks_services_and_is_not_taken_from_others() {
    let app = App::new();
    let kept = settings(json!({}));
    app.install(&[&kept, &on_node_port("old", 30071)]);
    app.install(&[&kept, &on_node_port("new", 30071)]);
    app.install(&[
        &kept,
        &on_node_port("newer", 30071),
        &on_node_port("new", 30072),
    ]);

    app.ns.apply_value(&on_node_port("theirs", 30073));
    let outcome = app
        .run("install", &[&kept, &on_node_port("new", 30073)])
        .exits(3);
    app.assert_printed("node_port_taken", &outcome, "invalid-object");
}

#[test]
fn a_webhook_that_leaves_does_not_hold_the_upgrade_up() {
    let app = App::new();
    let webhook = json!({
        "name": format!("{}.example.org", app.ns), "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": app.ns.name, "name": "absent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": app.ns.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["configmaps"]}],
    });
    let broken = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": app.ns.name}, "webhooks": [webhook],
    });
    app.run(
        "install --no-wait --skip-check all",
        &[&settings(json!({"a": "1"})), &broken],
    )
    .success();
    until("the webhook to refuse", || {
        shared()
            .try_patch("ConfigMap", &app.ns.name, "settings", &json!({}))
            .is_err()
    });

    app.install(&[&settings(json!({"a": "2"}))]);
    assert_eq!(app.ns.get("ConfigMap", "settings")["data"]["a"], "2");
}
