//! What people and controllers do to an installed object.

use super::*;

#[test]
fn an_addition_is_named_on_every_run_until_it_is_removed() {
    let app = App::new();
    app.install(&[&web()]);
    app.kubectl("set env deployment/web SKIP_AUTH=1");
    app.kubectl("label deployment/web example.org/team=a");

    let diff = app.run("diff", &[&web()]).success();
    app.assert_printed("added_by_hand", &diff, "added-by-hand");
    app.install(&[&web()]).says("env[SKIP_AUTH]");
    app.install(&[&web()]).says("env[SKIP_AUTH]");
    assert_eq!(
        app.pod_spec()["containers"][0]["env"][0]["name"],
        "SKIP_AUTH"
    );

    app.run("diff --remove-additions --exit-code", &[&web()])
        .exits(6)
        .stdout_has("SKIP_AUTH");
    app.run("install --no-wait --remove-additions", &[&web()])
        .success();
    assert_eq!(app.pod_spec()["containers"][0]["env"], Value::Null);
    app.install(&[&web()]).never_says("added-by-hand");
}

#[test]
fn a_rollout_restart_is_not_drift() {
    let app = App::new();
    app.install(&[&web()]);
    app.kubectl("rollout restart deployment/web");

    app.run("diff --exit-code", &[&web()])
        .success()
        .never_says("added-by-hand");
    app.run("diff --exit-code --remove-additions", &[&web()])
        .success();
}

#[test]
fn an_edited_key_of_a_list_is_put_back() {
    let app = App::new();
    let front = service("web", json!({"ports": [{"name": "http", "port": 80}]}));
    let web = with(&web(), CONTAINER, json!({"ports": [{"containerPort": 80}]}));
    app.install(&[&front, &web]);
    app.kubectl(r#"patch service web --type json -p '[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]'"#);
    let edit = json!([{"op": "replace", "path": format!("{CONTAINER}/ports/0/containerPort"), "value": 81}]);
    app.kubectl(&format!("patch deployment web --type json -p '{edit}'"));

    app.install(&[&front, &web]).never_says("added-by-hand");
    let ports = json!([{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 80}]);
    assert_eq!(app.ns.get("Service", "web")["spec"]["ports"], ports);
    assert_eq!(
        app.pod_spec()["containers"][0]["ports"],
        json!([{"containerPort": 80, "protocol": "TCP"}])
    );
}

#[test]
fn a_field_that_was_swapped_for_its_alternative_is_put_back() {
    let app = App::new();
    let web = with(
        &web(),
        CONTAINER,
        json!({"env": [{"name": "MODE", "value": "live"}]}),
    );
    app.install(&[&web]);
    let installed = app.pod_spec();
    let source = json!({"name": "MODE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let edit = json!([
        {"op": "replace", "path": format!("{CONTAINER}/env/0"), "value": source},
        {"op": "replace", "path": format!("{CONTAINER}/readinessProbe"), "value": {"exec": {"command": ["true"]}}},
    ]);
    app.kubectl(&format!("patch deployment web --type json -p '{edit}'"));

    app.install(&[&web]);
    assert_eq!(app.pod_spec(), installed);
}

#[test]
fn a_controller_keeps_its_webhooks_policy_through_an_upgrade() {
    let app = App::new();
    let webhook = json!({
        "name": "check.example.org", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Ignore",
        "clientConfig": {"service": {"namespace": app.ns.name, "name": "hooks"}},
    });
    let kind = "ValidatingWebhookConfiguration";
    let first = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": app.ns.name}, "webhooks": [webhook]});
    app.install(&[&first]);
    let tighten = json!([{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}]);
    app.kubectl(&format!(
        "patch {kind} {} --field-manager istiod --type json -p '{tighten}'",
        app.ns
    ));

    let second = with(&first, "/webhooks/0", json!({"timeoutSeconds": 3}));
    let upgrade = app.install(&[&second]);
    app.assert_printed("left_to_controller", &upgrade, "left-to-controller");
    let live = shared().get(kind, "", &app.ns.name)["webhooks"][0].take();
    assert_eq!(
        (&live["failurePolicy"], &live["timeoutSeconds"]),
        (&json!("Fail"), &json!(3))
    );

    app.run("install --no-wait --take-over", &[&second])
        .success();
    assert_eq!(
        shared().get(kind, "", &app.ns.name)["webhooks"][0]["failurePolicy"],
        "Ignore"
    );
}

#[test]
fn a_change_to_a_field_that_a_controller_took_is_refused_and_not_lost() {
    let app = App::new();
    app.install(&[&settings(json!({"a": "1"}))]);
    app.ns
        .patch("ConfigMap", "settings", json!({"data": {"a": "theirs"}}));

    app.install(&[&settings(json!({"a": "1"}))])
        .says("left-to-controller");
    app.run("install", &[&settings(json!({"a": "2"}))])
        .exits(3)
        .says("--take-over");
    assert_eq!(app.ns.get("ConfigMap", "settings")["data"]["a"], "theirs");
}
