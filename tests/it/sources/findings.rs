//! Each finding about a source, as it is printed.

use super::*;

#[track_caller]
fn assert_printed(id: &str, stderr: &str) {
    assert!(stderr.contains(&format!("[{id}]")), "{stderr}");
    let filters = vec![(r"127\.0\.0\.1:\d+", "HOST"), (r"\d+\.\ds\b", "TIME")];
    insta::with_settings!({filters => filters, omit_expression => true}, {
        insta::assert_snapshot!(id, stderr);
    });
}

#[test]
fn findings_about_files() {
    let shell = Shell::offline();
    shell.write("stray/a.yaml", config_map("a", "1"));
    shell.write("stray/package.json", r#"{"name": "x"}"#);
    assert_printed("stray-file", &shell.run("render stray").success().stderr);

    shell.write("key.yaml", config_map("a", "1") + "data: {value: b}\n");
    assert_printed("duplicate-key", &shell.run("render key.yaml").stderr);

    shell.write("twice.yaml", config_map("a", "1") + &config_map("a", "2"));
    assert_printed("duplicate-object", &shell.run("render twice.yaml").stderr);

    shell.write(
        "secret.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: YQ==}}",
    );
    assert_printed(
        "secrets-hidden",
        &shell.run("render secret.yaml").success().stderr,
    );

    let values = "values:\n  mode: {default: 0400}\n";
    shell.write(
        "stray/bundle.yaml",
        format!("{BUNDLE}{values}components: [{{name: a, files: [a.yaml]}}]"),
    );
    assert_printed(
        "ambiguous-value",
        &shell.run("render stray").success().stderr,
    );
}

#[test]
fn findings_about_downloads() {
    let (shell, server) = (Shell::offline(), FileServer::http());
    let url = server.put("/app.yaml", "changed");
    let mismatch = shell.run(format!("render {url} --sha256 {}", sha256("pinned")));
    assert_printed("digest-mismatch", &mismatch.exits(2).stderr);

    let absent = shell.run(format!("render {}", server.url("/absent.yaml")));
    assert_printed("download-failed", &absent.exits(2).stderr);
}

#[test]
fn findings_about_charts() {
    let shell = Shell::offline();
    shell.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    );
    let bare = shell.env("PATH", shell.home());
    assert_printed("program-missing", &bare.run("render chart").exits(2).stderr);
    if tools::find_or_skip("helm").is_none() {
        return;
    }

    shell.write("chart/templates/NOTES.txt", "Thanks.");
    shell.write(
        "chart/templates/a.yaml",
        r#"{{ fail (print .Values.password " is weak") }}"#,
    );
    let failed = shell.run("render chart --set password=Guessable1").exits(2);
    assert_printed("render-failed", &failed.stderr);
}

#[test]
fn a_run_says_which_values_it_reuses() {
    let (shell, namespace) = (Shell::on(shared()), namespace());
    let values = "values: {size: {default: 1}, tag: {default: v1}, key: {generate: 8}}\n";
    shell.write(
        "b/bundle.yaml",
        format!("{BUNDLE}{values}components: [{{name: a, files: [a.yaml]}}]"),
    );
    shell.write("b/a.yaml", config_map("a", "1"));
    shell.write("prod.yaml", "tag: v2");
    let install = format!("install b -n {namespace}");
    shell
        .run(format!("{install} --set size=2 --values prod.yaml"))
        .success()
        .never_says("Reusing");

    shell.run(&install).success().says("[values-reused]");
    let rendered = shell
        .run(format!("render b -n {namespace} --online"))
        .success();
    assert_printed("values-reused", &rendered.stderr);
}
