//! Logins, tokens and certificates, and where each may go.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

/// `reader:open-sesame`, in base64 and as an htpasswd line.
const LOGIN: &str = "cmVhZGVyOm9wZW4tc2VzYW1l";
const HTPASSWD: &str = "reader:$2y$04$aaaaaaaaaaaaaaaaaaaaaemmOPvbtCdknsEoQJkOAZfqyNkWH3fVy";

fn with_config(shell: &Shell, config: Value) {
    shell.write(".docker/config.json", config.to_string());
}

fn push(shell: &Shell, host: &str) -> Outcome {
    shell.run(format!("package push shop.tar --image-registry {host}"))
}

#[test]
fn a_password_comes_from_the_file_or_from_a_helper() {
    let guarded = Registry::with(|config, home| {
        let path = home.write("htpasswd", HTPASSWD);
        config["auth"] = json!({"htpasswd": {"realm": "test", "path": path}});
    });
    let (Some(vendor), Some(site)) = (Vendor::with_package(), guarded) else {
        return;
    };
    let (shell, host) = (&vendor.shell, site.host.as_str());
    with_config(shell, json!({"auths": {"other.test": {"auth": LOGIN}}}));
    assert_printed("no-login", &push(shell, host).exits(1));
    let wrong = json!({"username": "reader", "password": "shut-sesame"});
    with_config(shell, json!({"auths": {host: wrong}}));
    let refused = push(shell, host).exits(1).says("the login came from");
    refused.never_says("shut-sesame");

    with_config(shell, json!({"auths": {host: {"auth": LOGIN}}}));
    push(shell, &format!("{host}/a")).success();

    with_config(
        shell,
        json!({"credsStore": "absent", "credHelpers": {host: "vault"}}),
    );
    let missing = push(shell, host).exits(1);
    missing.says("docker-credential-vault cannot be run");
    let answer = json!({"Username": "reader", "Secret": "open-sesame"});
    let script = format!("#!/bin/sh\nread -r host; echo \"$1 $host\" >>asked; echo '{answer}'");
    let helper = shell.write("bin/docker-credential-vault", script);
    std::fs::set_permissions(&helper, PermissionsExt::from_mode(0o755)).unwrap();
    push(&shell.env("PATH", helper.parent().unwrap()), host).success();
    assert_eq!(vendor.read("asked"), format!("get {host}\n").into_bytes());
    assert!(site.digest("example.test/web:1").is_some());
}

/// A login server, and a registry that takes each of its tokens for that token's scope alone.
/// The first manifest that is pushed ends all tokens that were given until then.
fn with_tokens(site: &Registry) -> (FileServer, FileServer) {
    let (issuer, era) = (FileServer::http(), Arc::new(AtomicUsize::new(0)));
    let now = era.clone();
    issuer.handle(move |request| {
        let form = String::from_utf8_lossy(&request.body);
        let login = request.headers.get("authorization");
        if login != Some(&format!("Basic {LOGIN}")) && !form.contains("refresh_token=who-i-am") {
            return Reply::new(401, "");
        }
        let scopes = format!("{}{form}", request.path).replace("%2F", "/");
        let token = format!("{}{}", now.load(Ordering::SeqCst), scopes.replace('.', "!"));
        let key = if form.is_empty() {
            "token"
        } else {
            "access_token"
        };
        Reply::new(200, json!({key: token}).to_string())
    });

    let challenge = format!(r#"Bearer realm="{}",service="test""#, issuer.url("/token"));
    let front = site.behind(FileServer::http(), move |request| {
        if request.method == "PUT" && request.path.contains("/manifests/") {
            era.store(1, Ordering::SeqCst);
        }
        let path = request.path.trim_start_matches("/v2/").replace('.', "!");
        let repository = path.split("/blobs/").next()?.split("/manifests/").next()?;
        let action = match request.method.as_str() {
            "GET" | "HEAD" => "pull",
            _ => "pull%2Cpush",
        };
        let is_allowed = request.headers.get("authorization").is_some_and(|token| {
            token.starts_with(&format!("Bearer {}", era.load(Ordering::SeqCst)))
                && token.contains(&format!("%3A{repository}%3A{action}"))
        });
        (!is_allowed).then(|| Reply::new(401, "").header("www-authenticate", &challenge))
    });
    (issuer, front)
}

#[test]
fn tokens_are_got_with_a_password_or_an_identity_and_renewed() {
    let Some(vendor) = Vendor::with_package() else {
        return;
    };
    for entry in [json!({"auth": LOGIN}), json!({"identitytoken": "who-i-am"})] {
        let site = Registry::start().unwrap();
        let (_issuer, front) = with_tokens(&site);
        push(&vendor.shell, front.host()).exits(1).says("401");

        with_config(&vendor.shell, json!({"auths": {front.host(): entry}}));
        push(&vendor.shell, front.host()).success();
        assert_eq!(uploads(&front).len(), 7);
        let create = "package create shop.yaml --to back.tar --image-registry";
        vendor
            .shell
            .run(format!("{create} {}", front.host()))
            .success();
        assert!(vendor.read("back.tar") == vendor.read("shop.tar"));
        assert!(
            !format!(
                "{:?}",
                front
                    .requests()
                    .iter()
                    .map(|it| &it.headers)
                    .collect::<Vec<_>>()
            )
            .contains(LOGIN)
        );
    }
}

#[test]
fn a_login_does_not_follow_a_layer_to_another_host() {
    let (Some(vendor), Some(site)) = (Vendor::new(), Registry::start()) else {
        return;
    };
    let is_anonymous = |request: &Request| !request.headers.contains_key("authorization");
    let refusal = || Reply::new(401, "").header("www-authenticate", r#"Basic realm="a""#);
    let bucket = vendor.registry.behind(FileServer::http(), |_| None);
    let elsewhere = bucket.url("");
    let source = vendor.registry.behind(FileServer::http(), move |request| {
        let to = format!("{elsewhere}{}", &request.path[1..]);
        let moved = Reply::new(307, "").header("location", &to);
        let moved = request.path.contains("/blobs/").then_some(moved);
        is_anonymous(request).then(refusal).or(moved)
    });
    let sink = FileServer::http();
    sink.handle(|_| Reply::new(403, ""));
    let upload = sink.url("/upload");
    let target = site.behind(FileServer::http(), move |request| {
        let moved = Reply::new(202, "").header("location", &upload);
        let moved = (request.method == "POST").then_some(moved);
        is_anonymous(request).then(refusal).or(moved)
    });

    let login = json!({"auth": LOGIN});
    with_config(
        &vendor.shell,
        json!({"auths": {source.host(): login, target.host(): login}}),
    );
    let create = "package create shop.yaml --to shop.tar --image-registry";
    vendor
        .shell
        .run(format!("{create} {}", source.host()))
        .success();
    push(&vendor.shell, target.host()).exits(1);
    for other in [bucket, sink] {
        let requests = other.requests();
        assert!(!requests.is_empty() && requests.iter().all(is_anonymous));
    }
}

#[test]
fn a_private_ca_is_trusted_only_when_named_and_plain_http_does_not_get_round_it() {
    let (Some(vendor), Some(site)) = (Vendor::with_package(), Registry::start()) else {
        return;
    };
    let front = site.behind(FileServer::https(), |_| None);
    let refused = push(&vendor.shell, &format!("{} --plain-http", front.host()));
    refused.exits(1).says("--registry-ca-file");
    let trusting = format!(
        "{} --registry-ca-file {}",
        front.host(),
        front.ca_file().display()
    );

    // As in a container that has no certificates at all.
    let bare = vendor
        .shell
        .env("SSL_CERT_FILE", vendor.shell.write("none.pem", ""));
    push(&bare, &trusting).exits(2).says("SSL_CERT_FILE");
    push(&vendor.shell, &trusting).success();
    assert!(site.digest("example.test/web:1").is_some());
}

#[test]
fn a_remote_registry_does_without_tls_only_with_the_flag() {
    let (Some(vendor), Some(site)) = (Vendor::with_package(), Registry::start()) else {
        return;
    };
    // The proxy stands for the network: it passes plain requests to the registry, and tunnels nothing.
    let proxy = site.behind(FileServer::http(), |request| {
        (request.method == "CONNECT").then(|| Reply::new(502, ""))
    });
    let shell = vendor.shell.env("ALL_PROXY", proxy.url(""));
    push(&shell, "registry.test").exits(1).says("--plain-http");
    assert!(site.is_empty());
    push(&shell, "registry.test --plain-http").success();
    assert!(site.digest("example.test/web:1").is_some());
}

#[test]
fn a_reply_that_is_no_registrys_is_refused() {
    let shell = Shell::offline();
    shell.write("shop.yaml", deployment("web", "example.test/web:1", &[]));
    let layer = json!({"digest": "sha256:../../x", "size": 1});
    for (manifest, complaint) in [
        (json!({"config": layer}).to_string(), "not a valid SHA-256"),
        (json!({"schemaVersion": 1}).to_string(), "neither OCI's"),
        ("<html>".to_owned(), "its manifest is wrong"),
        (" ".repeat(5 << 20), "limit of 4 MiB"),
    ] {
        let server = FileServer::http();
        server.put("/v2/example.test/web/manifests/1", manifest);
        let create = "package create shop.yaml --to shop.tar --image-registry";
        let refused = shell.run(format!("{create} {}", server.host()));
        refused.exits(2).says(complaint);
    }
}
