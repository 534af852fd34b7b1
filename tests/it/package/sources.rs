//! Each kind of source gives from its package what it gave before, with nothing else at hand.

use super::*;
use crate::sources::archive;

const BUNDLE: &str = "apiVersion: hubwright/v1\nkind: Bundle\n";

/// Packages a source, and renders both under each set of values. Returns the package's files.
#[track_caller]
fn assert_same(shell: &Shell, source: &str, values: &[&str]) -> Value {
    shell
        .run(format!("package create {source} --to p.tar"))
        .success();
    let site = Shell::offline();
    site.write("p.tar", std::fs::read(shell.home().join("p.tar")).unwrap());
    for values in values {
        let before = shell.run(format!("render {source} {values}")).success();
        let after = site.run(format!("render p.tar {values}")).success();
        assert_eq!(after.stdout, before.stdout);
    }
    site.run("package inspect p.tar -o json").success().json()["files"].clone()
}

#[test]
fn manifests_from_files_a_pipe_an_address_and_an_archive() {
    let (shell, server) = (Shell::offline(), FileServer::http());
    let awkward = config_map("a", "yes\n\u{1b}[0m ##[group] 0644");
    shell.write("app/a.yaml", &awkward);
    shell.write("app/below/b.yaml", config_map("b", "on"));
    shell.write("app.tgz", archive(&shell.home().join("app")));
    let url = server.put("/c.yaml", config_map("c", "1"));
    for source in ["app -R", "app.tgz -R", &format!("app/a.yaml {url}")] {
        assert_same(&shell, source, &[""]);
    }
    assert_same(&shell.stdin(awkward), "-", &[""]);

    let mixed = shell.run("render p.tar app").exits(2);
    mixed.says("cannot be mixed");
    let nested = shell.run("package create p.tar --to q.tar").exits(2);
    nested.says("is a package");
    let digest = digest_of(&std::fs::read(shell.home().join("p.tar")).unwrap());
    shell
        .run(format!("render p.tar --sha256 {digest}"))
        .success();
    let other = shell.run(format!("render p.tar --sha256 {}", digest_of(b"")));
    other.exits(2).says("[digest-mismatch]");

    shell.write("twice.yaml", config_map("a", "1") + "data: {value: b}\n");
    let twice = shell.run("package create twice.yaml --to q.tar").exits(3);
    twice.says("[duplicate-key]");
}

#[test]
fn a_bundle_brings_what_any_values_need_and_nothing_else() {
    let (shell, server) = (Shell::offline(), FileServer::http());
    let extra = server.put("/extra.yaml", config_map("extra", "1"));
    server.put("/v1.yaml", config_map("versioned", "1"));
    let versioned = server.url("/v{{ release }}.yaml");
    let bundle = format!(
        "{BUNDLE}name: shop
values: {{size: {{default: small}}, extra: {{default: false}}, release: {{default: 1}}}}
components:
  - {{name: base, use: ../base}}
  - {{name: own, files: ['sizes/{{{{ size }}}}.yaml', 'more/*', '!more/draft.yaml']}}
  - {{name: extra, when: extra, url: '{extra}'}}
  - {{name: versioned, url: '{versioned}'}}"
    );
    shell.write("shop/bundle.yaml", bundle);
    for file in [
        "sizes/small",
        "sizes/large",
        "more/one",
        "more/draft",
        "passwords",
    ] {
        let name = file.replace('/', "-");
        shell.write(&format!("shop/{file}.yaml"), config_map(&name, "1"));
    }
    let base = format!("{BUNDLE}name: base\ncomponents: [{{name: a, files: [./a.yaml]}}]");
    shell.write("base/bundle.yaml", base);
    shell.write("base/a.yaml", config_map("base", "1"));

    let files = assert_same(&shell, "shop", &["", "--set size=large --set extra=true"]);
    let files = files.to_string();
    assert!(
        !files.contains("passwords") && !files.contains("draft"),
        "{files}"
    );

    let asked = server.requests().len();
    shell.run("render p.tar --set extra=true").success();
    let other = shell.run("render p.tar --set release=2").exits(2);
    other.says("does not hold").says("/v2.yaml");
    assert_eq!(server.requests().len(), asked);
    let values = server.put("/values.yaml", "size: large");
    let from_the_site = shell.run(format!("render p.tar --values {values}"));
    from_the_site.success().stdout_has("sizes-large");
}

#[test]
fn a_kustomization_brings_its_bases_and_no_key() {
    if tools::find_or_skip("kubectl").is_none() {
        return;
    }
    let shell = Shell::offline();
    shell.write("base/kustomization.yaml", "resources: [a.yaml]");
    shell.write("base/a.yaml", config_map("a", "1"));
    let overlay = "resources: [../base]\nconfigMapGenerator: [{name: b, envs: [.env]}]";
    shell.write("shop/kustomization.yaml", overlay);
    shell.write("shop/.env", "A=1");
    assert_same(&shell, "shop", &[""]);

    let bundle = format!("{BUNDLE}name: shop\ncomponents: [{{name: a, kustomize: .}}]");
    shell.write("shop/bundle.yaml", bundle);
    shell
        .run("package keygen --to shop/signing --no-password")
        .success();
    shell.run("package create shop --to shop/old.tar").success();
    let files = assert_same(&shell, "shop", &[""]).to_string();
    assert!(
        !files.contains("signing\"") && !files.contains("old.tar"),
        "{files}"
    );

    let server = FileServer::http();
    let remote = server.put("/a.yaml", config_map("a", "1"));
    shell.write(
        "base/kustomization.yaml",
        format!("resources: ['{remote}']"),
    );
    let refused = shell.run("package create shop --to q.tar").exits(2);
    refused.says("cannot be packaged");

    shell.write(
        "shop/kustomization.yaml",
        format!("resources: ['{remote}']"),
    );
    shell.write("shop.tgz", archive(&shell.home().join("shop")));
    let refused = shell.run("package create shop.tgz --to q.tar").exits(2);
    refused.says("cannot be packaged");
}

#[test]
fn a_chart_brings_the_images_of_all_its_hooks_and_keeps_no_values() {
    let (Some(vendor), Some(_)) = (Vendor::new(), tools::find_or_skip("helm")) else {
        return;
    };
    let shell = &vendor.shell;
    shell.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 1.2.0}",
    );
    shell.write("chart/.helmignore", "notes.txt");
    shell.write("chart/notes.txt", "private");
    shell.write(
        "chart/templates/web.yaml",
        deployment("web", "example.test/web:1", &[]),
    );
    let hook = |name: &str, event: &str| {
        vendor.registry.add(&format!("example.test/{name}:1"), BOTH);
        let annotated = format!("\nmetadata:\n  annotations: {{helm.sh/hook: {event}}}\n");
        job(name, &format!("example.test/{name}:1")).replacen("\nmetadata:\n", &annotated, 1)
    };
    shell.write("chart/templates/test.yaml", hook("test", "test"));
    let migrate = hook("migrate", "pre-upgrade");
    let migrate = format!("{{{{ if .Release.IsUpgrade }}}}\n{migrate}{{{{ end }}}}");
    shell.write("chart/templates/migrate.yaml", migrate);

    let made = vendor.create("chart --to a.tar --set password=open-sesame -o json");
    let made = made.success().json();
    let expected = ["migrate", "test", "web"].map(|name| format!("example.test/{name}:1"));
    assert_eq!(image_names(&made), expected);
    assert_eq!(made["version"], "1.2.0");
    vendor.create("chart --to b.tar").success();
    assert!(vendor.read("a.tar") == vendor.read("b.tar"));
    let inspected = shell.run("package inspect a.tar -o json").success();
    inspected.says("web.yaml").never_says("notes.txt");

    let bundle = format!("{BUNDLE}name: all\ncomponents: [{{name: a, helm: {{chart: ../chart}}}}]");
    shell.write("all/bundle.yaml", bundle);
    let made = vendor.create("all --to c.tar -o json").success().json();
    assert_eq!(image_names(&made), expected);
}
