//! A secret that exists only in the cluster is never replaced unasked.

use insta::assert_snapshot;

use super::*;

/// `by-hand`, as the server stores it.
const BY_HAND: &str = "YnktaGFuZA==";

fn login(fields: &str) -> String {
    format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\n{fields}\n")
}

fn password(scene: &Scene) -> Value {
    scene.namespace.get("Secret", "login")["data"]["password"].clone()
}

fn write_bundle_that_generates(scene: &Scene, value: &str) {
    let fields = format!(
        "values: {{{value}: {{generate: 24, secret: true}}}}, components: [{{name: db, files: [login.yaml.j2]}}]"
    );
    scene.shell.write("app/bundle.yaml", bundle("app", &fields));
    let template = login(&format!("stringData:\n  password: {{{{ {value} }}}}"));
    scene.shell.write("app/login.yaml.j2", template);
}

#[test]
fn a_generated_password_outlives_the_record() {
    let scene = Scene::new();
    write_bundle_that_generates(&scene, "password");
    scene.run("install app").success();
    let first = password(&scene);

    scene.namespace.patch(
        "Secret",
        "hubwright.app",
        json!({"data": {"record": "AAAA"}}),
    );
    let unreadable = scene.run("install app").exits(3);
    assert_snapshot!("record_unreadable", scene.printed(&unreadable));

    scene.namespace.delete("Secret", "hubwright.app");
    let refused = scene.run("install app --skip-check all").exits(3);
    assert_snapshot!("secret_would_change", scene.printed(&refused));
    assert_eq!(password(&scene), first);

    scene.run("install app --replace-secrets").success();
    assert_ne!(password(&scene), first);
}

#[test]
fn a_generated_password_outlives_a_new_name_for_its_value() {
    let scene = Scene::new();
    write_bundle_that_generates(&scene, "password");
    scene.run("install app").success();
    let first = password(&scene);

    write_bundle_that_generates(&scene, "dbPassword");
    scene
        .run("install app")
        .exits(3)
        .says("secret-would-change");
    assert_eq!(password(&scene), first);
}

#[test]
fn adoption_keeps_a_password_behind_any_form_of_stub() {
    for stub in [
        "",
        "data: {password: ''}",
        "stringData: {user: admin, password: ''}",
    ] {
        let scene = Scene::new();
        let filled = scene
            .shell
            .write("filled.yaml", login("stringData: {password: by-hand}"));
        shared().kubectl(&[
            "apply",
            "-n",
            &scene.namespace.name,
            "-f",
            filled.to_str().unwrap(),
        ]);
        scene.install(login(stub), "").success();
        assert_eq!(password(&scene), BY_HAND, "{stub}");
    }
}

#[test]
fn a_password_that_was_filled_in_later_outlives_upgrades_and_uninstall() {
    let scene = Scene::new();
    scene
        .install(login("stringData: {user: a, password: ''}"), "")
        .success();
    let patch = json!({"data": {"password": BY_HAND}});
    scene
        .namespace
        .patch("Secret", "login?fieldManager=kubectl-patch", patch);

    scene
        .install(login("stringData: {user: b, password: ''}"), "")
        .success();
    scene
        .run("uninstall app --yes")
        .success()
        .says("Secret/login");
    assert_eq!(password(&scene), BY_HAND);

    scene.run("uninstall app --yes --purge").success();
    assert!(!scene.has("Secret", "login"));
}
