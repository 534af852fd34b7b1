//! `rollback`.

use std::io::Read;

use base64::prelude::*;

use super::{image_of, password, revisions, write_bundle};
use crate::support::*;

#[test]
fn it_goes_past_failures_needs_no_source_and_brings_back_what_was_pruned() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    let install = |source: String, flags: &str| {
        sh.write("app.yaml", source);
        sh.run(format!("install app.yaml -n {ns} {flags}"))
    };
    install(
        deployment("web", "web:1", &[]) + &config_map("old", "a"),
        "",
    )
    .success();
    sh.run(format!("rollback app -n {ns}"))
        .exits(1)
        .says("only the one revision");
    install(
        deployment("web", "web:2", &[]) + &config_map("new", "a"),
        "--no-wait",
    )
    .success();
    install(
        deployment("web", "not-found:3", &[]) + &job("migrate", "migrate:1"),
        "",
    )
    .exits(1);
    std::fs::remove_file(sh.home().join("app.yaml")).unwrap();

    sh.run(format!("rollback app -n {ns} --dry-run"))
        .success()
        .says("back to revision 1 would")
        .says("ConfigMap/new");
    assert!(!ns.exists("ConfigMap", "old"));
    sh.run(format!("rollback app -n {ns}"))
        .success()
        .says("Job/migrate ran, and what that did is not undone");
    assert_eq!(image_of(&ns.get("Deployment", "web")), "web:1");
    assert!(
        ns.exists("ConfigMap", "old")
            && !ns.exists("ConfigMap", "new")
            && !ns.exists("Job", "migrate")
    );
    assert_eq!(
        revisions(&sh, "app", &ns).last().unwrap(),
        "4 rollback ready"
    );
    sh.run(format!("status app -n {ns}")).success();
}

#[test]
fn a_revision_of_a_narrowed_run_holds_the_whole_install() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    let bundle = "{apiVersion: hubwright/v1, kind: Bundle, name: two, components: [{name: a, files: [a.yaml]}, {name: b, files: [b.yaml]}]}";
    sh.write("two/bundle.yaml", bundle);
    for (value, flags) in [("one", ""), ("two", "--only a"), ("three", "")] {
        sh.write("two/a.yaml", config_map("a", value));
        sh.write("two/b.yaml", config_map("b", value));
        sh.run(format!("install ./two -n {ns} {flags}")).success();
    }
    sh.run(format!("rollback two -n {ns}")).success();
    assert_eq!(ns.get("ConfigMap", "a")["data"]["value"], "two");
    assert_eq!(ns.get("ConfigMap", "b")["data"]["value"], "one");
}

#[test]
fn it_never_takes_a_crd_back_to_a_schema_that_drops_stored_fields() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    let group = format!("{}.example.org", unique("g"));
    let kind = format!("Thing{}", group.replace(['.', '-'], ""));
    let crd = |fields: Value| {
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": "things"}, "versions": [version]});
        let name = format!("things.{group}");
        document(
            &json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": spec}),
        )
    };
    let text = json!({"type": "string"});
    sh.write(
        "app.yaml",
        crd(json!({"a": text})) + &config_map("settings", "old"),
    );
    sh.run(format!("install app.yaml -n {ns}")).success();
    sh.write(
        "app.yaml",
        crd(json!({"a": text, "b": text})) + &config_map("settings", "new"),
    );
    sh.run(format!("install app.yaml -n {ns}")).success();
    let thing = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "mine", "namespace": ns.name}, "spec": {"b": "precious"}});
    until("the new schema to be served", || {
        shared()
            .try_apply(&thing)
            .is_ok_and(|live| live["spec"]["b"] == "precious")
    });

    let run = sh.run(format!("rollback app -n {ns}")).success();
    super::snapshot_of("not_undone", &run.stderr.replace(&group, "GROUP"), &ns);
    assert_eq!(ns.get("ConfigMap", "settings")["data"]["value"], "old");
    let live = shared().get("CustomResourceDefinition", "", &format!("things.{group}"));
    assert!(
        live["spec"]["versions"].to_string().contains(r#""b":"#),
        "{live}"
    );
}

#[test]
fn it_leaves_a_grown_pvc_at_its_size() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    let class = unique("growing");
    shared().apply_value(&json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": class},
        "provisioner": "example.org/none", "allowVolumeExpansion": true,
    }));
    shared().apply_value(&json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": class},
        "spec": {"storageClassName": class, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "5Gi"}, "hostPath": {"path": "/none"}},
    }));
    for (size, value) in [("1Gi", "old"), ("2Gi", "new")] {
        let spec = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        let pvc = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec});
        sh.write("app.yaml", document(&pvc) + &config_map("settings", value));
        sh.run(format!("install app.yaml -n {ns}")).success();
    }
    sh.run(format!("rollback app -n {ns}"))
        .success()
        .says("PersistentVolumeClaim/data stays at 2Gi");
    assert_eq!(ns.get("ConfigMap", "settings")["data"]["value"], "old");
}

/// Takes out of a record all that was added to it after the first release.
fn as_first_released(ns: &Namespace, name: &str) {
    let secret = format!("hubwright.{name}");
    let packed = BASE64_STANDARD
        .decode(
            ns.get("Secret", &secret)["data"]["record"]
                .as_str()
                .unwrap(),
        )
        .unwrap();
    let mut record: Value =
        serde_json::from_reader(flate2::read::GzDecoder::new(packed.as_slice())).unwrap();
    let first = [
        "id",
        "version",
        "source",
        "state",
        "everSucceeded",
        "updated",
        "values",
        "objects",
        "ready",
    ];
    record
        .as_object_mut()
        .unwrap()
        .retain(|key, _| first.contains(&key.as_str()));
    record["values"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !key.starts_with("hubwright/"));

    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(record.to_string().as_bytes(), Default::default())
        .read_to_end(&mut packed)
        .unwrap();
    ns.patch(
        "Secret",
        &secret,
        json!({"data": {"record": BASE64_STANDARD.encode(packed)}}),
    );
    ns.delete("Secret", &format!("{secret}.v1"));
}

#[test]
fn the_first_upgrade_of_a_record_without_history_can_be_undone() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    write_bundle(&sh);
    sh.run(format!("install ./shop -n {ns} --set colour=blue"))
        .success();
    as_first_released(&ns, "shop");
    let (before, spec) = (password(&ns), ns.get("Deployment", "web")["spec"].clone());
    sh.run(format!("get values shop -n {ns}"))
        .success()
        .never_says(&before);

    sh.run(format!(
        "install ./shop -n {ns} --set colour=green --set image=web:2"
    ))
    .success();
    assert_eq!(
        revisions(&sh, "shop", &ns),
        ["1 found ready", "2 upgrade ready"]
    );
    sh.run(format!("rollback shop -n {ns}")).success();
    assert_eq!(ns.get("Deployment", "web")["spec"], spec);
    assert_eq!(password(&ns), before);

    // The values went back too, so the plain command now changes nothing.
    sh.run(format!("diff ./shop -n {ns} --exit-code")).success();
    assert_eq!(ns.get("ConfigMap", "settings")["data"]["value"], "blue");
}

#[test]
fn a_record_whose_objects_are_all_gone_gets_no_empty_revision() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    sh.write("app.yaml", config_map("settings", "1"));
    sh.run(format!("install app.yaml -n {ns}")).success();
    as_first_released(&ns, "app");
    ns.delete("ConfigMap", "settings");

    sh.run(format!("install app.yaml -n {ns}")).success();
    assert_eq!(revisions(&sh, "app", &ns), ["1 upgrade ready"]);
    sh.run(format!("rollback app 1 -n {ns} --dry-run"))
        .success();
}
