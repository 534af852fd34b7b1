//! What people and scripts see in the main flows.

use insta::assert_snapshot;

use super::*;

const LOGIN: &str = "---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: sesame-4711}}
";
const KEPT: &str = "---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ledger, annotations: {helm.sh/resource-policy: keep}}}
";

/// Objects are written side by side, and `changes` lists them in the order of the server's answers.
fn sort_writes(outcome: &mut Outcome) {
    let mut document = outcome.json();
    let writes = matches!(document["command"].as_str(), Some("install" | "uninstall"));
    if writes && document["dryRun"] == false {
        let changes = document["changes"].as_array_mut().unwrap();
        changes.sort_by_key(|change| change["name"].to_string());
        outcome.stdout = format!("{document:#}\n");
    }
}

/// Plays an install's whole life, and snapshots each command's output in this format.
fn snapshot_a_life(format: &str) {
    let scene = Scene::new();
    let show = |name: &str, command: &str| {
        let mut outcome = scene.run(&format!("{command} -o {format}")).success();
        if format == "json" {
            sort_writes(&mut outcome);
        }
        assert_snapshot!(format!("{name}_{format}"), scene.printed(&outcome));
    };

    scene.namespace.apply(&config_map("found", "1"));
    let first = config_maps(&["settings", "old", "found"]) + LOGIN + KEPT;
    scene.shell.write("app.yaml", first);
    show("install", "install app.yaml");
    show("rerun", "install app.yaml");

    let second = config_map("settings", "2") + &config_map("new", "1") + LOGIN + KEPT;
    scene.shell.write("app.yaml", second);
    show("diff", "diff app.yaml");
    show("dry_run", "install app.yaml --dry-run");
    show("upgrade", "install app.yaml");

    show("status", "status app");
    show("list", "list");
    show("uninstall", "uninstall app --yes");
    show("purge", "uninstall app --yes --purge");
}

#[test]
fn the_main_flows_in_plain_lines() {
    snapshot_a_life("text");
}

#[test]
fn the_main_flows_in_json() {
    snapshot_a_life("json");
}

#[test]
fn a_record_from_a_later_release_is_refused() {
    let scene = Scene::new();
    scene.install(config_maps(&["web"]), "").success();
    let later = json!({"metadata": {"annotations": {"hubwright/format": "99"}}});
    scene.namespace.patch("Secret", "hubwright.app", later);
    assert_snapshot!(scene.printed(&scene.run("uninstall app --yes").exits(3)));
}

#[test]
fn a_deletion_that_is_refused_is_quoted_and_can_be_tried_again() {
    let scene = Scene::new();
    scene.install(config_maps(&["web"]), "").success();
    let verbs = ["get", "list", "watch", "update"];
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]);
    let user = shared().user_with_rules(&scene.namespace.name, rules);

    let limited = scene.shell.env("KUBECONFIG", user.file());
    let refused = limited.run(format!("uninstall app --yes -n {}", scene.namespace));
    assert_snapshot!(scene.printed(&refused.exits(1)));
    scene.run("uninstall app --yes").success();
    assert_eq!(scene.config_maps(), [""; 0]);
}
