//! `--contexts`.

use std::sync::LazyLock;

use super::*;

/// Shared by the tests here, which leave its nodes alone.
fn edges() -> [&'static Cluster; 2] {
    static EDGES: LazyLock<[&Cluster; 2]> = LazyLock::new(|| {
        ["edge-1", "edge-2"].map(|name| Cluster::builder().name(name).start_static())
    });
    *EDGES
}

/// With the context `gone` too, whose server does not answer.
fn shell() -> Shell {
    let shell = Shell::offline();
    let gone = json!({
        "clusters": [{"name": "gone", "cluster": {"server": "https://127.0.0.1:1"}}],
        "contexts": [{"name": "gone", "context": {"cluster": "gone"}}],
    });
    let gone = shell.write("gone", gone.to_string());
    let files = edges()
        .map(Cluster::kubeconfig)
        .into_iter()
        .chain([gone.as_path()]);
    shell.env("KUBECONFIG", std::env::join_paths(files).unwrap())
}

fn images(namespace: &str) -> [Option<String>; 2] {
    edges().map(|cluster| image_on(cluster, namespace))
}

fn all_have(namespace: &str, image: &str) -> bool {
    images(namespace)
        .iter()
        .all(|found| found.as_deref() == Some(image))
}

#[test]
fn a_bad_upgrade_stops_at_the_first_wave_and_only_it_is_taken_back() {
    let (shell, namespace) = (shell(), unique("waves"));
    let on_fleet =
        |command: &str| shell.run(format!("{command} -n {namespace} --contexts 'edge-*'"));
    for version in ["web:1", "web:2"] {
        shell.write("web.yaml", web(version));
        on_fleet("install web.yaml --waves 1")
            .success()
            .stdout_has("2 clusters: 2 working.");
    }

    shell.write("web.yaml", web("not-found:3"));
    let diff = on_fleet("diff web.yaml --exit-code")
        .exits(6)
        .stdout_has("On edge-1 and edge-2:");
    assert_eq!(diff.stdout.matches("not-found:3").count(), 1, "{diff}");
    on_fleet("install web.yaml --waves 1,100%")
        .exits(1)
        .stdout_has("1 failed and 1 not attempted. Halted in wave 1.")
        .stdout_has(&format!(
            "hubwright rollback web -n {namespace} --contexts 'edge-*'"
        ));
    assert_eq!(images(&namespace)[1].as_deref(), Some("web:2"));
    assert_eq!(
        states(&on_fleet("status web -o json").exits(1).json()),
        "edge-1:failed edge-2:done"
    );

    // The cluster that the rollout never got to must not go back to web:1, on either try.
    for _ in 0..2 {
        on_fleet("rollback web")
            .success()
            .stdout_has("Left as it is");
        assert!(all_have(&namespace, "web:2"), "{:?}", images(&namespace));
    }

    let both = on_fleet("install web.yaml -o json").exits(1).json();
    let findings = both["findings"].as_array().unwrap();
    let causes: Vec<_> = findings
        .iter()
        .filter(|it| it["outlook"] == "certain")
        .collect();
    assert_eq!(causes.len(), 1, "{both:#}");
    assert_eq!(causes[0]["clusters"].as_array().unwrap().len(), 2);
    assert_eq!(both["ok"], false);
    assert!(
        both["error"]["message"]
            .as_str()
            .unwrap()
            .contains("2 failed")
    );

    on_fleet("uninstall web").exits(2).says("--yes");
    on_fleet("uninstall wbe -y")
        .exits(1)
        .says("None of these clusters has an install named wbe");
    on_fleet("uninstall web -y")
        .success()
        .stdout_has("On edge-1 and edge-2:")
        .stdout_has("Deployment/web");
    assert_eq!(images(&namespace), [None, None]);
}

#[test]
fn a_halt_takes_back_what_this_run_did_and_nothing_older() {
    let (shell, namespace) = (shell(), unique("atomic"));
    shell.write("shop/bundle.yaml", "apiVersion: hubwright/v1\nkind: Bundle\nname: web\nvalues: {image: {type: string, default: 'web:1'}}\ncomponents: [{name: web, files: [web.yaml.j2]}]\n");
    shell.write(
        "shop/web.yaml.j2",
        deployment("web", "IMAGE", &[("cluster", "NAME")])
            .replace("IMAGE", "'{{ image }}'")
            .replace("NAME", "'{{ cluster.name }}'"),
    );
    let install = |more: &str| {
        shell.run(format!("install shop -n {namespace} --contexts 'edge-*' --waves 1 --atomic --cluster-values values -o json {more}"))
    };

    shell.write("values/edge-2.yaml", "image: not-found:1");
    let first = install("").exits(1).json();
    assert_eq!(states(&first), "edge-1:rolled-back edge-2:failed");
    assert_eq!(images(&namespace), [None, None]);

    shell
        .run(format!("install shop -n {namespace} --context edge-1"))
        .success();
    let again = install("").exits(1);
    assert_eq!(states(&again.json()), "edge-1:done edge-2:failed");
    assert_eq!(images(&namespace)[0].as_deref(), Some("web:1"));
    insta::assert_snapshot!(printed(&again, "cluster-values-missing"));

    shell.write("values/edge-1.yaml", "image: web:2");
    assert_eq!(
        states(&install("").exits(1).json()),
        "edge-1:rolled-back edge-2:failed"
    );
    assert_eq!(images(&namespace)[0].as_deref(), Some("web:1"));

    install("--set image=web:3").success();
    assert!(all_have(&namespace, "web:3"));
    let pod = &edges()[1].get("Deployment", &namespace, "web")["spec"]["template"];
    assert_eq!(pod["metadata"]["annotations"]["cluster"], "edge-2");
}

#[test]
fn a_pipe_serves_every_cluster_and_one_that_is_down_is_only_not_reached() {
    let (shell, namespace) = (shell(), unique("piped"));
    let command =
        format!("install - --name web -n {namespace} --contexts 'gone,edge-*' --waves 1 -o json");
    let document = shell
        .stdin(web("web:1"))
        .run(command)
        .exits(4)
        .never_says(PASSWORD)
        .json();
    assert_eq!(
        states(&document),
        "gone:not-reached edge-1:done edge-2:done"
    );
    let waves: Vec<_> = document["clusters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["wave"])
        .collect();
    assert_eq!(waves, [1, 1, 2]);
    assert!(all_have(&namespace, "web:1"));
}

#[test]
fn check_and_a_dry_run_write_nothing_and_name_the_users_own_line() {
    let (shell, namespace) = (shell(), unique("dry"));
    shell.write("web.yaml", web("web:1"));
    let on_fleet =
        |command: &str| shell.run(format!("{command} -n {namespace} --contexts 'edge-*'"));
    on_fleet("install web.yaml --dry-run")
        .success()
        .stdout_has("On edge-1 and edge-2:\n  create");
    on_fleet("check web.yaml").success().stdout_has("2 passed");

    shell.write(
        "web.yaml",
        config_map("web", "1").replace("data:\n  value", "dta:\n  value"),
    );
    on_fleet("check web.yaml")
        .exits(3)
        .stdout_has("web.yaml:")
        .stdout_has("On 2 clusters");
    assert!(
        edges()
            .iter()
            .all(|cluster| !cluster.exists("Namespace", "", &namespace))
    );
}

#[test]
fn a_terminal_shows_what_every_cluster_would_lose_and_asks_once() {
    let (shell, namespace) = (shell(), unique("asked"));
    let command = format!("install web.yaml -n {namespace} --contexts 'edge-*'");
    shell.write(
        "web.yaml",
        config_map("keep", "1") + &config_map("old", "1"),
    );
    shell.run(&command).success();
    shell.write("web.yaml", config_map("keep", "1"));

    for (answer, code, is_kept) in [("n\n", 1, true), ("y\n", 0, false)] {
        let Some(running) = shell.stdin(answer).spawn_on_terminal(100, &command) else {
            return;
        };
        running
            .wait()
            .exits(code)
            .says("On edge-1 and edge-2:")
            .says("ConfigMap/old")
            .says("Go ahead?");
        assert!(
            edges()
                .iter()
                .all(|it| it.exists("ConfigMap", &namespace, "old") == is_kept)
        );
    }
}

#[test]
fn slips_on_the_command_line_are_refused_before_any_cluster_is_begun() {
    let shell = shell();
    shell.write("web.yaml", web("web:1"));
    for (flags, says) in [
        ("--waves 1", "--contexts"),
        ("--contexts 'egde-*'", "No context matches"),
        ("--contexts 'edge-*' --context edge-1", "--context"),
        ("--contexts 'edge-*' --user admin", "--user"),
        ("--contexts 'edge-*' --clusters a", "cannot be used with"),
        ("--contexts 'edge-*' --waves 2,1", "larger than"),
        (
            "--contexts 'edge-*' --waves 1 --no-wait",
            "cannot be used with",
        ),
        (
            "--contexts 'edge-*' --max-failures many",
            "a number of clusters",
        ),
        ("--contexts 'edge-*' --cluster-values absent", "absent"),
        ("--cluster-selector ''", "it is empty"),
        ("--clusters a", "--runner-image"),
    ] {
        shell
            .run(format!("install web.yaml -n never-made {flags}"))
            .exits(2)
            .says(says);
    }
    assert!(!edges()[0].exists("Namespace", "", "never-made"));
}
