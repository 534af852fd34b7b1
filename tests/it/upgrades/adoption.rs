//! Objects that another tool made. The differential test covers what becomes of their fields.

use super::*;

#[test]
fn a_dry_run_of_an_adoption_writes_nothing_and_shows_what_goes() {
    let app = App::new();
    app.kubectl_apply("", &[&settings(json!({"a": "1", "legacy": "x"}))]);
    let before = app.ns.get("ConfigMap", "settings");

    app.run("diff", &[&settings(json!({"a": "1"}))])
        .success()
        .stdout_has("-  legacy: x");
    assert_eq!(app.ns.get("ConfigMap", "settings"), before);
}

#[test]
fn adoption_changes_a_workload_once_and_keeps_a_controllers_fields() {
    let app = App::new();
    let old = with(
        &web(),
        CONTAINER,
        json!({"env": [{"name": "OLD", "value": "1"}]}),
    );
    app.kubectl_apply("", &[&old]);
    app.ns.patch(
        "Deployment",
        "web",
        json!({"metadata": {"labels": {"scanned": "yes"}}}),
    );
    app.ns.wait_for("Deployment", "web", |live| {
        live["status"]["readyReplicas"] == 1
    });

    app.run(
        "install",
        &[&with(&web(), CONTAINER, json!({"image": "web:2"}))],
    )
    .success();
    assert_eq!(app.pod_spec()["containers"][0]["env"], Value::Null);
    assert_eq!(
        app.ns.get("Deployment", "web")["metadata"]["labels"],
        json!({"scanned": "yes"})
    );
    assert_eq!(app.ns.list("ReplicaSet").len(), 2);
}

#[test]
fn a_filled_in_key_outlives_adoption_and_the_removal_of_additions() {
    let app = App::new();
    let stub = login(json!({"user": "shop", "password": ""}));
    app.kubectl_apply(
        "",
        &[&login(json!({"user": "old", "password": "sesame-1"}))],
    );
    app.install(&[&stub]);
    app.kubectl(r#"patch secret login -p '{"stringData": {"extra": "sesame-2"}}'"#);

    app.run("install --remove-additions", &[&stub])
        .success()
        .never_says("sesame");
    let data = json!({"user": "c2hvcA==", "password": "c2VzYW1lLTE=", "extra": "c2VzYW1lLTI="});
    assert_eq!(app.ns.get("Secret", "login")["data"], data);
}

#[test]
fn another_installers_object_is_refused() {
    let app = App::new();
    let marks = json!({"annotations": {"meta.helm.sh/release-name": "old"}});
    app.ns
        .apply_value(&with(&settings(json!({})), "/metadata", marks));

    let outcome = app.run("install", &[&settings(json!({"a": "1"}))]).exits(3);
    app.assert_printed("kept_by_another", &outcome, "kept-by-another");
}
