//! A refusal names the field, both values and the way forward.

use super::*;

fn pvc_spec(size: &str) -> Value {
    json!({"storageClassName": "", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}})
}

#[test]
fn a_headless_service_gets_an_address_only_with_recreate() {
    let app = App::new();
    let plain = service("web", json!({"ports": [{"port": 80}]}));
    app.install(&[&with(&plain, "/spec", json!({"clusterIP": "None"}))]);

    let outcome = app.run("install", &[&plain]).exits(3);
    app.assert_printed("headless_dropped", &outcome, "immutable-field");
    outcome.says("Its addresses then change.");
    app.run("install --recreate", &[&plain]).success();
    assert_ne!(app.ns.get("Service", "web")["spec"]["clusterIP"], "None");
}

#[test]
fn min_ready_seconds_changes_in_place_or_is_named_by_a_server_that_refuses() {
    let app = App::new();
    let plain = with(&workload("StatefulSet"), "/spec", json!({"replicas": 0}));
    app.install(&[&plain]);

    let patient = with(&plain, "/spec", json!({"minReadySeconds": 3}));
    let outcome = app.run("install", &[&patient]);
    if tools::minor_version() == 22 {
        outcome
            .exits(3)
            .says("The change to spec.minReadySeconds cannot");
    } else {
        outcome.success();
    }
}

#[test]
fn a_changed_pvc_template_is_named_by_preflight_diff_and_the_apply() {
    let app = App::new();
    let sized = |size| {
        let template = json!({"metadata": {"name": "data"}, "spec": pvc_spec(size)});
        with(
            &workload("StatefulSet"),
            "/spec",
            json!({"replicas": 0, "volumeClaimTemplates": [template]}),
        )
    };
    app.install(&[&sized("1Gi")]);

    let checked = app.run("install", &[&sized("2Gi")]).exits(3);
    app.assert_printed("pvc_template_changed", &checked, "immutable-field");
    checked.says("Its PVCs stay as they are");
    app.run("diff", &[&sized("2Gi")])
        .says("1Gi in the cluster, 2Gi in the source");
    let applied = app
        .run("install --skip-check all", &[&sized("2Gi")])
        .exits(1);
    app.assert_printed("apply_refused", &applied, "apply-refused");
}

#[test]
fn a_pvc_cannot_shrink() {
    let app = App::new();
    let sized = |size| json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": pvc_spec(size)});
    let mut volume =
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": app.ns.name}});
    volume["spec"] = json!({
        "capacity": {"storage": "8Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"},
        "claimRef": {"namespace": app.ns.name, "name": "data"},
    });
    shared().apply_value(&volume);
    app.run("install --no-wait --skip-check storage", &[&sized("8Gi")])
        .success();
    app.ns.wait_for("PersistentVolumeClaim", "data", |live| {
        live["status"]["phase"] == "Bound"
    });

    let outcome = app.run("install", &[&sized("1Gi")]).exits(3);
    app.assert_printed("pvc_shrinks", &outcome, "immutable-field");
    outcome.says("Ask for 8Gi in the source.");
}

#[test]
fn a_stored_version_goes_once_the_printed_commands_have_run() {
    if !tools::has_or_skip(24, "kubectl's --subresource") {
        return;
    }
    let app = App::new();
    app.install(&[&crd(&app, &["v1beta1"])]);
    app.run("check", &[&crd(&app, &["v1"])])
        .exits(3)
        .says("has both v1beta1 and v1");
    app.install(&[&crd(&app, &["v1beta1", "v1"])]);
    app.ns.apply_value(&json!({"apiVersion": format!("{}.example.org/v1", app.ns), "kind": "Gear", "metadata": {"name": "one"}}));

    let outcome = app.run("install", &[&crd(&app, &["v1"])]).exits(3);
    app.assert_printed("stored_version_dropped", &outcome, "invalid-object");
    for command in outcome
        .stderr
        .lines()
        .filter(|line| line.trim().starts_with("kubectl"))
    {
        app.shell
            .start(app.shell.program("/bin/sh").args(["-c", command]))
            .wait()
            .success();
    }
    app.install(&[&crd(&app, &["v1"])]);
}

#[test]
fn an_immutable_secrets_values_are_not_shown() {
    let app = App::new();
    let frozen = |password| {
        with(
            &login(json!({"word": password})),
            "",
            json!({"immutable": true}),
        )
    };
    app.install(&[&frozen("sesame-1")]);
    app.run("install", &[&frozen("sesame-2")])
        .exits(3)
        .says("data.word")
        .never_says("sesame")
        .never_says("c2VzYW1l");
}

#[test]
fn the_servers_warnings_are_shown_by_check_and_once_by_install() {
    if !tools::has_or_skip(33, "the warning about Endpoints") {
        return;
    }
    let app = App::new();
    let deprecated = json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "web"}});

    let checked = app.run("check", &[&deprecated]).success();
    app.assert_printed("server_warning", &checked, "server-warning");
    app.shell
        .run(format!("check app.yaml -n {}", unique("new")))
        .success()
        .says("deprecated");
    assert_eq!(
        app.install(&[&deprecated])
            .stderr
            .matches("[server-warning]")
            .count(),
        1
    );
}
