//! The catalog in a closed network, from other projects' manifests served on loopback.

use super::*;
use crate::upstream::mirror;

/// All that name an image themselves, but for `kots`, whose chart is not in the collection.
const ENTRIES: [&str; 11] = [
    "cert-manager",
    "flannel",
    "kepler",
    "kepler-operator --only operator",
    "kube-prometheus --skip kinds",
    "kubevirt-hco --only operators,hyperconverged",
    "l2sm --only l2sm",
    "l2sm --only l2sm-codeco --set variant=codeco",
    "local-path",
    "metrics-server",
    "multus",
];

/// Collects each text that looks like an image outside the mirror, by its own shape or by the name before it.
fn strays(value: &Value, name: &str, found: &mut Vec<String>) {
    static SHAPE: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let by_host = r"[\w./-]*((quay|ghcr|docker|gcr)\.io|registry\.[\w.]+)/[\w./-]+";
        let by_name = r#"(?i:image|img)["']?[=:] *["']?[\w][\w./-]*[/:]"#;
        regex::Regex::new(&format!(r"{by_name}[\w./-]*|{by_host}")).unwrap()
    });
    match value {
        Value::Array(items) => items.iter().for_each(|item| strays(item, name, found)),
        Value::Object(map) => {
            for (key, item) in map {
                let variable = value["name"].as_str().filter(|_| key == "value");
                strays(item, variable.unwrap_or(key), found);
            }
        }
        Value::String(text) => {
            let line = format!("{name}={text}");
            let matches = SHAPE.find_iter(&line).map(|it| it.as_str().to_owned());
            found.extend(matches.filter(|it| !it.contains("mirror.test/")));
        }
        _ => {}
    }
}

#[test]
fn no_entry_names_an_image_that_its_list_lacks() {
    let Some(mirror) = mirror() else { return };
    let shell = Shell::offline().env("HUBWRIGHT_SOURCE_MIRROR", mirror.url(""));
    let strays_of = |arguments: &str| {
        let rendered = shell.run(format!("render {arguments} -o json")).success();
        let mut found = Vec::new();
        for object in rendered.json()["objects"].as_array().unwrap() {
            // Their descriptions give images as examples.
            if object["kind"] != "CustomResourceDefinition" {
                strays(object, "", &mut found);
            }
        }
        found
    };
    assert!(!strays_of("local-path").is_empty());
    for entry in ENTRIES {
        let found = strays_of(&format!("{entry} --image-registry mirror.test"));
        assert_eq!(found, [""; 0], "{entry}");
    }
}

#[test]
fn a_bundle_brings_the_entries_that_it_uses_with_their_downloads() {
    let (Some(mirror), Some(vendor)) = (mirror(), Vendor::new()) else {
        return;
    };
    let images = [
        "docker.io/library/busybox:1.37.0",
        "docker.io/rancher/local-path-provisioner:v0.0.37",
    ];
    for image in images {
        vendor.registry.add(image, BOTH);
    }
    let bundle = "{apiVersion: hubwright/v1, kind: Bundle, name: shop, components: [{name: a, use: local-path}]}";
    vendor.shell.write("shop/bundle.yaml", bundle);
    let create = format!("shop --to shop.tar --source-mirror {}", mirror.url(""));
    vendor.create(&create).success();
    drop(mirror);

    // Were anything downloaded, it would be asked of this proxy.
    let proxy = FileServer::http();
    let site = Shell::offline().env("ALL_PROXY", proxy.url(""));
    site.write("shop.tar", vendor.read("shop.tar"));
    let listed = site.run("images shop.tar").success();
    assert_eq!(listed.stdout.lines().collect::<Vec<_>>(), images);
    let inspected = site.run("package inspect shop.tar -o json").success();
    inspected.says("catalog/local-path/bundle.yaml");
    assert!(proxy.requests().is_empty());
}
