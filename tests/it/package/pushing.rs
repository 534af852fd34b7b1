//! What a push sends, and what it does not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::*;

fn push(vendor: &Vendor, file: &str, host: &str) -> Outcome {
    let push = format!("package push {file} --image-registry {host}/m");
    vendor.shell.run(push)
}

#[test]
fn each_layer_is_sent_once_and_a_second_push_sends_nothing() {
    let (Some(vendor), Some(site)) = (Vendor::with_package(), Registry::start()) else {
        return;
    };
    let front = site.behind(FileServer::http(), |_| None);
    let dry = push(&vendor, "shop.tar --dry-run", front.host()).success();
    dry.says("2 images to push, with 7 layers");
    assert!(site.is_empty());

    let first = push(&vendor, "shop.tar -o json", front.host()).success();
    // The shared one, and a layer and a configuration for each of three builds.
    assert_eq!(uploads(&front).len(), 7);
    assert_eq!(first.json()["push"]["layersSent"], 7);
    for name in ["example.test/web:1", "example.test/db:1"] {
        assert_eq!(
            site.digest(&format!("m/{name}")),
            vendor.registry.digest(name)
        );
    }

    let before = front.requests().len();
    let second = push(&vendor, "shop.tar", front.host()).success();
    second.says("2 images there already");
    assert!(
        front.requests()[before..]
            .iter()
            .all(|it| it.method == "GET")
    );
}

#[test]
fn a_refused_push_names_no_image_and_the_next_sends_only_the_rest() {
    let (Some(vendor), Some(site)) = (Vendor::with_package(), Registry::start()) else {
        return;
    };
    let is_strict = Arc::new(AtomicBool::new(true));
    let (strict, others) = (is_strict.clone(), site.host.clone());
    let last = own_layer("example.test/db:1", "amd64");
    let front = site.behind(FileServer::http(), move |request| {
        let is_refused = request.body == last && strict.load(Ordering::SeqCst);
        is_refused.then(|| {
            let base = format!("/v2/m/example.test/db/blobs/{}", digest_of(&base_layer()));
            until("the shared layer to arrive", || {
                registry::serves(&others, &base)
            });
            Reply::new(413, "<html>too large</html>")
        })
    });
    assert_printed(
        "push-failed",
        &push(&vendor, "shop.tar", front.host()).exits(1),
    );
    assert_eq!(site.digest("m/example.test/db:1"), None);

    is_strict.store(false, Ordering::SeqCst);
    push(&vendor, "shop.tar", front.host()).success();
    let base = digest_of(&base_layer());
    assert_eq!(uploads(&front).iter().filter(|it| **it == base).count(), 1);
    assert!(site.digest("m/example.test/db:1").is_some());
}

#[test]
fn limits_on_rates_and_passing_faults_are_waited_out() {
    let (Some(vendor), Some(site)) = (Vendor::new(), Registry::start()) else {
        return;
    };
    // Each kind of request fails the first time.
    let flaky = |registry: &Registry, status: u16| {
        let seen = std::sync::Mutex::new(std::collections::HashSet::new());
        registry.behind(FileServer::http(), move |request| {
            let kind = (
                request.method.clone(),
                request.path.contains("/blobs/"),
                request.path.len() < 5,
            );
            let is_first = seen.lock().unwrap().insert(kind);
            is_first.then(|| Reply::new(status, "").header("retry-after", "0"))
        })
    };
    let front = flaky(&vendor.registry, 503);
    let create = "package create shop.yaml --to shop.tar --image-registry";
    let create = |host: &str| vendor.shell.run(format!("{create} {host}"));
    create(front.host()).success();
    push(&vendor, "shop.tar", flaky(&site, 429).host()).success();
    assert!(site.digest("m/example.test/web:1").is_some());

    let asked = Arc::new(AtomicUsize::new(0));
    let counted = asked.clone();
    let exhausted = site.behind(FileServer::http(), move |request| {
        request.path.contains("/manifests/").then(|| {
            counted.fetch_add(1, Ordering::SeqCst);
            Reply::new(429, "").header("retry-after", "21600")
        })
    });
    create(exhausted.host()).exits(2).says("a wait of 360m");
    assert_eq!(asked.load(Ordering::SeqCst), 2);
}

#[test]
fn a_tag_is_moved_with_a_note_but_not_off_an_index_with_more_platforms() {
    let (Some(vendor), Some(site)) = (Vendor::with_package(), Registry::start()) else {
        return;
    };
    push(&vendor, "shop.tar", &site.host).success();
    let both = site.digest("m/example.test/web:1");
    vendor
        .create("shop.yaml --to one.tar --platform amd64")
        .success();
    push(&vendor, "one.tar", &site.host).success();
    assert_eq!(site.digest("m/example.test/web:1"), both);

    let rebuilt = vendor.registry.add("example.test/db:1", BOTH);
    vendor.create("shop.yaml --to next.tar").success();
    assert_printed(
        "tag-moved",
        &push(&vendor, "next.tar", &site.host).success(),
    );
    assert_eq!(site.digest("m/example.test/db:1"), Some(rebuilt));
}

#[test]
fn since_leaves_out_what_the_site_has_and_says_when_it_has_not() {
    let (Some(vendor), Some(site)) = (Vendor::with_package(), Registry::start()) else {
        return;
    };
    // In a new repository, so that the shared layer must be found in another.
    let next = vendor.registry.add("example.test/front:2", BOTH);
    let stack = deployment("web", "example.test/front:2", &[]);
    vendor.shell.write("shop.yaml", stack);
    let made = vendor.create("shop.yaml --to next.tar --since shop.tar");
    made.success().says("leaves out 1 layer of 700.0 kB");
    assert!(vendor.read("next.tar").len() < 50_000);
    let third = vendor.create("shop.yaml --to third.tar --since next.tar");
    third.success().says("leaves out 5 layers");

    assert_printed(
        "layers-missing",
        &push(&vendor, "next.tar", &site.host).exits(3),
    );
    assert!(site.is_empty());

    push(&vendor, "shop.tar", &site.host).success();
    let never_links = site.behind(FileServer::http(), |request| {
        request.path.contains("mount=").then(|| Reply::new(202, ""))
    });
    push(&vendor, "next.tar", never_links.host()).success();
    assert!(uploads(&never_links).contains(&digest_of(&base_layer())));
    assert_eq!(site.digest("m/example.test/front:2"), Some(next));
}

#[test]
fn a_stored_package_brings_its_images_to_any_registry() {
    let (Some(vendor), Some(site), Some(far)) =
        (Vendor::new(), Registry::start(), Registry::start())
    else {
        return;
    };
    let shell = &vendor.shell;
    shell.run("package keygen --to key --no-password").success();
    shell
        .run("package keygen --to other --no-password")
        .success();
    vendor
        .create("shop.yaml --to shop.tar --sign-key key")
        .success();
    let front = site.behind(FileServer::http(), |_| None);
    let address = format!("oci://{}/packages/shop:1", front.host());
    shell
        .run(format!("package push shop.tar --to {address}"))
        .success();

    let digest = |package: &str| {
        let inspect = format!("package inspect {package} --verify-key key.pub -o json");
        shell.run(inspect).success().json()["digest"].clone()
    };
    assert_eq!(digest(&address), digest("shop.tar"));
    let wrong = shell.run(format!("render {address} --verify-key other.pub"));
    wrong.exits(2).says("[signature-invalid]");

    let before = uploads(&front).len();
    push(&vendor, &address, front.host()).success();
    assert_eq!(
        uploads(&front).len(),
        before,
        "within a registry, layers are linked"
    );
    push(&vendor, &address, &far.host).success();
    for registry in [&site, &far] {
        let name = "example.test/web:1";
        assert_eq!(
            registry.digest(&format!("m/{name}")),
            vendor.registry.digest(name)
        );
    }

    let image = format!("package inspect oci://{}/m/example.test/db:1", far.host);
    shell.run(image).exits(2).says("is not a package");
    let absent = shell.run(format!("render oci://{}/packages/shop:2", far.host));
    absent.exits(2).says("Check the address and the tag.");
}

#[test]
fn a_registry_without_a_host_is_not_taken_for_docker_hub() {
    let shell = Shell::offline();
    shell.write("old.tar", include_bytes!("format-1.tar"));
    // Were the name let through, the proxy would keep the request on this machine.
    let proxy = FileServer::http();
    let shell = shell.env("HTTPS_PROXY", proxy.url(""));
    let refused = shell.run("package push old.tar --image-registry corp/mirror");
    refused.exits(2).says("does not begin with a host");
    assert!(proxy.requests().is_empty());
}
