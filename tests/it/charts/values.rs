//! A chart's values: Helm's spellings, and what lasts from run to run.

use super::*;
use crate::sources::rendered;

#[test]
fn flags_give_the_values_that_they_give_to_helm() {
    let Some(shell) = with_helm(Shell::offline()) else {
        return;
    };
    write_chart(&shell, "web", &[("a.yaml", VALUES_MAP)]);
    shell.write("one.yaml", "x: 1\nlist: [{a: 1, b: 2}, two]\nmap: {a: 1}\n");
    shell.write("two.yaml", "x: 2\nmap: {b: 2}\n");
    shell.write("text", "a, b\n");
    let shell = shell.stdin("x: piped\n");

    for flags in [
        r"--set 'a=1,b.c=x,d={y,2},e=,f={}' --set 'g=x\,y\\z,h\.i=1,j=a=b,'",
        "--set 'a=TRUE,b=007,c=-3,d=+4,e=1.5,f=0,g=99999999999999999999,h={x}i=2'",
        "--set 'a[1]=x,b[0].c=1,b[0].d=2,e[0][1]=3000000'",
        "-f one.yaml --set 'list[0].a=9,list[3]=z'",
        "--set-string 'a=1,b={true,2}' --set a=2 --set-file c=text,d[0]=text",
        r#"--set-json 'a=[1, {"b": 2}], c.d="x"' --set-json 'e={"f": 1}' --set e.g=2"#,
        "-f two.yaml --values one.yaml",
        "--values one.yaml -f two.yaml",
        "--values one.yaml,two.yaml --values -",
    ] {
        let ours = rendered(&shell, &format!("web ./web {flags}"));
        let theirs = parse_yaml(
            &helm(&shell, &format!("template web ./web {flags}"))
                .success()
                .stdout,
        );
        assert_eq!(values_in(&ours[0]), values_in(&theirs[0]), "{flags}");
        assert_eq!(ours[0]["metadata"]["name"], "web");
    }
    shell
        .run("render web ./web --name other")
        .exits(2)
        .says("named twice");
}

#[test]
fn a_values_file_that_is_given_again_replaces_what_it_gave() {
    let Some(shell) = with_helm(Shell::on(shared())) else {
        return;
    };
    let namespace = namespace();
    write_chart(&shell, "chart", &[("a.yaml", VALUES_MAP)]);
    let install = |values: &str, flags: &str| {
        shell.write("values.yaml", values);
        shell
            .run(format!(
                "install web ./chart -n {namespace} -f values.yaml {flags}"
            ))
            .success();
        values_in(&namespace.get("ConfigMap", "web"))
    };

    let first = install(
        "{debug: true, size: 1}",
        "--set region=eu --create-namespace",
    );
    assert_eq!(first, json!({"debug": true, "size": 1, "region": "eu"}));
    assert_eq!(install("{size: 1}", "--reuse-values"), first);
    assert_eq!(install("{size: 2}", ""), json!({"size": 2, "region": "eu"}));
    assert_eq!(install("{size: 2}", "--reset-values"), json!({"size": 2}));
}

#[test]
fn an_upgrade_that_forgets_values_still_pulls_from_the_recorded_registry() {
    let Some(scene) = Scene::new() else {
        return;
    };
    scene.write_chart("chart", &[deployment("web", "example.org/web:1", &[])]);
    scene
        .run("install web ./chart --no-wait --image-registry mirror.example")
        .success();
    scene
        .run("upgrade web ./chart --no-wait --set size=2")
        .success();

    let pod = &scene.ns.get("Deployment", "web")["spec"]["template"]["spec"];
    let image = &pod["containers"][0]["image"];
    assert_eq!(image, "mirror.example/example.org/web:1");
}
