//! A chart's hooks.

use super::*;

#[test]
fn a_chart_sees_the_cluster_and_its_hooks_run_in_order() {
    let Some(_) = tools::find_or_skip("helm") else {
        return;
    };
    let (ns, proxy, group) = (
        namespace(),
        Proxy::start(shared()),
        format!("{}.example.org", unique("chart")),
    );
    let shell = Shell::with_kubeconfig(proxy.kubeconfig());
    shell.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    );
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    shell.write("chart/crds/thing.yaml", document(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("things.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"}, "versions": [version]},
    })));
    shell.write(
        "chart/templates/thing.yaml",
        format!("apiVersion: {group}/v1\nkind: Thing\nmetadata: {{name: one}}\n"),
    );
    let settings = r#"{{- $old := lookup "v1" "ConfigMap" .Release.Namespace "settings" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {app.kubernetes.io/managed-by: {{ .Release.Service }}}}
data:
  generated: {{ if $old }}{{ $old.data.generated | quote }}{{ else }}{{ randAlpha 20 | quote }}{{ end }}
  given: {{ .Values.a.b | quote }}
  version: {{ .Capabilities.KubeVersion.Version | quote }}
"#;
    shell.write("chart/templates/settings.yaml", settings);
    shell.write(
        "chart/templates/hooks.yaml",
        [
            hook(
                &job("a-second", "app:1"),
                "pre-install",
                5,
                "hook-succeeded",
            ),
            hook(&job("b-first", "app:1"), "pre-install", -1, ""),
            hook(&job("after", "app:1"), "post-install", 0, ""),
            hook(&job("migrate", "app:1"), "pre-upgrade", 0, ""),
            hook(&job("farewell", "app:1"), "pre-delete", 0, ""),
        ]
        .concat(),
    );
    let written = |since: usize| -> Vec<String> {
        let applied = proxy
            .requests()
            .into_iter()
            .skip(since)
            .filter(|request| request.is_write() && request.method == "PATCH");
        let own = applied.filter(|request| {
            request.path.contains("/jobs/") || request.path.ends_with("/settings")
        });
        own.map(|request| request.path.rsplit('/').next().unwrap().to_owned())
            .collect()
    };

    shell
        .run(format!("install chart -n {ns} --set a.b=1,2"))
        .success()
        .never_says("Job/farewell");
    assert_eq!(written(0), ["b-first", "a-second", "settings", "after"]);
    assert!(ns.exists("Job", "b-first") && !ns.exists("Job", "a-second"));
    let first = ns.get("ConfigMap", "settings")["data"].clone();
    assert_eq!(
        (&first["given"], &first["version"]),
        (
            &json!("1,2"),
            &shared().request("GET", "/version", None).unwrap()["gitVersion"]
        )
    );

    let since = proxy.requests().len();
    shell.run(format!("install chart -n {ns}")).success();
    assert_eq!(written(since), [""; 0]);
    shell
        .run(format!("install chart -n {ns} --set a.b=3000000"))
        .success();
    assert_eq!(written(since), ["migrate", "settings"]);
    let last = &ns.get("ConfigMap", "settings")["data"];
    assert_eq!(
        (&last["generated"], &last["given"]),
        (&first["generated"], &json!("3000000"))
    );
}

/// A chart in the folder `chart`, with a ConfigMap `settings` and these other objects.
fn scene_with(objects: &[String]) -> Option<Scene> {
    let scene = Scene::new()?;
    scene.write_chart("chart", &[&[config_map("settings", "1")], objects].concat());
    Some(scene)
}

fn account(name: &str) -> String {
    document(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}))
}

#[test]
fn hooks_are_made_and_deleted_in_helms_order() {
    let Some(scene) = scene_with(&[
        hook(&job("c", "app:1"), "pre-install", 0, "Hook-Succeeded"),
        hook(&account("c"), "pre-install,post-install", 0, ""),
        hook(&job("b", "app:1"), "pre-install", 1, ""),
        hook(&config_map("z", "1"), "pre-install", 0, ""),
        hook(&job("a", "app:1"), "Pre-Install", 0, ""),
        hook(&job("e", "app:1"), "post-install", 1, "hook-succeeded"),
    ]) else {
        return;
    };
    let expected = "+jobs/a +serviceaccounts/c +jobs/c +configmaps/z +jobs/b -jobs/c +configmaps/settings \
        -serviceaccounts/c +serviceaccounts/c +jobs/e -jobs/e";
    assert_eq!(scene.writes_of("install web ./chart", 0), expected);

    // Helm's sort relies on the order in which they are stored.
    let stored = helm(&scene.shell, &format!("get hooks web -n {}", scene.ns)).success();
    let kinds = parse_yaml(&stored.stdout)
        .into_iter()
        .map(|it| it["kind"].clone());
    assert_eq!(
        Vec::from_iter(kinds.take(3)),
        ["ServiceAccount", "ConfigMap", "Job"]
    );
}

#[test]
fn a_failure_deletes_only_the_hooks_whose_policy_says_so() {
    let Some(scene) = scene_with(&[
        hook(&job("a", "app:1"), "pre-install", 0, "hook-succeeded"),
        hook(&job("b", "app:1"), "pre-install", 0, "hook-failed"),
        hook(&job("c", "crash:1"), "pre-install", 0, "hook-failed"),
        hook(&job("d", "app:1"), "pre-install", 0, "hook-succeeded"),
    ]) else {
        return;
    };
    scene.run("install web ./chart").exits(1);
    let jobs = scene.ns.list("Job");
    assert_eq!(
        Vec::from_iter(jobs.iter().map(|job| &job["metadata"]["name"])),
        ["b"]
    );
}

#[test]
fn an_object_may_be_a_hook_and_part_of_the_release() {
    let early = hook(
        &account("app"),
        "pre-install,pre-upgrade",
        0,
        "before-hook-creation,hook-succeeded",
    );
    let Some(scene) = scene_with(&[early, account("app"), VALUES_MAP.into()]) else {
        return;
    };
    for flags in ["", "--set a=1", "--set a=1", "--set a=2"] {
        scene.run(&format!("install web ./chart {flags}")).success();
        let annotations = &scene.ns.get("ServiceAccount", "app")["metadata"]["annotations"];
        assert_eq!(annotations["helm.sh/hook"], Value::Null, "{flags}");
    }
    scene.run("status web").success().says("3 of 3");
}

#[test]
fn a_change_to_a_later_hook_alone_is_noticed() {
    let Some(scene) = Scene::new() else { return };
    let write = |upgrade: &str, delete: &str| {
        let test = hook(&job("NAME", "app:1"), "test", 0, "");
        scene.write_chart(
            "chart",
            &[
                config_map("settings", "1"),
                hook(&job(upgrade, "app:1"), "pre-upgrade", 0, ""),
                hook(&job(delete, "app:1"), "pre-delete", 0, ""),
                test.replace("NAME", "t{{ randNumeric 9 }}"),
            ],
        );
    };
    write("migrate-1", "farewell-1");
    scene.run("install web ./chart").success();
    assert_eq!(
        scene.run("install web ./chart -o json").json()["revision"],
        1
    );

    write("migrate-2", "farewell-1");
    assert_eq!(scene.writes_of("install web ./chart", 0), "+jobs/migrate-2");
    write("migrate-2", "farewell-2");
    assert_eq!(scene.writes_of("install web ./chart", 0), "");
    let uninstall = scene.writes_of("uninstall web --yes", 0);
    assert!(uninstall.starts_with("+jobs/farewell-2 "), "{uninstall}");
}

#[test]
fn a_new_version_or_value_is_an_upgrade_even_if_no_object_changes() {
    let migrate = hook(&job("migrate", "app:1"), "pre-upgrade", 0, "hook-succeeded");
    let bundle = "{apiVersion: hubwright/v1, kind: Bundle, name: app, components: [{name: a, helm: {chart: chart}}]}";
    for install in ["install web ./chart", "install ."] {
        let Some(scene) = scene_with(std::slice::from_ref(&migrate)) else {
            return;
        };
        scene.shell.write("bundle.yaml", bundle);
        scene.run(install).success();

        scene.shell.write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 2.0.0}",
        );
        let with_value = format!("{install} --set a.b=1");
        assert_eq!(scene.writes_of(install, 0), "+jobs/migrate -jobs/migrate");
        assert_eq!(
            scene.writes_of(&with_value, 0),
            "+jobs/migrate -jobs/migrate"
        );
        assert_eq!(scene.writes_of(&with_value, 0), "");
    }
}

/// A Deployment that cannot start without the ConfigMap `late`.
fn needing_late() -> String {
    let mut web = parse_yaml(&deployment("web", "app:1", &[])).remove(0);
    web["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "late", "configMap": {"name": "late"}}]);
    document(&web)
}

#[test]
fn a_workload_does_not_hold_back_the_hook_that_it_needs() {
    let late = config_map("late", "1");
    let Some(scene) = scene_with(&[needing_late(), hook(&late, "post-install", 0, "")]) else {
        return;
    };
    scene.run("install web ./chart --wait").success();
    assert_eq!(
        scene.ns.get("Deployment", "web")["status"]["readyReplicas"],
        1
    );

    // The same where the hook's program makes it.
    let maker = hook(&job("maker", "app:1"), "post-install", 0, "");
    let scene = scene_with(&[needing_late(), maker]).unwrap();
    let mut install = scene
        .shell
        .spawn(format!("install web ./chart --wait -n {}", scene.ns));
    scene
        .ns
        .wait_for("Job", "maker", |job| job["status"]["succeeded"] == 1);
    assert!(install.is_running());
    scene.ns.apply(&late);
    install.wait().success();
}

#[test]
fn a_workload_that_waits_for_its_migration_gets_it_unless_wait_is_given() {
    let image = format!("{}:1", unique("unmigrated"));
    let objects = [
        deployment("web", &image, &[]),
        hook(&job("migrate", "app:1"), "post-install", 0, ""),
    ];
    let (Some(plain), Some(waiting)) = (scene_with(&objects), scene_with(&objects)) else {
        return;
    };
    shared().script_image(&image, Behaviour::NeverReady);
    let install = |scene: &Scene, flags: &str| {
        let run = scene
            .shell
            .spawn(format!("install web ./chart {flags} -n {}", scene.ns));
        scene.ns.wait_for("Deployment", "web", |_| true);
        run
    };
    let (held, mut released) = (install(&waiting, "--wait"), install(&plain, ""));
    plain
        .ns
        .wait_for("Job", "migrate", |job| job["status"]["succeeded"] == 1);
    assert!(released.is_running() && !waiting.ns.exists("Job", "migrate"));

    shared().script_image(&image, Behaviour::Healthy);
    released.wait().success();
    held.wait().success();
    assert!(waiting.ns.exists("Job", "migrate"));
}

#[test]
fn a_hook_that_is_no_job_holds_nothing_back_and_is_waited_for_last() {
    let needy = hook(&needing_late(), "pre-install", 0, "");
    let Some(scene) = scene_with(&[needy, config_map("late", "1")]) else {
        return;
    };
    scene.run("install web ./chart").success();

    let broken = hook(&deployment("db", "not-found:1", &[]), "pre-install", 0, "");
    let scene = scene_with(&[broken]).unwrap();
    scene
        .run("install web ./chart")
        .exits(1)
        .says("not-found:1");
}
