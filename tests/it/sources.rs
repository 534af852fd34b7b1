//! Files, downloads, kustomize, bundles and images, through the real binary.

mod findings;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use sha2::{Digest, Sha256};

use crate::support::*;

const BUNDLE: &str = "apiVersion: hubwright/v1\nkind: Bundle\nname: demo\n";

pub fn rendered(shell: &Shell, arguments: &str) -> Vec<Value> {
    shell
        .run(format!("render -o json {arguments}"))
        .success()
        .json()["objects"]
        .as_array()
        .unwrap()
        .clone()
}

pub fn names(shell: &Shell, arguments: &str) -> Vec<String> {
    rendered(shell, arguments)
        .iter()
        .map(|object| object["metadata"]["name"].as_str().unwrap().to_owned())
        .collect()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// A tar.gz of the folder, under one top folder as in a repository's archive.
pub fn archive(folder: &Path) -> Vec<u8> {
    let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    builder.append_dir_all("project-1.0", folder).unwrap();
    builder.into_inner().unwrap().finish().unwrap()
}

fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let pattern = format!(
        "{}/**/*.y*ml",
        glob::Pattern::escape(folder.to_str().unwrap())
    );
    glob::glob(&pattern).unwrap().map(Result::unwrap).collect()
}

#[test]
fn render_agrees_with_kubectl_on_every_upstream_manifest() {
    let (Some(folder), Some(kubectl)) = (upstream(""), tools::find_or_skip("kubectl")) else {
        return;
    };
    let shell = Shell::offline();
    let mut files = yaml_files(&folder);
    // The rest is input to kustomize and Troubleshoot, which is never applied.
    files.retain(|file| {
        let text = std::fs::read_to_string(file).unwrap();
        let is_object =
            text.lines().any(|line| line.starts_with("kind:")) && text.contains("metadata:");
        is_object
            && !text.contains("apiVersion: troubleshoot.")
            && !file.ends_with("kustomization.yaml")
    });
    // Removing a label that is not there is kubectl's way to print what it read, with no server.
    let mut relabel = shell.program(&kubectl);
    relabel
        .args(["label", "--local", "-o", "json", "absent-"])
        .args(files.iter().map(|file| format!("-f={}", file.display())));
    let printed = shell.start(&mut relabel).wait().success().stdout;
    let documents = serde_json::Deserializer::from_str(&printed)
        .into_iter::<Value>()
        .map(Result::unwrap);
    let theirs = documents.flat_map(|document| {
        document["items"]
            .as_array()
            .cloned()
            .unwrap_or(vec![document])
    });
    let ours = files
        .iter()
        .flat_map(|file| rendered(&shell, &format!("--show-secrets '{}'", file.display())));
    let normal = |mut object: Value| {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, value| {
            key != "labels" || value.as_object().is_some_and(|labels| !labels.is_empty())
        });
        (
            format!("{}/{}", object["kind"], object["metadata"]["name"]),
            object.to_string(),
        )
    };
    let (ours, theirs): (BTreeSet<_>, BTreeSet<_>) =
        (ours.map(normal).collect(), theirs.map(normal).collect());
    let differing: Vec<_> = ours
        .symmetric_difference(&theirs)
        .map(|(name, _)| name)
        .collect();
    assert!(differing.is_empty(), "read differently: {differing:?}");
    assert!(
        ours.len() > 500,
        "only {} objects were compared",
        ours.len()
    );
}

#[test]
fn a_folder_gives_its_manifests_and_passes_over_strays() {
    let shell = Shell::offline();
    shell.write("app/a.YAML", config_map("a", "1"));
    shell.write("app/below/b.yml", config_map("b", "1"));
    for (stray, text) in [
        ("README.md", "# hi"),
        ("._a.yaml", "\0\u{5}"),
        ("a.yaml~", "{"),
        ("package.json", r#"{"name": "x"}"#),
    ] {
        shell.write(&format!("app/{stray}"), text);
    }
    assert_eq!(names(&shell, "app"), ["a"]);
    assert_eq!(
        names(&shell.stdin(config_map("c", "1")), "app -R -"),
        ["a", "b", "c"]
    );
    shell
        .run("render app")
        .success()
        .stderr_has("app/package.json holds no Kubernetes objects");
    shell
        .run("render app/package.json")
        .exits(2)
        .says("app/package.json:1: this object has no apiVersion");
    shell.run("render .").exits(2).says("Add -R");
    shell
        .run("render app/a.yml")
        .exits(2)
        .says("Did you mean app/a.YAML?");
    shell
        .stdin("# nothing\n")
        .run("render -")
        .exits(2)
        .says("no Kubernetes objects");
    shell.write("flannel/a.yaml", config_map("a", "1"));
    shell
        .run("render flannel")
        .exits(2)
        .says("./flannel")
        .says("catalog:flannel");
    // The Prometheus Operator's manifest has this name.
    shell.write("other/bundle.yaml", config_map("plain", "1"));
    assert_eq!(names(&shell, "other"), ["plain"]);
}

#[test]
fn secrets_are_rendered_only_when_asked_for() {
    let shell = Shell::offline();
    shell.write(
        "b/bundle.yaml",
        format!("{BUNDLE}values: {{word: {{secret: true}}}}\ncomponents: [{{name: a, files: [a.yaml.j2]}}]"),
    );
    let secret =
        "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: swordfish}\n";
    shell.write(
        "b/a.yaml.j2",
        format!(
            "{secret}{}",
            config_map("m", "MARK").replace("MARK", "url={{ word }}")
        ),
    );
    for format in ["text", "json"] {
        shell
            .run(format!("render b --set word=hunter22 -o {format}"))
            .success()
            .never_says("swordfish")
            .never_says("hunter22");
    }
    shell
        .run("render b --set word=hunter22 --show-secrets")
        .stdout_has("swordfish")
        .stdout_has("url=hunter22");
    shell.run("render b").exits(2).says("--set-file word=FILE");
}

#[test]
fn a_download_is_retried_checked_and_cached() {
    let (shell, server) = (Shell::offline(), FileServer::https());
    let (manifest, calls) = (config_map("fetched", "1"), AtomicUsize::new(0));
    let digest = sha256(&manifest);
    server.handle(move |_| match calls.fetch_add(1, Ordering::SeqCst) {
        0 => Reply::new(503, ""),
        _ => Reply::new(200, manifest.clone()),
    });
    let url = server.url("/app.yaml");
    shell
        .run(format!("render {url}"))
        .exits(2)
        .says("--source-ca-file");
    let trusting = shell.env("HUBWRIGHT_SOURCE_CA_FILE", server.ca_file());
    trusting
        .run(format!("render {url} --sha256 {}", sha256("other")))
        .exits(2)
        .says("[digest-mismatch]")
        .says(&digest);
    assert_eq!(
        names(&trusting, &format!("{url} --sha256 {digest}")),
        ["fetched"]
    );
    assert_eq!(
        names(&shell, &format!("{url} --sha256 {digest}")),
        ["fetched"]
    );
    assert_eq!(
        server.requests().len(),
        3,
        "the last run is served by the cache"
    );

    let cached = std::fs::read_dir(shell.home().join(".cache/hubwright/downloads"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    std::fs::write(cached.path(), config_map("poisoned", "1")).unwrap();
    assert_eq!(
        names(&trusting, &format!("{url} --sha256 {digest}")),
        ["fetched"]
    );
    let homeless = trusting.env("HOME", shell.write("not-a-folder", ""));
    assert_eq!(
        names(&homeless, &format!("{url} --sha256 {digest}")),
        ["fetched"]
    );
}

#[test]
fn a_failed_download_is_explained_without_its_credentials() {
    let (shell, server) = (Shell::offline(), FileServer::http());
    server.put("/page.yaml", "<!DOCTYPE html>\n<html>");
    shell
        .run(format!("render {}", server.url("/page.yaml")))
        .exits(2)
        .says("page.yaml:1: this is a web page");
    let private = format!(
        "render 'http://me:hunter22@{}/absent.yaml?sig=swordfish' -v 9",
        server.host()
    );
    shell
        .run(private)
        .exits(2)
        .says("404")
        .never_says("hunter22")
        .never_says("swordfish");

    let proxied = shell.env("HTTP_PROXY", server.url(""));
    proxied
        .run("render http://files.invalid/app.yaml")
        .exits(2)
        .says("plain http");
    server.handle(|request| Reply::new(200, config_map("proxied", &request.path)));
    let digest = sha256(config_map("proxied", "http://files.invalid/app.yaml"));
    assert_eq!(
        names(
            &proxied,
            &format!("http://files.invalid/app.yaml --sha256 {digest}")
        ),
        ["proxied"]
    );
}

#[test]
fn a_mirror_serves_what_a_bundle_downloads() {
    let (shell, origin) = (Shell::offline(), FileServer::http());
    shell.write("project/deploy/a.yaml", config_map("a", "1"));
    shell.write("project/other.yaml", "not: wanted");
    let archive = origin.put("/v1.tar.gz", archive(&shell.home().join("project")));
    let single = origin.put("/b%20c.yaml", config_map("b", "1"));
    let digest = sha256(format!("{}  deploy/a.yaml\n", sha256(config_map("a", "1"))));
    let components = json!([
        {"name": "a", "archive": archive, "files": ["deploy/*.yaml"], "sha256": digest},
        {"name": "b", "url": single, "when": "extra"},
    ]);
    shell.write(
        "b/bundle.yaml",
        format!("{BUNDLE}values: {{extra: {{default: false}}}}\ncomponents: {components}"),
    );
    shell.run("mirror b --to m --dry-run").success();
    assert!(!shell.home().join("m").exists());
    shell.run("mirror b --to m").success().says("Saved 2 files");
    assert!(
        shell
            .home()
            .join(format!("m/{}/b c.yaml", origin.host()))
            .exists()
    );

    let asked = origin.requests().len();
    let closed = shell
        .env("XDG_CACHE_HOME", shell.write("no-cache", ""))
        .env("HUBWRIGHT_SOURCE_MIRROR", "m");
    assert_eq!(names(&closed, "b --set extra=true"), ["a", "b"]);
    shell.write("project/deploy/a.yaml", config_map("a", "changed"));
    shell.write(
        &format!("m/{}/v1.tar.gz", origin.host()),
        self::archive(&shell.home().join("project")),
    );
    closed.run("render b").exits(2).says("[digest-mismatch]");
    assert_eq!(names(&closed, "b --set extra=true --skip a"), ["b"]);
    assert_eq!(origin.requests().len(), asked);
}

#[test]
fn kustomize_renders_a_tree_and_a_missing_program_is_named() {
    let shell = Shell::offline();
    shell.write(
        "tree/kustomization.yaml",
        "namePrefix: x-\nresources: [a.yaml]\n",
    );
    shell.write("tree/a.yaml", config_map("a", "1"));
    shell.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: c\nversion: 1.0.0\n",
    );
    let bare = shell.env("PATH", shell.home());
    bare.run("render tree")
        .exits(2)
        .says("needs kustomize or kubectl")
        .says("https://");
    bare.run("render chart")
        .exits(2)
        .says("needs helm")
        .says("https://");
    shell.run("render . -R").exits(2).says("source of its own");
    let Some(kubectl) = tools::find_or_skip("kubectl") else {
        return;
    };
    shell.write("tree.tgz", archive(&shell.home().join("tree")));
    assert_eq!(names(&shell, "tree.tgz"), ["x-a"]);
    std::os::unix::fs::symlink(kubectl, shell.home().join("kubectl")).unwrap();
    assert_eq!(names(&bare, "tree/kustomization.yaml"), ["x-a"]);
    shell.write("tree/kustomization.yaml", "resources: [absent.yaml]\n");
    shell
        .run("render tree")
        .exits(2)
        .says("[render-failed]")
        .says("absent.yaml");
}

#[test]
fn given_and_generated_values_last_and_the_rest_follow_new_defaults() {
    let (ns, shell) = (namespace(), Shell::on(shared()));
    let bundle = |default: &str| {
        let values = json!({"given": {"default": default}, "left": {"default": default}, "key": {"generate": 24, "secret": true}});
        shell.write("b/bundle.yaml", format!("{BUNDLE}values: {values}\ncomponents: [{{name: a, files: [a.yaml.j2]}}]\nnotes: 'left {{{{ left }}}}, key {{{{ key }}}}'"));
    };
    shell.write("b/a.yaml.j2", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m}\ndata: {given: {{ given }}, left: {{ left }}, key: {{ key }} }\n");
    let awkward = "a \"b\" 'c'\n{{ left }}\r\n---\n";
    shell.write("awkward", awkward);
    bundle("old");
    let first = shell
        .run(format!("install b -n {ns} --set-file given=awkward"))
        .success()
        .stdout_has("left old");
    let key = ns.get("ConfigMap", "m")["data"]["key"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(key.len(), 24);
    first.never_says(&key);
    bundle("new");
    shell.run(format!("install b -n {ns}")).success();
    assert_eq!(
        ns.get("ConfigMap", "m")["data"],
        json!({"given": awkward, "left": "new", "key": key})
    );
    shell
        .run(format!("install b -n {ns} --reset-values"))
        .success();
    assert_eq!(
        ns.get("ConfigMap", "m")["data"],
        json!({"given": "new", "left": "new", "key": key})
    );
}

#[test]
fn images_move_to_a_private_registry_and_stay_there() {
    let (ns, shell) = (namespace(), Shell::on(shared()));
    let mut operator = parse_yaml(&deployment("operator", "quay.io/a/operator:1", &[])).remove(0);
    let container = &mut operator["spec"]["template"]["spec"]["containers"][0];
    container["env"] =
        json!([{"name": "WORKER_IMAGE", "value": "worker:1"}, {"name": "MODE", "value": "a/b"}]);
    container["args"] = json!([
        "--helper=a/helper:1",
        "--helper",
        "a/second:1",
        "--other=a/b"
    ]);
    shell.write("b/a.yaml", document(&operator));
    shell.write(
        "b/bundle.yaml",
        format!("{BUNDLE}components: [{{name: a, files: [a.yaml]}}]\nimages: {{env: ['*_IMAGE'], args: [--helper]}}"),
    );
    assert_eq!(
        shell.run("images b").success().stdout,
        "a/helper:1\na/second:1\nquay.io/a/operator:1\nworker:1\n"
    );
    shell
        .run("images b --image-registry m.test/x/")
        .stdout_has("worker:1 m.test/x/docker.io/library/worker:1\n");

    shell.write(
        "helper.json",
        r#"{"auths": {"m.test": {}}, "credsStore": "desktop"}"#,
    );
    shell
        .run("render b --image-pull-credential-file helper.json")
        .exits(2)
        .says("credential helper");
    shell.write(
        "config.json",
        r#"{"auths": {"m.test": {"auth": "bWU6aHVudGVyMjI="}}}"#,
    );
    shell
        .run(format!(
            "install b -n {ns} --image-registry m.test/x --image-pull-credential-file config.json"
        ))
        .success();
    shell.run(format!("install b -n {ns}")).success();
    let pod = &ns.get("Deployment", "operator")["spec"]["template"]["spec"];
    assert_eq!(
        pod["containers"][0]["image"],
        "m.test/x/quay.io/a/operator:1"
    );
    assert_eq!(
        pod["containers"][0]["args"][0],
        "--helper=m.test/x/docker.io/a/helper:1"
    );
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "demo-pull"}]));
    assert_eq!(
        ns.get("Secret", "demo-pull")["type"],
        "kubernetes.io/dockerconfigjson"
    );
}

#[test]
fn dash_f_names_sources_as_for_kubectl() {
    let shell = Shell::offline();
    shell.write("a.yaml", config_map("a", "1"));
    shell.write("more/b.yaml", config_map("b", "1"));
    assert_eq!(names(&shell, "-f a.yaml --filename more"), ["a", "b"]);
    assert_eq!(names(&shell.stdin(config_map("c", "1")), "-f -"), ["c"]);
    assert_eq!(names(&shell, "more a.yaml"), ["b", "a"]);
    shell
        .run("render flannel cert-manager")
        .exits(2)
        .says("cannot be mixed");
    shell
        .run("render more -f a.yaml")
        .exits(2)
        .says("each after its own -f");
    shell.run("render --values a.yaml").exits(2).says("SOURCE");
}

#[test]
fn files_saved_as_utf16_read_like_their_twins() {
    let shell = Shell::offline();
    let write = |name: &str, text: &str| {
        let marked = format!("\u{feff}{text}");
        shell.write(
            name,
            marked
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>(),
        );
    };
    write(
        "b/bundle.yaml",
        &format!(
            "{BUNDLE}values: {{a: {{}}, b: {{}}}}\ncomponents: [{{name: a, files: [a.yaml.j2]}}]"
        ),
    );
    write(
        "b/a.yaml.j2",
        &config_map("m", "MARK").replace("MARK", "{{ a }} {{ b }}"),
    );
    write("values.yaml", "a: caf\u{e9}\r\n");
    write("word", "th\u{e9}");
    let objects = rendered(&shell, "b --values values.yaml --set-file b=word");
    assert_eq!(objects[0]["data"]["value"], "caf\u{e9} th\u{e9}");
}
