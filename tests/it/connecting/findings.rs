//! Each way of failing to connect, as it is printed.

use super::*;

#[track_caller]
fn printed(name: &str, sh: &Shell, outcome: Outcome) {
    let text = outcome.stderr.replace(sh.home().to_str().unwrap(), "~");
    let context = format!("(?i)context {}\\b", shared().name());
    let filters = vec![
        (r"127\.0\.0\.1:\d+", "HOST"),
        (r" \(os error \d+\)", ""),
        (&*context, "context dev"),
    ];
    insta::with_settings!({filters => filters}, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn a_kubeconfig_that_is_absent_or_wrong() {
    let sh = Shell::offline();
    printed("missing", &sh, sh.run("list").exits(4));
    let typo = sh.env("KUBECONFIG", "confg");
    printed(
        "mistyped",
        &sh,
        typo.run("list --server https://127.0.0.1:1").exits(4),
    );

    sh.write(
        "broken",
        "users:\n- name: a\n  user: {token: [hidden-4711}\n",
    );
    printed(
        "unreadable",
        &sh,
        sh.run("list --kubeconfig broken").exits(2),
    );
    sh.write("config", "contexts: [{name: production}, {name: dev}]");
    let unknown = sh.run("list --kubeconfig config --context prodution");
    printed("context_unknown", &sh, unknown.exits(2));

    let sh = shell_with(|config| config["users"][0]["user"] = json!({"token": "two\nlines"}));
    printed("bad_token", &sh, sh.run("list").exits(2));
}

#[test]
fn a_server_that_is_absent_or_untrusted() {
    let sh = Shell::on(shared());
    printed(
        "unreachable",
        &sh,
        sh.run("list -s https://127.0.0.1:1").exits(4),
    );
    let other = FileServer::https();
    let ca = other.ca_file().display().to_string();
    let untrusted = sh.run(format!("list --certificate-authority {ca}"));
    printed("untrusted", &sh, untrusted.exits(4));
}

#[test]
fn a_login_that_fails_or_may_not_do_enough() {
    let sh = Shell::on(shared());
    printed(
        "login_refused",
        &sh,
        sh.run("list --token stale-4711").exits(4),
    );
    let refused = sh.run("wait namespace/default --as jo");
    printed("request_refused", &sh, refused.exits(1));

    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./login"});
    let sh = shell_with(|config| config["users"][0]["user"] = json!({"exec": exec}));
    write_script(&sh, "login", "echo hidden-4711; exit 3");
    printed("plugin_failed", &sh, sh.run("list").exits(4));
}

#[test]
fn a_server_that_stops_answering() {
    let proxy = Proxy::start(shared());
    let sh = Shell::with_kubeconfig(proxy.kubeconfig());
    let wait = sh.spawn("wait configmap/never -n default --timeout 25s");
    wait.wait_for_output("does not exist yet");
    proxy.set_down(true);

    let outcome = wait.wait().exits(5).says("[control-plane-down]");
    let line = outcome
        .stderr
        .lines()
        .rfind(|line| line.contains("[control-plane-down]"));
    insta::assert_snapshot!("control_plane_down", line.unwrap());
}
