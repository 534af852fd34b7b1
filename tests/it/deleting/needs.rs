//! What is still needed stays, and what is in the way goes first.

use insta::assert_snapshot;

use super::*;

#[test]
fn what_a_remaining_workload_mounts_is_pruned_only_once_it_lets_go() {
    let (scene, web) = (Scene::new(), mounting("settings", "web:1"));
    scene
        .install(config_maps(&["settings"]) + &web, "")
        .success();

    let kept = scene.install(&web, "").success();
    assert_snapshot!(scene.finding(&kept, "still-needed"));
    assert_eq!(scene.config_maps(), ["settings"]);

    scene.install(deployment("web", "web:2", &[]), "").success();
    assert_eq!(scene.config_maps(), [""; 0]);
}

#[test]
fn no_wait_keeps_what_the_old_pods_use() {
    let (scene, image) = (Scene::new(), unique("never-ready"));
    scene
        .install(config_maps(&["old"]) + &mounting("old", "web:1"), "")
        .success();

    let upgrade = config_maps(&["new"]) + &mounting("new", &image);
    scene
        .install(&upgrade, "--no-wait")
        .success()
        .says("still-needed");
    assert_eq!(scene.config_maps(), ["new", "old"]);

    shared().script_image(&image, Behaviour::Healthy);
    scene.install(&upgrade, "").success();
    assert_eq!(scene.config_maps(), ["new"]);
}

#[test]
fn an_uninstall_warns_of_what_another_teams_workload_needs() {
    let scene = Scene::new();
    scene.install(config_maps(&["settings"]), "").success();
    scene.namespace.apply(&mounting("settings", "web:1"));

    let warned = scene.run("uninstall app --yes").success();
    assert_snapshot!(scene.printed(&warned));
    assert_eq!(scene.config_maps(), [""; 0]);
}

#[test]
fn a_priority_class_stays_for_a_workload_in_any_namespace() {
    let (scene, elsewhere, name) = (Scene::new(), namespace(), unique("urgent"));
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": 1});
    scene
        .install(config_maps(&["web"]) + &document(&class), "")
        .success();
    let mut theirs = parse_yaml(&deployment("theirs", "web:1", &[])).remove(0);
    theirs["spec"]["template"]["spec"]["priorityClassName"] = json!(name);
    elsewhere.apply_value(&theirs);

    scene
        .install(config_maps(&["web"]), "")
        .success()
        .says("Deployment/theirs");
    assert!(scene.has("PriorityClass", &name));
}

#[test]
fn a_renamed_service_gets_the_node_port_of_the_old_one() {
    let scene = Scene::new();
    let service = |name: &str, node_port: &Value| {
        let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": node_port}]});
        document(
            &json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}),
        )
    };
    let node_port_of =
        |name| scene.namespace.get("Service", name)["spec"]["ports"][0]["nodePort"].clone();
    scene.install(service("old", &Value::Null), "").success();
    let node_port = node_port_of("old");

    let renamed = scene.install(service("new", &node_port), "").success();
    renamed.says("Service/old").says("make way");
    assert!(!scene.has("Service", "old"));
    assert_eq!(node_port_of("new"), node_port);
}
