//! kubectl's connection flags.

use super::*;

#[test]
fn a_server_and_a_token_need_no_kubeconfig() {
    let (sh, ns) = (Shell::offline(), namespace());
    sh.write("ca.pem", shared().ca());
    let flags = format!(
        "--server {} --token {} -n {ns}",
        shared().server(),
        reader_token(&ns)
    );
    for trust in [
        "--certificate-authority ca.pem",
        "--insecure-skip-tls-verify",
    ] {
        sh.run(format!("wait sa/default {flags} {trust}")).success();
    }
}

#[test]
fn a_token_or_an_impersonation_replaces_the_administrator() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    let read = "wait namespace/default";
    sh.run(format!("{read} --token {}", reader_token(&ns)))
        .exits(1)
        .says(&format!("{ns}:default"));
    sh.run(format!("{read} --as jo"))
        .exits(1)
        .says("User \"jo\"");
    sh.run(format!("{read} --as jo --as-group system:masters"))
        .success();
    sh.run(format!("{read} --as-group system:masters"))
        .exits(2)
        .says("Add --as");

    let nobody = shared().user(&unique("nobody"));
    Shell::with_kubeconfig(nobody.file())
        .run(format!("{read} --as jo"))
        .exits(4)
        .says("does not let you act as");
}

#[test]
fn a_cluster_a_user_and_a_context_are_chosen_by_name() {
    let config = shared_config();
    let (cluster, user) = (&config["clusters"][0]["name"], &config["users"][0]["name"]);
    let sh = shell_with(|config| config["current-context"] = json!(""));
    let read = "wait namespace/default";
    sh.run(format!("{read} --cluster {cluster} --user {user}"))
        .success();
    sh.run(format!("--cluster {cluster} --user {user} {read}"))
        .success();
    sh.run(format!("{read} --kube-context {}", shared().name()))
        .success();
    sh.run(format!("{read} --cluster {cluster} --user typo"))
        .exits(2)
        .says("no user named typo");

    // Here the flag names a managed cluster.
    Shell::on(shared())
        .run("get works --cluster edge")
        .never_says("no cluster named");
}

#[test]
fn kubectls_dry_runs_write_nothing() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    sh.write("app.yaml", config_map("settings", "1"));
    for kind in ["server", "client"] {
        sh.run(format!("install app.yaml -n {ns} --dry-run={kind}"))
            .success();
        assert!(!ns.exists("ConfigMap", "settings"));
    }
    sh.run(format!("install app.yaml -n {ns} --dry-run=none"))
        .success();
    assert!(ns.exists("ConfigMap", "settings"));
}

#[test]
fn a_request_timeout_bounds_a_silence() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    Shell::offline()
        .run(format!("list -s http://{address} --request-timeout 200ms"))
        .exits(4)
        .says("no answer within 200ms");
}

#[test]
fn helm_looks_things_up_as_the_same_user_and_leaves_no_file() {
    if tools::find_or_skip("helm").is_none() {
        return;
    }
    let ns = namespace();
    let rule = json!({"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]});
    let token = reader_token(&ns);
    shared().grant(
        &format!("system:serviceaccount:{ns}:default"),
        &ns.name,
        json!([rule]),
    );

    let sh = Shell::offline();
    let temporary = sh.write("tmp/.keep", "").with_file_name("");
    sh.write(
        "app/Chart.yaml",
        "apiVersion: v2\nname: app\nversion: 1.0.0\n",
    );
    let found =
        r#"{{ (lookup "v1" "ServiceAccount" .Release.Namespace "default").metadata.name }}"#;
    let template = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: found-{found}\n");
    sh.write("app/templates/found.yaml", template);

    let flags = format!(
        "--server {} --token {token} --insecure-skip-tls-verify",
        shared().server()
    );
    sh.env("TMPDIR", &temporary)
        .run(format!("install ./app -n {ns} {flags}"))
        .success()
        .never_says(&token);
    assert!(ns.exists("ConfigMap", "found-default"));
    assert_eq!(std::fs::read_dir(temporary).unwrap().count(), 1);
}

#[test]
fn a_refused_argument_is_quoted_without_its_password() {
    Shell::offline()
        .run("list --timeout https://me:made-up-4711@example.org")
        .exits(2)
        .never_says("made-up-4711");
}
