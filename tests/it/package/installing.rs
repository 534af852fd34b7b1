//! Installs from a package alone, on real API servers.

use super::*;

fn image_of(deployment: &Value) -> &str {
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    container["image"].as_str().unwrap()
}

/// A machine that has the cluster and these files, and cannot reach the vendor's registry.
fn carried(vendor: Vendor, files: &[&str], site: Shell) -> Shell {
    for file in files {
        site.write(file, vendor.read(file));
    }
    site.without_env("HUBWRIGHT_SKIP_CHECKS")
}

#[test]
fn a_chart_installs_with_the_values_of_the_site_and_refuses_an_image_that_it_lacks() {
    let (Some(vendor), Some(site)) = (Vendor::new(), Registry::start()) else {
        return;
    };
    if tools::find_or_skip("helm").is_none() {
        return;
    }
    let web = deployment("web", "IMAGE", &[]).replace("IMAGE", "example.test/{{ .Values.app }}:1");
    vendor.shell.write("chart/templates/web.yaml", web);
    vendor.shell.write("chart/values.yaml", "app: web");
    vendor.shell.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 1.0.0}",
    );
    vendor
        .shell
        .run("package keygen --to key --no-password")
        .success();
    vendor
        .create("chart --to shop.tar --sign-key key --image example.test/db:1")
        .success();

    let shell = carried(vendor, &["shop.tar", "key.pub"], Shell::on(shared()));
    let (namespace, host) = (namespace(), &site.host);
    let install = format!("install mine shop.tar -n {namespace} --verify-key key.pub");
    shell.run(&install).exits(2).says("--image-registry");
    let mirrored = format!("{install} --image-registry {host}/m");
    let lacking = shell.run(format!("{mirrored} --set app=cache")).exits(3);
    assert_printed("image-not-packaged", &lacking);
    shell.run(format!("{mirrored} --dry-run")).success();
    assert!(site.is_empty() && !namespace.exists("Deployment", "web"));

    shell.run(mirrored).success().never_says("image-missing");
    assert!(site.digest("m/example.test/web:1").is_some());
    let image = || image_of(&namespace.get("Deployment", "web")).to_owned();
    assert_eq!(image(), format!("{host}/m/example.test/web:1"));

    // The registry is on record.
    let address = format!("oci://{host}/packages/shop:1");
    shell
        .run(format!("package push shop.tar --to {address}"))
        .success();
    let upgrade =
        format!("upgrade mine {address} -n {namespace} --reuse-values --set app=db -o json");
    let upgraded = shell.run(upgrade).success().json();
    assert_eq!(upgraded["push"]["imagesPresent"], 2);
    assert_eq!(image(), format!("{host}/m/example.test/db:1"));
}

#[test]
fn a_package_without_the_platform_of_the_nodes_is_refused_before_the_push() {
    let (Some(vendor), Some(site)) = (Vendor::new(), Registry::start()) else {
        return;
    };
    vendor
        .shell
        .write("web.yaml", deployment("web", "example.test/web:1", &[]));
    vendor
        .create("web.yaml --to web.tar --platform arm64")
        .success();
    let mut operator = parse_yaml(&deployment("operator", "example.test/db:1", &[])).remove(0);
    vendor.registry.add("example.test/agent:1", &["arm64"]);
    operator["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "RELATED_IMAGE_AGENT", "value": "example.test/agent:1"}]);
    vendor.shell.write("operator.yaml", document(&operator));
    vendor.create("operator.yaml --to operator.tar").success();

    let shell = carried(vendor, &["web.tar", "operator.tar"], Shell::on(shared()));
    let flags = format!("-n {} --image-registry {}", namespace(), site.host);
    let refused = shell.run(format!("install web.tar {flags}")).exits(3);
    refused.says("[platform-not-packaged]").says("--platform");
    let doubted = shell.run(format!("check operator.tar {flags}")).success();
    let warning = doubted
        .stderr
        .lines()
        .filter(|line| line.contains("platform"));
    let warning = warning.collect::<Vec<_>>().join("\n");
    insta::assert_snapshot!("platform-not-packaged", warning);
    assert!(site.is_empty());
}

#[test]
fn a_file_that_was_emptied_before_packaging_prunes_nothing() {
    let (shell, namespace) = (Shell::on(shared()), namespace());
    shell.write("app/a.yaml", config_map("a", "1"));
    shell.write("app/b.yaml", config_map("b", "1"));
    shell.run("package create app --to 1.tar").success();
    shell.write("app/b.yaml", "");
    shell.run("package create app --to 2.tar").success();
    std::fs::remove_file(shell.home().join("app/b.yaml")).unwrap();
    shell.run("package create app --to 3.tar").success();

    let install = |file: &str| shell.run(format!("install {file} -n {namespace} --yes"));
    install("1.tar").success().says("app is ready");
    install("2.tar").says("b.yaml is now empty");
    assert!(namespace.exists("ConfigMap", "b"));
    install("3.tar --prune").success();
    assert!(!namespace.exists("ConfigMap", "b"));
}

#[test]
fn a_hub_and_a_cluster_run_the_images_of_one_package() {
    let (Some(vendor), Some(site)) = (Vendor::with_package(), Registry::start()) else {
        return;
    };
    let names = [
        "addon-manager",
        "placement",
        "registration-operator",
        "registration",
        "work",
    ]
    .map(|name| format!("quay.io/open-cluster-management/{name}:v1.2.0"));
    for name in &names {
        vendor.registry.add(name, BOTH);
    }
    let made = vendor.create("hub --set tag=v1.2.0 --to hub.tar -o json");
    assert_eq!(image_names(&made.success().json()), names);
    let made = vendor.create("klusterlet --set tag=v1.2.0 --to agent.tar -o json");
    assert_eq!(image_names(&made.success().json()), names[2..]);

    let cluster = Cluster::builder().name("both").start();
    let _ocm = Ocm::simulate(&cluster);
    let shell = carried(
        vendor,
        &["hub.tar", "agent.tar", "shop.tar"],
        Shell::on(&cluster),
    );
    let from = |file: &str| format!("--package {file} --image-registry {}/m", site.host);
    let other = shell.run(format!("init {}", from("shop.tar"))).exits(2);
    other.says("no image of OCM's operator");
    let partial = shell.run(format!("init {}", from("agent.tar"))).exits(3);
    partial
        .says("[image-not-packaged]")
        .says("placement:v1.2.0");

    shell
        .run(format!("init --wait {}", from("hub.tar")))
        .success();
    let join = format!("join --hub-context both {}", from("agent.tar"));
    shell.run(join).success();
    let deployments = cluster.list("Deployment", "");
    assert!(deployments.len() > 4);
    for deployment in deployments {
        let path = image_of(&deployment).strip_prefix(&format!("{}/", site.host));
        assert!(site.digest(path.unwrap()).is_some(), "{path:?}");
    }
}
