//! Kubeconfigs as people and tools really write them.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const READ: &str = "wait namespace/default";

fn decoded(field: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(field.as_str().unwrap()).unwrap()).unwrap()
}

fn push(list: &mut Value, entry: Value) {
    list.as_array_mut().unwrap().push(entry);
}

#[test]
fn empty_wrapped_and_unused_fields_are_taken() {
    shell_with(|config| {
        let cluster = &mut config["clusters"][0]["cluster"];
        let mut ca = cluster["certificate-authority-data"]
            .as_str()
            .unwrap()
            .to_owned();
        ca.insert_str(64, "\r\n");
        cluster["certificate-authority-data"] = json!(ca + "\n");
        for field in ["tls-server-name", "proxy-url", "certificate-authority"] {
            cluster[field] = json!("");
        }
        for field in ["token", "tokenFile", "username", "as"] {
            config["users"][0]["user"][field] = json!("");
        }
        // With a certificate at hand, the plugin is not asked.
        config["users"][0]["user"]["exec"] = json!({"command": "./absent", "args": null});
        push(
            &mut config["contexts"],
            json!({"name": "half", "context": {"namespace": "a"}}),
        );
        push(
            &mut config["users"],
            json!({"name": "old", "user": {"auth-provider": {"name": "gcp", "config": null}}}),
        );
        push(
            &mut config["clusters"],
            json!({"name": "none", "cluster": null}),
        );
    })
    .run(READ)
    .success();
}

#[test]
fn an_address_may_lack_its_scheme() {
    let address = shared().server().replace("https://", "");
    shell_with(|config| config["clusters"][0]["cluster"]["server"] = json!(address))
        .run(READ)
        .success();
}

#[test]
fn paths_start_at_the_kubeconfig_and_any_file_may_be_utf16() {
    let (sh, mut config) = (Shell::offline(), shared_config());
    let utf16 = |text: String| -> Vec<u8> {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let user = config["users"][0]["user"].take();
    let both = decoded(&user["client-key-data"]) + &decoded(&user["client-certificate-data"]);
    sh.write("dev/pki/me.pem", utf16(both));
    sh.write("dev/ca.pem", format!("\u{feff}{}", shared().ca()));
    config["users"][0]["user"] =
        json!({"client-certificate": "pki/me.pem", "client-key": "pki/me.pem"});
    config["clusters"][0]["cluster"] =
        json!({"server": shared().server(), "certificate-authority": "ca.pem"});
    sh.write("dev/config", utf16(document(&config)));

    sh.write("first", "current-context: ''\nclusters: null\n");
    sh.write("empty", "");
    sh.env("KUBECONFIG", "first:empty:dev/config")
        .run(READ)
        .success();
}

#[test]
fn a_kubeconfig_may_come_through_a_pipe() {
    Shell::offline()
        .stdin(shared_config().to_string())
        .run(format!("{READ} --kubeconfig /dev/stdin"))
        .success();
}

#[test]
fn a_token_file_may_end_in_a_newline() {
    let ns = namespace();
    let sh = shell_with(|config| config["users"][0]["user"] = json!({"tokenFile": "token"}));
    sh.write("token", reader_token(&ns) + "\n");
    sh.run(format!("wait sa/default -n {ns}")).success();
}

#[test]
fn a_version_1_certificate_is_offered_to_the_server() {
    let Some(openssl) = tools::find_or_skip("openssl") else {
        return;
    };
    let sh = shell_with(|config| {
        config["users"][0]["user"] = json!({"client-certificate": "crt", "client-key": "key"});
    });
    for arguments in [
        "req -new -newkey rsa:2048 -nodes -keyout key -subj /CN=someone -out csr",
        "x509 -req -in csr -signkey key -days 1 -out crt",
    ] {
        sh.start(sh.program(&openssl).args(arguments.split(' ')))
            .wait()
            .success();
    }
    let mut describe = sh.program(&openssl);
    let text = sh
        .start(describe.args(["x509", "-in", "crt", "-noout", "-text"]))
        .wait();
    if !text.stdout.contains("Version: 1") {
        skip("this openssl makes only version 3 certificates");
        return;
    }
    sh.run(READ).exits(4).says("login-refused");
}

#[test]
fn a_plugin_runs_once_and_is_told_whether_there_is_a_terminal() {
    let ns = namespace();
    let api = "client.authentication.k8s.io/v1beta1";
    let exec = json!({"apiVersion": api, "command": "./login", "provideClusterInfo": true});
    let sh = shell_with(|config| config["users"][0]["user"] = json!({"exec": exec}));
    let status = json!({"token": reader_token(&ns), "expirationTimestamp": "2000-01-01T00:00:00Z"});
    let credential = json!({"apiVersion": api, "kind": "ExecCredential", "status": status});
    write_script(
        &sh,
        "login",
        &format!("echo \"$KUBERNETES_EXEC_INFO\" >>runs\necho '{credential}'"),
    );
    let runs = || -> Vec<Value> {
        let lines = std::fs::read_to_string(sh.home().join("runs")).unwrap();
        lines.lines().map(|line| line.parse().unwrap()).collect()
    };

    let command = format!("wait sa/default -n {ns}");
    sh.run(&command).success();
    assert_eq!(runs().len(), 1);
    assert_eq!(runs()[0]["spec"]["interactive"], false);
    assert_eq!(runs()[0]["spec"]["cluster"]["server"], shared().server());

    if let Some(on_terminal) = sh.spawn_on_terminal(80, &command) {
        on_terminal.wait().success();
        assert_eq!(runs()[1]["spec"]["interactive"], true);
    }
}
