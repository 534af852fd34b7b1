//! A chart's history is Helm's: either tool can follow the other.

use super::revisions;
use crate::support::*;

struct Scene {
    sh: Shell,
    ns: Namespace<'static>,
}

impl Scene {
    /// A chart whose ConfigMap shows its values, with a second one that a value turns on. `None` without helm.
    fn new(hooks: &str) -> Option<Self> {
        tools::find_or_skip("helm")?;
        let sh = Shell::on(shared());
        sh.write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 1.4.2, appVersion: '2.0'}",
        );
        sh.write(
            "chart/values.yaml",
            "{colour: red, size: small, extra: false, image: 'web:1'}",
        );
        sh.write(
            "chart/templates/NOTES.txt",
            "Revision {{ .Release.Revision }} is here.",
        );
        let extra = format!(
            "{{{{ if .Values.extra }}}}\n{}{{{{ end }}}}\n",
            config_map("extra", "on")
        );
        let settings = config_map("settings", "{{ .Values.colour }} {{ .Values.size }}");
        sh.write(
            "chart/templates/all.yaml",
            settings + &deployment("web", "{{ .Values.image }}", &[]) + &extra + hooks,
        );
        Some(Self {
            sh,
            ns: namespace(),
        })
    }

    fn helm(&self, words: &str) -> Outcome {
        let mut command = self.sh.program("helm");
        self.sh
            .start(command.args(words.split(' ')).args(["-n", &self.ns.name]))
            .wait()
    }

    fn hubwright(&self, words: &str) -> Outcome {
        self.sh.run(format!("{words} -n {}", self.ns))
    }

    fn settings(&self) -> Value {
        self.ns.get("ConfigMap", "settings")["data"]["value"].clone()
    }

    fn pod(&self) -> Value {
        until("one pod", || self.ns.list("Pod").len() == 1);
        self.ns.list("Pod")[0]["metadata"]["uid"].clone()
    }

    fn helm_statuses(&self) -> Vec<String> {
        let history = self.helm("history web -o json").success().json();
        history
            .as_array()
            .unwrap()
            .iter()
            .map(|revision| revision["status"].as_str().unwrap().to_owned())
            .collect()
    }

    fn assert_nothing_is_left(&self) {
        until("the release to go", || {
            self.ns.list("Secret").is_empty() && !self.ns.exists("Deployment", "web")
        });
        assert!(!self.ns.exists("ConfigMap", "settings") && !self.ns.exists("ConfigMap", "extra"));
    }
}

fn hook(name: &str, image: &str, events: &str) -> String {
    let mut hook = parse_yaml(&job(name, image)).remove(0);
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": events});
    document(&hook)
}

#[test]
fn helm_installs_we_upgrade_helm_rolls_back_we_upgrade_and_helm_uninstalls() {
    let Some(scene) = Scene::new("") else { return };
    scene
        .helm("install web ./chart --set colour=blue --set extra=true")
        .success();
    let pod = scene.pod();
    scene
        .hubwright("status web")
        .success()
        .stdout_has("chart shop 1.4.2 (app 2.0)");
    scene
        .hubwright("list --helm")
        .success()
        .stdout_has("chart shop 1.4.2 (app 2.0)");

    scene
        .hubwright("install ./chart --name web --set size=large --set extra=false")
        .success()
        .says("Revision 2 is here");
    assert_eq!(scene.settings(), "blue large");
    assert!(!scene.ns.exists("ConfigMap", "extra"));
    assert_eq!(scene.helm_statuses(), ["superseded", "deployed"]);
    assert_eq!(
        scene.helm("get values web -o json").success().json(),
        json!({"colour": "blue", "size": "large", "extra": false})
    );

    scene.helm("rollback web 1").success();
    assert_eq!(scene.settings(), "blue small");
    // What Helm brought back is pruned, and what it took back is not reused.
    scene
        .hubwright("install ./chart --name web --set extra=false")
        .success();
    assert_eq!(scene.settings(), "blue small");
    assert!(!scene.ns.exists("ConfigMap", "extra"));
    assert_eq!(
        revisions(&scene.sh, "web", &scene.ns),
        [
            "1 install applied",
            "2 upgrade ready",
            "3 rollback applied",
            "4 upgrade ready"
        ]
    );
    assert_eq!(scene.pod(), pod);

    scene.helm("uninstall web").success();
    scene.assert_nothing_is_left();
}

#[test]
fn we_install_helm_upgrades_we_roll_back_helm_upgrades_and_we_uninstall() {
    let Some(scene) = Scene::new("") else { return };
    scene
        .hubwright("install web ./chart --set colour=blue")
        .success();
    let pod = scene.pod();
    scene.helm("list").success().stdout_has("shop-1.4.2");
    scene
        .helm("status web")
        .success()
        .stdout_has("Revision 1 is here");

    scene
        .helm("upgrade web ./chart --reuse-values --set size=large --set extra=true")
        .success();
    assert_eq!(scene.settings(), "blue large");
    scene
        .hubwright("diff web --revision 1,2")
        .success()
        .stdout_has("+  value: blue large")
        .never_says("Deployment");
    scene.hubwright("rollback web").success();
    assert_eq!(scene.settings(), "blue small");
    assert!(!scene.ns.exists("ConfigMap", "extra"));

    scene.helm("upgrade web ./chart --set extra=true").success();
    assert_eq!(scene.settings(), "red small");
    assert_eq!(
        scene.helm_statuses(),
        ["superseded", "superseded", "superseded", "deployed"]
    );
    assert_eq!(scene.pod(), pod);

    scene.hubwright("uninstall web --yes").success();
    scene.assert_nothing_is_left();
}

#[test]
fn upgrade_treats_values_as_helm_does() {
    let Some(scene) = Scene::new("") else { return };
    scene
        .hubwright("upgrade web ./chart")
        .exits(1)
        .says("--install");
    scene.sh.write("empty.yaml", "# Nothing yet.");
    for (flags, expected) in [
        ("--install --set colour=blue", "blue small"),
        ("", "blue small"),
        ("-f empty.yaml", "blue small"),
        ("--set size=large", "red large"),
        ("--reuse-values --set colour=green", "green large"),
        ("--reset-values", "red small"),
    ] {
        scene
            .hubwright(&format!("upgrade web ./chart {flags}"))
            .success();
        assert_eq!(scene.settings(), expected, "{flags}");
    }
}

#[test]
fn reuse_values_keeps_the_old_charts_defaults_as_helm_does() {
    let Some(scene) = Scene::new("") else { return };
    let sh = &scene.sh;
    sh.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: sub, alias: db, version: 1.0.0}]}",
    );
    sh.write(
        "chart/charts/sub/Chart.yaml",
        "{apiVersion: v2, name: sub, version: 1.0.0}",
    );
    let settings = "{{ .Values.colour }} {{ .Values.size }} {{ .Values.db.tag }}";
    sh.write("chart/templates/all.yaml", config_map("settings", settings));
    let write_defaults = |colour: &str, tag: &str| {
        sh.write(
            "chart/values.yaml",
            format!("{{colour: {colour}, size: small}}"),
        );
        sh.write("chart/charts/sub/values.yaml", format!("tag: {tag}"));
    };
    write_defaults("red", "old");
    scene.hubwright("install web ./chart").success();

    write_defaults("blue", "new");
    scene
        .hubwright("upgrade web ./chart --reuse-values --set size=large")
        .success();
    assert_eq!(scene.settings(), "red large old");
    scene.helm("upgrade web ./chart --reuse-values").success();
    assert_eq!(scene.settings(), "red large old");
    scene
        .hubwright("upgrade web ./chart --reset-then-reuse-values")
        .success();
    assert_eq!(scene.settings(), "blue large new");
}

#[test]
fn hooks_run_for_rollback_test_and_delete() {
    let hooks = hook("undo", "undo:1", "pre-rollback")
        + &hook("probe", "probe:1", "test")
        + &hook("guard", "crash:1", "pre-delete");
    let Some(scene) = Scene::new(&hooks) else {
        return;
    };
    scene.hubwright("install web ./chart").success();
    scene
        .hubwright("install web ./chart --set image=not-found:2")
        .exits(1);
    assert_eq!(scene.helm_statuses(), ["deployed", "failed"]);
    assert_eq!(scene.ns.list("Job"), [] as [Value; 0]);

    scene.hubwright("rollback web").success();
    scene.hubwright("test web").success().says("Job/probe");
    assert!(scene.ns.exists("Job", "undo") && scene.ns.exists("Job", "probe"));

    scene
        .hubwright("uninstall web --yes")
        .exits(1)
        .says("--no-hooks");
    assert!(scene.ns.exists("ConfigMap", "settings"));
    scene.hubwright("uninstall web --yes --no-hooks").success();
    scene.assert_nothing_is_left();
}

#[test]
fn a_release_that_helm_left_pending_is_explained_and_can_be_mended() {
    let Some(scene) = Scene::new("") else { return };
    scene.helm("install web ./chart").success();
    let mut command = scene.sh.program("helm");
    let words = [
        "upgrade",
        "web",
        "./chart",
        "--set",
        "image=never-ready:2",
        "--wait",
        "-n",
        &scene.ns.name,
    ];
    let mut upgrade = scene.sh.start(command.args(words));
    scene.ns.wait_for("Deployment", "web", |web| {
        super::image_of(web) == "never-ready:2"
    });
    upgrade.signal(Signal::KILL);

    let refusal = scene.hubwright("install web ./chart").exits(3).stderr;
    let undated = regex::Regex::new(r"\d{4}-\S+Z")
        .unwrap()
        .replace(&refusal, "TIME");
    super::snapshot_of("helm_release_pending", &undated, &scene.ns);
    scene.hubwright("rollback web").success();
    assert_eq!(scene.helm_statuses(), ["superseded", "failed", "deployed"]);
}

#[test]
fn plain_manifests_never_take_a_helm_release_of_their_name_for_their_own() {
    let Some(scene) = Scene::new("") else { return };
    scene.helm("install web ./chart").success();
    scene.sh.write("web.yaml", config_map("other", "a"));
    scene.hubwright("install web.yaml").success();
    scene.hubwright("uninstall web --yes").success();
    assert_eq!(scene.settings(), "red small");
    assert_eq!(scene.helm_statuses(), ["deployed"]);
}

#[test]
fn a_release_that_flux_drives_is_neither_upgraded_nor_uninstalled() {
    let Some(scene) = Scene::new(&hook("wipe", "wipe:1", "pre-delete")) else {
        return;
    };
    scene.helm("install web ./chart").success();
    let mark = json!({"metadata": {"labels": {"helm.toolkit.fluxcd.io/name": "shop"}}});
    scene.ns.patch("ConfigMap", "settings", mark.clone());
    scene.ns.patch("Deployment", "web", mark);
    for words in [
        "upgrade web ./chart --set size=large",
        "uninstall web --yes",
    ] {
        scene
            .hubwright(words)
            .exits(3)
            .says("Flux HelmRelease shop");
    }
    assert_eq!(scene.helm_statuses(), ["deployed"]);

    // Where only a part has moved, the rest goes, and no hook acts on what stays.
    let unmark = json!({"metadata": {"labels": {"helm.toolkit.fluxcd.io/name": null}}});
    scene.ns.patch("ConfigMap", "settings", unmark);
    scene
        .hubwright("uninstall web --yes")
        .success()
        .says("[hook-not-run]");
    assert!(scene.ns.exists("Deployment", "web") && !scene.ns.exists("Job", "wipe"));
}

#[test]
fn why_takes_the_name_of_a_release() {
    let Some(scene) = Scene::new("") else { return };
    scene
        .helm("install web ./chart --set image=not-found:1")
        .success();
    until("the cause", || {
        scene
            .hubwright("why web")
            .exits(1)
            .stdout
            .contains("not-found:1")
    });
}

#[test]
fn the_commands_of_the_guide_work() {
    let Some(scene) = Scene::new("") else { return };
    let guide = include_str!("../../../docs/helm.md");
    let commands = guide
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("\n```")
        .next()
        .unwrap();
    for line in commands.lines() {
        match line.split_once(' ').unwrap() {
            ("helm", words) => scene.helm(words).success(),
            (_, words) => scene.hubwright(words).success(),
        };
    }
    scene.assert_nothing_is_left();
}

#[test]
fn taking_over_says_that_the_release_is_still_there() {
    let Some(scene) = Scene::new("") else { return };
    scene.helm("install web ./chart").success();
    scene.sh.write("mine.yaml", config_map("settings", "mine"));
    let run = scene
        .hubwright("install mine.yaml --take-over --dry-run")
        .success();
    let note = &run.stderr[run.stderr.find("The Helm release").unwrap()..];
    super::snapshot_of("helm_release_stays", note, &scene.ns);
}
