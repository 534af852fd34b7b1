//! Configuration that running pods will not see.

use super::*;

fn template(app: &App) -> Value {
    app.ns.get("Deployment", "web")["spec"]["template"].take()
}

#[test]
fn a_changed_variable_is_said_and_a_flag_restarts_the_pods_once() {
    let app = App::new();
    let web = with(
        &web(),
        CONTAINER,
        json!({"envFrom": [{"configMapRef": {"name": "settings"}}]}),
    );
    app.install(&[&settings(json!({"LEVEL": "1"})), &web]);
    let installed = template(&app);

    let outcome = app.install(&[&settings(json!({"LEVEL": "2"})), &web]);
    app.assert_printed("restart_needed", &outcome, "restart-needed");
    assert_eq!(template(&app), installed);

    let third = settings(json!({"LEVEL": "3"}));
    app.run("install --restart", &[&third, &web])
        .success()
        .never_says("restart-needed");
    let restarted = template(&app);
    assert_ne!(restarted, installed);

    let relabelled = with(&web, "/metadata", json!({"labels": {"a": "b"}}));
    app.run("install --restart", &[&third, &relabelled])
        .success();
    assert_eq!(template(&app), restarted);
}

#[test]
fn only_what_pods_read_once_needs_a_restart() {
    let app = App::new();
    let volumes = json!([
        {"name": "whole", "configMap": {"name": "settings"}},
        {"name": "one", "secret": {"secretName": "login"}},
    ]);
    let reads = json!({
        "env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "a"}}}],
        "volumeMounts": [{"name": "whole", "mountPath": "/etc/app"}, {"name": "one", "mountPath": "/key", "subPath": "key"}],
    });
    let web = with(
        &with(&web(), POD, json!({"volumes": volumes})),
        CONTAINER,
        reads,
    );
    let secret = login(json!({"key": "sesame-1"}));
    app.install(&[&settings(json!({"a": "1", "b": "1"})), &secret, &web]);

    let other_key = settings(json!({"a": "1", "b": "2"}));
    app.run("diff", &[&other_key, &secret, &web])
        .success()
        .never_says("restart-needed");
    let rotated = login(json!({"key": "sesame-2"}));
    app.run("diff", &[&other_key, &rotated, &web])
        .says("old values of Secret/login");
    let upgraded = with(&web, CONTAINER, json!({"image": "web:2"}));
    app.run("diff", &[&other_key, &rotated, &upgraded])
        .success()
        .never_says("restart-needed");
}
