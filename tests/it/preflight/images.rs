//! Images in a real registry on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use sha2::{Digest, Sha256};

use super::*;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
/// `reader:open-sesame`, in base64 and as an htpasswd line.
const LOGIN: &str = "cmVhZGVyOm9wZW4tc2VzYW1l";
const HTPASSWD: &str = "reader:$2y$04$aaaaaaaaaaaaaaaaaaaaaemmOPvbtCdknsEoQJkOAZfqyNkWH3fVy";

struct Registry {
    host: String,
    process: Child,
}

impl Registry {
    fn start(shell: &Shell) -> Option<Self> {
        let program = tools::find_or_skip("docker-registry")?;
        let (storage, passwords) = (
            shell.home().join("registry"),
            shell.write("htpasswd", HTPASSWD),
        );
        // Another test may take the port before the registry does.
        Some(eventually("the registry to start", || {
            let host = TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap()
                .to_string();
            let config = json!({
                "version": "0.1", "http": {"addr": host}, "storage": {"filesystem": {"rootdirectory": storage}},
                "auth": {"htpasswd": {"realm": "test", "path": passwords}},
            });
            let mut command = shell.program(&program);
            command
                .arg("serve")
                .arg(shell.write("registry.yaml", config.to_string()));
            let mut registry = Self {
                host,
                process: command
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap(),
            };
            until("it to listen or end", || {
                TcpStream::connect(&registry.host).is_ok()
                    || registry.process.try_wait().unwrap().is_some()
            });
            registry
                .process
                .try_wait()
                .unwrap()
                .is_none()
                .then_some(registry)
        }))
    }

    fn send(&self, method: &str, path: &str, media_type: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let head = format!(
            "Host: {}\r\nAuthorization: Basic {LOGIN}\r\nContent-Type: {media_type}",
            self.host
        );
        write!(
            stream,
            "{method} {path} HTTP/1.0\r\n{head}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.0 20"), "{method} {path}: {reply}");
        reply
    }

    /// Pushes an image with no layers, and returns its entry for an index.
    fn push(&self, tag: &str, os: &str, architecture: &str) -> Value {
        let platform = json!({"architecture": architecture, "os": os});
        let config = descriptor("application/vnd.oci.image.config.v1+json", &platform);
        let begun = self.send("POST", "/v2/app/blobs/uploads/", "text/plain", "");
        let upload = begun
            .lines()
            .find_map(|line| line.strip_prefix("Location: "))
            .unwrap();
        self.send(
            "PUT",
            &format!("{upload}&digest={}", config["digest"].as_str().unwrap()),
            "application/octet-stream",
            &platform.to_string(),
        );
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": []});
        self.send(
            "PUT",
            &format!("/v2/app/manifests/{tag}"),
            MANIFEST,
            &manifest.to_string(),
        );
        let mut entry = descriptor(MANIFEST, &manifest);
        entry["platform"] = platform;
        entry
    }

    fn push_index(&self, tag: &str, entries: &[&Value]) {
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": entries});
        self.send(
            "PUT",
            &format!("/v2/app/manifests/{tag}"),
            INDEX,
            &index.to_string(),
        );
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn descriptor(media_type: &str, content: &Value) -> Value {
    let content = content.to_string();
    json!({"mediaType": media_type, "size": content.len(), "digest": format!("sha256:{:x}", Sha256::digest(&content))})
}

/// With one root certificate, since reading the system's would use the check's few seconds up on a busy machine.
fn asking_registries() -> Shell {
    let shell = Shell::on(board()).without_env("HUBWRIGHT_SKIP_CHECKS");
    let root = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
    shell.env("SSL_CERT_FILE", shell.write("root.pem", root))
}

fn stack(host: &str, reference: &str) -> String {
    let config = json!({"auths": {host: {"auth": LOGIN}}}).to_string();
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull"},
        "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": config},
    });
    let image = json!({"image": format!("{host}/app{reference}")});
    documents(&[
        secret,
        workload(
            "Deployment",
            "web",
            json!({"imagePullSecrets": [{"name": "pull"}]}),
            image,
        ),
    ])
}

#[test]
fn only_a_definite_answer_counts() {
    let (ns, shell) = (board().namespace(), asking_registries());
    let Some(registry) = Registry::start(&shell) else {
        return;
    };
    let (intel, arm) = (
        registry.push("intel", "linux", "amd64"),
        registry.push("arm", "linux", "arm64"),
    );
    registry.push_index("both", &[&intel, &arm]);
    let windows = registry.push("windows", "windows", "arm64");
    registry.push_index("narrow", &[&intel]);
    registry.push_index("crossed", &[&intel, &windows]);
    let run = |reference: &str| {
        check(
            &shell,
            &stack(&registry.host, reference),
            format!("-n {ns}"),
        )
        .never_says(LOGIN)
    };
    for fitting in [
        ":arm",
        ":both",
        &format!(":other@{}", arm["digest"].as_str().unwrap()),
    ] {
        run(fitting).warns(&[]).never_says("did not run");
    }
    for foreign in [":intel", ":narrow", ":crossed"] {
        run(foreign)
            .refuses(&["image-architecture"])
            .says("not built for the architecture arm64");
    }
    let printed = |outcome: Outcome, id: &str| {
        let from_finding = outcome.stderr.lines().skip_while(|line| !line.contains(id));
        let finding: Vec<_> = from_finding
            .take_while(|line| !line.is_empty() && !line.starts_with('✓'))
            .collect();
        finding
            .join("\n")
            .replace(&registry.host, "HOST")
            .replace(&ns.to_string(), "NAMESPACE")
    };
    let wrong_system = run(":windows").refuses(&["image-architecture"]);
    insta::assert_snapshot!(
        "windows-image",
        printed(wrong_system, "[image-architecture]")
    );
    insta::assert_snapshot!(
        "image-architecture",
        printed(run(":intel"), "[image-architecture]")
    );
    let missing = run(":v9").warns(&["image-missing"]);
    insta::assert_snapshot!("image-missing", printed(missing, "[image-missing]"));
    check(
        &shell,
        &stack(&registry.host, ":intel"),
        format!("-n {ns} --skip-check images"),
    )
    .warns(&[]);
    let without_login = deployment("web", &format!("{}/app:intel", registry.host), &[]);
    check(&shell, &without_login, format!("-n {ns}"))
        .warns(&[])
        .says("access is denied");
}

#[test]
fn a_token_is_fetched_with_the_pull_secret() {
    let (ns, server) = (board().namespace(), FileServer::http());
    let challenge = format!(r#"Bearer realm="{}",service="test""#, server.url("/token"));
    server.handle(
        move |request| match request.headers.get("authorization").map(String::as_str) {
            Some(login) if request.path.starts_with("/token?") && login.ends_with(LOGIN) => {
                Reply::new(200, r#"{"token": "granted"}"#)
            }
            Some("Bearer granted") if request.path.ends_with("/gone") => {
                Reply::new(404, r#"{"errors": [{"code": "MANIFEST_UNKNOWN"}]}"#)
            }
            Some("Bearer granted") => Reply::new(404, "<h1>Blocked</h1>"),
            _ => Reply::new(401, "").header("WWW-Authenticate", &challenge),
        },
    );
    let shell = asking_registries();
    check(&shell, &stack(server.host(), ":gone"), format!("-n {ns}")).warns(&["image-missing"]);
    check(&shell, &stack(server.host(), ":other"), format!("-n {ns}"))
        .warns(&[])
        .says("did not run");
}

#[test]
fn a_token_that_is_no_header_value_is_no_crash() {
    let (ns, server) = (board().namespace(), FileServer::http());
    let challenge = format!(r#"Bearer realm="{}""#, server.url("/token"));
    server.handle(move |request| {
        if request.path.starts_with("/token?") {
            Reply::new(200, r#"{"token": "two\nlines"}"#)
        } else {
            Reply::new(401, "").header("WWW-Authenticate", &challenge)
        }
    });
    let shell = asking_registries();
    check(&shell, &stack(server.host(), ":1"), format!("-n {ns}"))
        .warns(&[])
        .says("did not run");
}
