//! Other projects' manifests: serving them as a mirror would, and filling the cache of them.

use std::fs;
use std::path::Path;

use crate::sources::archive;
use crate::support::*;

const SOURCES: &str = include_str!("../upstream/sources");

/// Where each file or folder is in the collection, and its address.
fn sources() -> impl Iterator<Item = (&'static str, &'static str)> {
    SOURCES.lines().skip(1).map(|line| {
        let mut words = line.split(' ');
        (words.next().unwrap(), words.next().unwrap())
    })
}

pub fn mirror() -> Option<FileServer> {
    tools::find_or_skip("kubectl")?;
    let (root, server) = (upstream("")?, FileServer::http());
    server.handle(move |request| match serve(&root, &request.path) {
        Some(body) => Reply::new(200, body),
        None => Reply::new(404, ""),
    });
    Some(server)
}

fn serve(root: &Path, path: &str) -> Option<Vec<u8>> {
    let asked = format!("https:/{path}");
    sources().find_map(|(target, url)| {
        if !target.ends_with('/') {
            return (url == asked).then(|| fs::read(root.join(target)).unwrap());
        }
        let repository = root.join(target.split('/').next().unwrap());
        if url == asked {
            return Some(archive(&repository));
        }
        // GitHub also serves each file of an archive by itself.
        let raw = url
            .replace("github.com", "raw.githubusercontent.com")
            .replace("/archive/refs/tags", "")
            .replace(".tar.gz", "/");
        fs::read(repository.join(asked.strip_prefix(&raw)?)).ok()
    })
}

fn fetch(shell: &Shell, mirror: &FileServer) -> Outcome {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/upstream/fetch");
    let mut command = shell.program(script);
    command
        .env("HUBWRIGHT_SOURCE_MIRROR", mirror.url(""))
        .env("XDG_CACHE_HOME", shell.home());
    shell.start(&mut command).wait()
}

#[test]
fn one_command_fills_the_cache_and_a_changed_download_leaves_it_alone() {
    let (Some(mirror), Some(_)) = (mirror(), tools::find_or_skip("curl")) else {
        return;
    };
    let shell = Shell::offline();
    let cache = shell.home().join("hubwright-testbed/upstream");

    fetch(&shell, &mirror).success();

    for (target, _) in sources() {
        assert!(cache.join(target).exists(), "{target}");
    }
    let original = |file| fs::read(upstream(file).unwrap()).unwrap();
    let flannel = "flannel/kube-flannel.yml";
    for file in [flannel, "kubevirt-hco/deploy/crds/hco00.crd.yaml"] {
        assert!(fs::read(cache.join(file)).unwrap() == original(file));
    }

    let (changed, root) = (FileServer::http(), upstream("").unwrap());
    changed.handle(move |request| match request.path.contains("flannel") {
        true => Reply::new(200, "something else"),
        false => Reply::new(200, serve(&root, &request.path).unwrap()),
    });
    fetch(&shell, &changed)
        .exits(1)
        .stderr_has("kube-flannel.yml does not match its sha256");
    assert!(fs::read(cache.join(flannel)).unwrap() == original(flannel));
}
