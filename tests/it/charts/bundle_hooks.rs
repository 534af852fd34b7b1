//! Each chart of a bundle runs its hooks by itself.

use super::*;

const SITE: &str = "{name: site, needs: [db], helm: {chart: site}}";

impl Scene {
    /// The charts `db` and `site`, each with a ConfigMap of its name and a Job for each of these events.
    fn with_bundle(events: &[&str]) -> Option<Self> {
        let scene = Self::new()?;
        scene.write_part("db", "1", events, "");
        scene.write_part("site", "1", events, "");
        scene.write_bundle(SITE);
        Some(scene)
    }

    /// The hook of the event `failing` fails.
    fn write_part(&self, name: &str, value: &str, events: &[&str], failing: &str) {
        let mut objects = vec![config_map(name, value)];
        for event in events {
            let image = if *event == failing {
                "crash:1"
            } else {
                "app:1"
            };
            objects.push(hook(&job(&format!("{name}-{event}"), image), event, 0, ""));
        }
        self.write_chart(&format!("b/{name}"), &objects);
    }

    fn write_bundle(&self, second: &str) {
        let head = "apiVersion: hubwright/v1\nkind: Bundle\nname: app";
        let components = format!("[{{name: db, helm: {{chart: db}}}}, {second}]");
        self.shell
            .write("b/bundle.yaml", format!("{head}\ncomponents: {components}"));
    }
}

#[test]
fn test_rollback_and_delete_hooks_surround_their_own_chart() {
    let events = [
        "test",
        "pre-rollback",
        "post-rollback",
        "pre-delete",
        "post-delete",
    ];
    let Some(scene) = Scene::with_bundle(&events) else {
        return;
    };
    scene.run("install b").success().never_says("hook");
    scene.write_part("site", "2", &events, "");
    scene.run("install b --skip db").success();

    assert_eq!(
        scene.writes_of("test app", 0),
        "+jobs/db-test +jobs/site-test"
    );
    assert_eq!(
        scene.writes_of("rollback app", 0),
        "+jobs/site-pre-rollback +configmaps/site +jobs/site-post-rollback"
    );
    scene.ns.delete("Job", "site-pre-rollback");
    scene.ns.delete("Job", "site-post-rollback");
    assert_eq!(
        scene.writes_of("uninstall app --yes", 0),
        "+jobs/site-pre-delete -configmaps/site +jobs/site-post-delete \
        +jobs/db-pre-delete -configmaps/db +jobs/db-post-delete"
    );
}

#[test]
fn an_uninstall_that_a_hook_stopped_carries_on_from_that_hook() {
    let events = ["pre-delete", "post-delete"];
    let Some(scene) = Scene::with_bundle(&events) else {
        return;
    };
    scene.write_part("db", "1", &events, "pre-delete");
    scene.run("install b").success();

    scene
        .run("uninstall app --yes")
        .exits(1)
        .says("--no-hooks")
        .never_says("Nothing was deleted");
    assert!(scene.ns.exists("ConfigMap", "db") && !scene.ns.exists("ConfigMap", "site"));
    assert_eq!(
        scene.writes_of("uninstall app --yes", 1),
        "-jobs/db-pre-delete +jobs/db-pre-delete"
    );
    assert_eq!(
        scene.writes_of("uninstall app --yes --no-hooks", 0),
        "-configmaps/db"
    );
}

#[test]
fn a_chart_that_leaves_runs_its_delete_hooks_and_comes_back_as_an_install() {
    let events = ["pre-install", "pre-upgrade", "pre-delete", "post-delete"];
    let Some(scene) = Scene::with_bundle(&events) else {
        return;
    };
    scene.run("install b").success();
    scene.write_bundle("");
    assert_eq!(
        scene.writes_of("install b", 0),
        "+jobs/site-pre-delete -configmaps/site +jobs/site-post-delete"
    );
    assert_eq!(scene.writes_of("install b", 0), "");

    scene.write_bundle(SITE);
    assert_eq!(
        scene.writes_of("install b", 0),
        "-jobs/site-pre-install +jobs/site-pre-install +configmaps/site"
    );
}

#[test]
fn a_chart_that_is_renamed_runs_no_delete_hook() {
    let Some(scene) = Scene::with_bundle(&[]) else {
        return;
    };
    let farewell = hook(&job("farewell", "app:1"), "pre-delete", 0, "");
    let kept = [config_map("site", "1"), farewell];
    scene.write_chart("b/site", &[&kept[..], &[config_map("old", "1")]].concat());
    scene.run("install b").success();

    scene.write_chart("b/site", &kept);
    scene.write_bundle("{name: web, helm: {chart: site}}");
    let run = scene.run("install b").success();
    let note = run
        .stderr
        .lines()
        .find(|line| line.contains("delete hooks"));
    insta::assert_snapshot!("hook-not-run", note.unwrap());
    assert!(!scene.ns.exists("Job", "farewell") && !scene.ns.exists("ConfigMap", "old"));
}

#[test]
fn after_a_failure_only_the_chart_that_failed_runs_its_hooks_again() {
    let events = ["pre-install", "pre-upgrade"];
    let Some(scene) = Scene::with_bundle(&events) else {
        return;
    };
    scene.write_part("site", "1", &events, "pre-install");
    scene.run("install b").exits(1);
    scene.write_part("site", "1", &events, "pre-upgrade");
    assert_eq!(
        scene.writes_of("install b", 0),
        "-jobs/site-pre-install +jobs/site-pre-install +configmaps/site"
    );

    scene.write_part("site", "2", &events, "pre-upgrade");
    assert_eq!(scene.writes_of("install b", 1), "+jobs/site-pre-upgrade");
    assert_eq!(
        scene.writes_of("install b", 1),
        "-jobs/site-pre-upgrade +jobs/site-pre-upgrade"
    );
}
