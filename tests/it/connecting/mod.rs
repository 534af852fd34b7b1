//! Connecting as kubectl does, and saying what is wrong when it cannot.

mod findings;
mod flags;
mod kubeconfigs;

use std::io::Read;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn shared_config() -> Value {
    parse_yaml(&std::fs::read_to_string(shared().kubeconfig()).unwrap()).remove(0)
}

fn shell_with(change: impl FnOnce(&mut Value)) -> Shell {
    let (sh, mut config) = (Shell::offline(), shared_config());
    change(&mut config);
    let file = sh.write("config", config.to_string());
    sh.env("KUBECONFIG", file)
}

#[test]
fn each_way_of_failing_has_its_own_message() {
    Shell::offline()
        .without_env("KUBECONFIG")
        .run("list")
        .exits(4)
        .says("kubeconfig-missing");
    let context = shared().name();
    Shell::on(shared())
        .run(format!("list --context {context}x"))
        .exits(2)
        .says(&format!("Did you mean --context {context}?"));
    shell_with(|config| config["clusters"][0]["cluster"]["server"] = json!("https://127.0.0.1:1"))
        .run("list")
        .exits(4)
        .says("refuses connections");
    let other_ca = FileServer::https();
    let wrong_ca =
        json!({"server": shared().server(), "certificate-authority": other_ca.ca_file()});
    shell_with(|config| config["clusters"][0]["cluster"] = wrong_ca)
        .run("list")
        .exits(4)
        .says("certificate-untrusted");
    let stale =
        shell_with(|config| config["users"][0]["user"] = json!({"token": "stale-token-4711"}));
    stale
        .run("list")
        .exits(4)
        .says("login-refused")
        .never_says("stale-token-4711");
    let broken = Shell::offline();
    broken.write("config", "users: [token: hidden-4711\n");
    broken
        .run("list --kubeconfig config")
        .exits(2)
        .says("kubeconfig-invalid")
        .never_says("hidden-4711");
}

#[test]
fn a_list_of_kubeconfigs_is_merged_and_may_name_absent_files() {
    let (sh, mut config) = (Shell::offline(), shared_config());
    let users = sh.write(
        "users",
        json!({"users": config["users"].take()}).to_string(),
    );
    config["users"] = json!([]);
    let list = format!(
        "absent::{}:{}",
        sh.write("rest", config.to_string()).display(),
        users.display()
    );
    sh.env("KUBECONFIG", list).run("list -n default").success();
}

#[test]
fn a_credential_plugin_is_run_and_its_failure_named() {
    let (ns, account) = (namespace(), "default");
    ns.wait_for("ServiceAccount", account, |_| true);
    shared().grant(
        &format!("system:serviceaccount:{ns}:{account}"),
        &ns.name,
        json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]),
    );
    let api = "client.authentication.k8s.io/v1";
    let sh = shell_with(|config| {
        config["users"][0]["user"] =
            json!({"exec": {"apiVersion": api, "command": "./login", "interactiveMode": "Never"}})
    });
    sh.run("list").exits(4).says("credential-plugin-failed");
    let credential = json!({"apiVersion": api, "kind": "ExecCredential", "status": {"token": shared().token(&ns.name, account).unwrap()}});
    let plugin = sh.write("login", format!("#!/bin/sh\necho '{credential}'\n"));
    std::fs::set_permissions(plugin, std::fs::Permissions::from_mode(0o755)).unwrap();
    until("the grant holds", || {
        sh.run(format!("list -n {ns}"))
            .stdout
            .contains("Nothing is installed")
    });
}

#[test]
fn loopback_bypasses_the_proxy_whatever_no_proxy_holds() {
    let sh = Shell::on(shared())
        .env("HTTPS_PROXY", "http://127.0.0.1:1")
        .env("NO_PROXY", "example.org,");
    sh.run("list -n default").success();
}

#[test]
fn the_kubeconfigs_proxy_is_used_despite_no_proxy_and_its_password_is_not_shown() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:pw-4711@{}", proxy.local_addr().unwrap());
    let running = shell_with(|config| config["clusters"][0]["cluster"]["proxy-url"] = json!(url))
        .env("NO_PROXY", "127.0.0.1");
    let outcome = running.spawn("list");
    let mut first_word = [0; 7];
    proxy
        .accept()
        .unwrap()
        .0
        .read_exact(&mut first_word)
        .unwrap();
    assert_eq!(&first_word, b"CONNECT");
    drop(proxy);
    outcome
        .wait()
        .exits(4)
        .says("through the proxy")
        .never_says("pw-4711");
}

/// A token of the namespace's default ServiceAccount, which may read the namespace's ServiceAccounts.
fn reader_token(ns: &Namespace<'_>) -> String {
    ns.wait_for("ServiceAccount", "default", |_| true);
    let rule = json!({"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["get"]});
    let account = format!("system:serviceaccount:{ns}:default");
    shared().grant(&account, &ns.name, json!([rule]));
    shared().token(&ns.name, "default").unwrap()
}

fn write_script(sh: &Shell, name: &str, body: &str) {
    let file = sh.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
}
