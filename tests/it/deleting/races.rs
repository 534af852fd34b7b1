//! Two runs never both believe that they own an object.

use insta::assert_snapshot;

use super::*;

/// Turns away writes to paths that have this part. The run tries them again and again until `let_through`.
fn hold_up(proxy: &Proxy, part: &'static str) {
    proxy.inject(move |request| {
        (request.is_write() && request.path.contains(part)).then_some(Fault::Status(429))
    });
}

fn wait_until_held_up(proxy: &Proxy, run: &mut Running) {
    let is_held_up = || {
        proxy
            .requests()
            .iter()
            .any(|request| request.fault.is_some())
    };
    until("a write", || is_held_up() || !run.is_running());
    assert!(is_held_up(), "{}", run.output());
}

fn let_through(proxy: &Proxy) {
    proxy.inject(|_| None);
}

/// Marks the install's lock as another machine's, for an hour.
fn seize_lock(scene: &Scene) {
    let expires = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    let annotations = json!({
        "hubwright/lock-holder": "ci@runner (process 7)",
        "hubwright/lock-token": "elsewhere/7/1",
        "hubwright/lock-expires": expires.to_string(),
    });
    let patch = json!({"metadata": {"annotations": annotations}});
    scene.namespace.patch("Secret", "hubwright.app", patch);
}

#[test]
fn of_two_installs_that_race_for_an_object_the_later_fails() {
    for is_there_already in [false, true] {
        let (scene, proxy) = (Scene::new(), Proxy::start(shared()));
        if is_there_already {
            scene.namespace.apply(&config_maps(&["prize"]));
        }
        scene.shell.write("app.yaml", config_maps(&["prize"]));
        hold_up(&proxy, "/configmaps");
        let mut slow = scene.spawn_through(&proxy, "install app.yaml --name slow");
        wait_until_held_up(&proxy, &mut slow);

        scene.run("install app.yaml --name quick").success();
        let_through(&proxy);
        slow.wait().exits(1).says("kept-by-another").says("/quick");
        scene.run("uninstall slow --yes --purge").success();
        assert_eq!(scene.config_maps(), ["prize"]);
    }
}

#[test]
fn an_object_that_is_taken_over_during_an_uninstall_stays() {
    let (scene, proxy) = (Scene::new(), Proxy::start(shared()));
    scene
        .install(config_maps(&["prize"]) + &job("seed", "seed:1"), "")
        .success();
    hold_up(&proxy, "/jobs");
    let mut uninstall = scene.spawn_through(&proxy, "uninstall app --yes");
    wait_until_held_up(&proxy, &mut uninstall);

    scene
        .install(config_maps(&["prize"]), "--name heir --take-over")
        .success();
    let_through(&proxy);
    uninstall
        .wait()
        .exits(1)
        .says("kept-by-another")
        .says("/heir");
    scene.run("uninstall app --yes").success();
    assert_eq!(scene.config_maps(), ["prize"]);
}

#[test]
fn locks_are_taken_in_the_order_of_their_names() {
    let (scene, proxy) = (Scene::new(), Proxy::start(shared()));
    let names = ["a", "m", "z"].map(unique);
    let [first, user, last] = &names;
    let uses = format!(
        "components: [{{name: z, use: ./{last}}}, {{name: a, use: ./{first}}}, {{name: own, files: [own.yaml]}}]"
    );
    scene.shell.write("app/bundle.yaml", bundle(user, &uses));
    scene.shell.write("app/own.yaml", config_maps(&["own"]));
    for name in [first, last] {
        let own = bundle(name, "components: [{name: all, files: [all.yaml]}]");
        scene.shell.write(&format!("app/{name}/bundle.yaml"), own);
        scene
            .shell
            .write(&format!("app/{name}/all.yaml"), config_maps(&[name]));
    }
    scene.run("install app").success();

    scene.spawn_through(&proxy, "install app").wait().success();
    let requests = proxy.requests();
    let first_write_to = |name: &String| {
        let record = format!("/hubwright.{name}");
        let position = requests
            .iter()
            .position(|request| request.is_write() && request.path.ends_with(&record));
        position.expect("a write to the record")
    };
    assert!(names.iter().map(first_write_to).is_sorted());
}

#[test]
fn a_run_that_has_lost_its_lock_fails_and_leaves_the_record_alone() {
    let (scene, proxy) = (Scene::new(), Proxy::start(shared()));
    scene.shell.write("app.yaml", config_maps(&["web"]));
    hold_up(&proxy, "/configmaps");
    let mut run = scene.spawn_through(&proxy, "install app.yaml");
    wait_until_held_up(&proxy, &mut run);

    seize_lock(&scene);
    let seized = scene.namespace.get("Secret", "hubwright.app");
    let_through(&proxy);
    assert_snapshot!(scene.finding(&run.wait().exits(1), "install-locked"));
    assert_eq!(scene.namespace.get("Secret", "hubwright.app"), seized);
}

#[test]
fn a_run_that_is_stopped_while_it_waits_names_the_holder_of_the_lock() {
    let scene = Scene::new();
    scene.install(config_maps(&["web"]), "").success();
    seize_lock(&scene);

    let mut waiting = scene
        .shell
        .spawn(format!("uninstall app --yes -n {}", scene.namespace));
    waiting.wait_for_output("is locked by");
    waiting.signal(Signal::TERM);
    waiting.wait().exits(143).says("ci@runner");
    assert_eq!(scene.config_maps(), ["web"]);
}
