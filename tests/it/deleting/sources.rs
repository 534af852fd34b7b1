//! Absent is not the same as unwanted.

use insta::assert_snapshot;

use super::*;

#[test]
fn another_product_in_a_file_of_the_same_name_is_refused() {
    let scene = Scene::new();
    scene
        .shell
        .write("mail/install.yaml", config_maps(&["mail"]));
    scene
        .shell
        .write("wiki/install.yaml", config_maps(&["wiki"]));
    scene.run("install mail/install.yaml").success();

    let refused = scene
        .run("install wiki/install.yaml --skip-check all")
        .exits(3);
    assert_snapshot!(scene.printed(&refused));
    assert_eq!(scene.config_maps(), ["mail"]);

    scene
        .run("install wiki/install.yaml --name install")
        .success();
    assert_eq!(scene.config_maps(), ["wiki"]);
}

#[test]
fn ordinary_scripts_prune_with_no_new_flag() {
    let scene = Scene::new();
    scene
        .shell
        .write("job-1/app/web.yaml", config_maps(&["web", "old"]));
    scene.shell.write("job-1/app/db.yaml", config_maps(&["db"]));
    scene.run("install job-1/app").success();

    // Another checkout, in which a file and an object were removed. The empty file never had content.
    scene
        .shell
        .write("job-2/app/web.yaml", config_maps(&["web"]));
    scene.shell.write("job-2/app/todo.yaml", "");
    scene.run("install job-2/app").success();
    assert_eq!(scene.config_maps(), ["web"]);

    scene
        .shell
        .write("job-2/app/web.yaml", config_maps(&["renamed"]));
    scene.run("install job-2/app").success();
    assert_eq!(scene.config_maps(), ["renamed"]);

    let pipe = scene.shell.stdin(config_maps(&["piped"]));
    pipe.run(format!("install - --name app -n {}", scene.namespace))
        .success();
    assert_eq!(scene.config_maps(), ["piped"]);

    scene.run("uninstall app --yes").success();
    assert_eq!(scene.config_maps(), [""; 0]);
    assert_eq!(scene.namespace.list("Secret"), [Value::Null; 0]);
}

#[test]
fn an_emptied_file_keeps_its_objects_until_prune_is_given() {
    let scene = Scene::new();
    scene.shell.write("web.yaml", config_maps(&["web"]));
    scene.shell.write("db.yaml", config_maps(&["db"]));
    scene.run("install web.yaml db.yaml").success();

    scene.shell.write("db.yaml", "");
    let kept = scene.run("install web.yaml db.yaml").success();
    assert_snapshot!(scene.printed(&kept));
    for nothing in [
        "# Error: no such chart\n",
        "---\n",
        "{apiVersion: v1, kind: List, items: []}",
    ] {
        scene.shell.write("db.yaml", nothing);
        scene
            .run("install web.yaml db.yaml")
            .success()
            .says("prune-skipped");
    }
    assert_eq!(scene.config_maps(), ["db", "web"]);

    scene.run("install web.yaml db.yaml --prune").success();
    assert_eq!(scene.config_maps(), ["web"]);
}

#[test]
fn so_does_an_empty_pipe_or_folder_among_the_sources() {
    let scene = Scene::new();
    let install = format!("install web.yaml - generated -n {}", scene.namespace);
    let pipe = scene.shell.stdin(config_maps(&["piped"]));
    scene.shell.write("web.yaml", config_maps(&["web"]));
    let generated = scene.shell.write("generated/db.yaml", config_maps(&["db"]));
    pipe.run(&install).success();

    scene.shell.stdin("").run(&install);
    std::fs::remove_file(generated).unwrap();
    pipe.run(&install);
    assert_eq!(scene.config_maps(), ["db", "piped", "web"]);
}

#[test]
fn so_does_a_file_that_only_a_failed_run_has_read() {
    let scene = Scene::new();
    scene.shell.write("app/web.yaml", config_maps(&["web"]));
    scene.run("install app").success();
    scene.shell.write(
        "app/db.yaml",
        config_maps(&["db"]) + &job("seed", "crash:1"),
    );
    scene.run("install app").exits(1);

    scene.shell.write("app/db.yaml", "");
    scene.run("install app").success().says("prune-skipped");
    assert_eq!(scene.config_maps(), ["db", "web"]);
}

#[test]
fn a_forgotten_recursive_flag_prunes_nothing() {
    let scene = Scene::new();
    scene.shell.write("app/web.yaml", config_maps(&["web"]));
    scene.shell.write("app/db/db.yaml", config_maps(&["db"]));
    scene.run("install app -R").success();
    scene.run("install app").success().says("without -R");
    assert_eq!(scene.config_maps(), ["db", "web"]);
}

#[test]
fn a_bundle_that_is_narrowed_or_has_lost_its_own_file_prunes_nothing() {
    let scene = Scene::new();
    let components = |db: &str| {
        format!(
            "components: [{{name: web, files: [web.yaml]}}, {{name: {db}, files: [db.yaml.j2]}}]"
        )
    };
    scene.shell.write("app/web.yaml", config_maps(&["web"]));
    scene.shell.write("app/db.yaml.j2", config_maps(&["db"]));
    scene
        .shell
        .write("app/bundle.yaml", bundle("app", &components("db")));
    scene.run("install app").success();

    let file = scene
        .shell
        .write("app/bundle.yaml", bundle("app", &components("renamed")));
    scene
        .run("install app --only web")
        .success()
        .says("--only or --skip");
    std::fs::remove_file(file).unwrap();
    scene
        .run("install app")
        .success()
        .says("no longer a bundle");
    assert_eq!(scene.config_maps(), ["db", "web"]);
}

#[test]
fn a_context_that_names_another_namespace_is_ambiguous() {
    let (scene, dev, name) = (Scene::new(), namespace(), unique("app"));
    scene
        .install(config_map("stage", "prod"), &format!("--name {name}"))
        .success();

    let kubeconfig = std::fs::read_to_string(shared().kubeconfig()).unwrap();
    let mut kubeconfig = parse_yaml(&kubeconfig).remove(0);
    kubeconfig["contexts"][0]["context"]["namespace"] = json!(dev.name);
    let on_dev = scene.shell.env(
        "KUBECONFIG",
        scene.shell.write("config", document(&kubeconfig)),
    );
    on_dev.write("app.yaml", config_map("stage", "dev"));
    for command in ["install app.yaml --name", "uninstall --yes", "rollback"] {
        let refused = on_dev.run(format!("{command} {name}")).exits(2);
        refused.says(&dev.name).says(&scene.namespace.name);
    }
    assert_eq!(
        scene.namespace.get("ConfigMap", "stage")["data"]["value"],
        "prod"
    );
}

/// Writes a bundle that uses another, which is in its own folder and has these ConfigMaps.
fn write_user_of(scene: &Scene, user: &str, used: &str, objects: &[&str]) {
    let uses = "components: [{name: used, use: ./used}, {name: web, files: [web.yaml]}]";
    let own = "components: [{name: all, files: [all.yaml]}]";
    for (file, content) in [
        ("bundle.yaml", bundle(user, uses)),
        ("web.yaml", config_maps(&[user])),
        ("used/bundle.yaml", bundle(used, own)),
        ("used/all.yaml", config_maps(objects)),
    ] {
        scene.shell.write(&format!("{user}/{file}"), content);
    }
}

#[test]
fn use_leaves_the_users_own_install_as_it_is() {
    let (scene, queue) = (Scene::new(), unique("queue"));
    let newer = config_map("queue", "2") + &config_map("users", "2");
    scene.install(newer, &format!("--name {queue}")).success();

    write_user_of(&scene, "shop", &queue, &["queue"]);
    scene.run("install shop --take-over --prune").success();
    assert_eq!(scene.config_maps(), ["queue", "shop", "users"]);
    assert_eq!(
        scene.namespace.get("ConfigMap", "queue")["data"]["value"],
        "2"
    );
}

#[test]
fn use_takes_nothing_over_from_an_install_of_another_name() {
    let scene = Scene::new();
    scene.install(config_map("queue", "2"), "").success();
    write_user_of(&scene, "shop", &unique("queue"), &["queue"]);
    scene
        .run("install shop --take-over")
        .exits(3)
        .says("kept-by-another");
    assert_eq!(
        scene.namespace.get("ConfigMap", "queue")["data"]["value"],
        "2"
    );
}

#[test]
fn two_used_bundles_that_only_share_a_name_do_not_prune_each_other() {
    let (scene, db) = (Scene::new(), unique("db"));
    write_user_of(&scene, "shop", &db, &["orders"]);
    write_user_of(&scene, "wiki", &db, &["pages"]);
    scene.run("install shop").success();
    scene.run("install wiki");
    assert!(scene.has("ConfigMap", "orders"));
}
