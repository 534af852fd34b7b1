//! Charts from repositories and registries.

use super::*;
use crate::sources::{archive, names, sha256};

/// `ann:open-sesame`, in base64.
const LOGIN: &str = "Basic YW5uOm9wZW4tc2VzYW1l";

/// The chart `shop`, packaged, whose one ConfigMap is named after the release.
fn package(shell: &Shell) -> Vec<u8> {
    write_chart(
        shell,
        "packed",
        &[(
            "a.yaml",
            &config_map("NAME", "1").replace("NAME", "{{ .Release.Name }}"),
        )],
    );
    archive(&shell.home().join("packed"))
}

fn metadata() -> Value {
    json!({"apiVersion": "v2", "name": "shop", "version": "1.10.0"})
}

fn index(package_url: &str) -> String {
    let mut entry = metadata();
    entry["urls"] = json!([package_url]);
    json!({"apiVersion": "v1", "entries": {"shop": [entry]}}).to_string()
}

fn serve_as_registry(server: &FileServer, package: &[u8]) {
    let blob = |kind: &str, bytes: &[u8]| {
        let digest = format!("sha256:{}", sha256(bytes));
        server.put(&format!("/v2/charts/shop/blobs/{digest}"), bytes);
        json!({"mediaType": format!("application/vnd.cncf.helm.{kind}"), "digest": digest, "size": bytes.len()})
    };
    let config = blob("config.v1+json", metadata().to_string().as_bytes());
    let layers = [blob("chart.content.v1.tar+gzip", package)];
    let manifest = json!({"schemaVersion": 2, "config": config, "layers": layers}).to_string();

    let digest = format!("sha256:{}", sha256(&manifest));
    for reference in ["1.10.0", &digest] {
        let reply = Reply::new(200, manifest.clone())
            .header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
            .header("Docker-Content-Digest", &digest);
        server.reply(&format!("/v2/charts/shop/manifests/{reference}"), reply);
    }
}

#[test]
fn a_chart_comes_from_a_repository_an_oci_registry_or_a_mirror() {
    let Some(shell) = with_helm(Shell::offline()) else {
        return;
    };
    let (server, package) = (FileServer::https(), package(&shell));
    server.put(
        "/stable/index.yaml",
        index(&server.put("/shop.tgz", package.clone())),
    );
    serve_as_registry(&server, &package);

    let trusting = shell.env("HUBWRIGHT_SOURCE_CA_FILE", server.ca_file());
    for source in [
        format!("shop --chart-repo {}", server.url("/stable")),
        format!("oci://{}/charts/shop", server.host()),
    ] {
        let source = format!("{source} --chart-version 1.10.0");
        assert_eq!(names(&trusting, &source), ["shop"]);
        trusting.run(format!("mirror {source} --to m")).success();
        assert_eq!(
            names(&shell, &format!("{source} --source-mirror m --name web")),
            ["web"]
        );
    }
    let mirrored = format!("m/{}/charts/shop-1.10.0.tgz", server.host());
    assert!(shell.home().join(mirrored).exists());
}

#[test]
fn a_registry_on_loopback_needs_no_tls() {
    let Some(shell) = with_helm(Shell::offline()) else {
        return;
    };
    let server = FileServer::http();
    serve_as_registry(&server, &package(&shell));
    let address = format!("oci://{}/charts/shop", server.host());
    assert_eq!(
        names(&shell, &format!("web {address} --version 1.10.0")),
        ["web"]
    );
    assert_eq!(
        names(&shell, &format!("{address}:1.10.0 --plain-http")),
        ["shop"]
    );
}

#[test]
fn the_users_repositories_and_logins_work() {
    let Some(shell) = with_helm(Shell::offline()) else {
        return;
    };
    let (server, package) = (FileServer::http(), package(&shell));
    let (repository, index) = (server.url("/private"), index("shop.tgz"));
    server.handle(move |request| match request.headers.get("authorization") {
        Some(login) if login == LOGIN && request.path.ends_with(".tgz") => {
            Reply::new(200, package.clone())
        }
        Some(login) if login == LOGIN => Reply::new(200, index.clone()),
        _ => Reply::new(401, ""),
    });

    let by_address = format!("web shop --repo {repository}");
    shell
        .run(format!("render {by_address}"))
        .exits(2)
        .says("401");
    shell.run("render mine/shop").exits(2).says("helm repo add");
    let login = "--username ann --password open-sesame";
    assert_eq!(names(&shell, &format!("{by_address} {login}")), ["web"]);

    helm(&shell, &format!("repo add mine {repository} {login}")).success();
    assert_eq!(names(&shell, "mine/shop"), ["shop"]);
    assert_eq!(
        names(&shell, "cert-manager mine/shop --version 1.10.0"),
        ["cert-manager"]
    );
    assert_eq!(names(&shell, &by_address), ["web"]);
    let elsewhere = format!("shop --repo {} {login}", server.url("/other"));
    assert_eq!(names(&shell, &elsewhere), ["shop"]);
}
