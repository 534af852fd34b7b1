//! A bundle of charts, in the place of a helmfile.

use super::*;
use crate::sources::rendered;

const HEAD: &str = "apiVersion: hubwright/v1\nkind: Bundle\nname: demo\n";

#[test]
fn a_charts_values_come_from_files_the_bundle_and_the_user() {
    let Some(shell) = with_helm(Shell::offline()) else {
        return;
    };
    write_chart(
        &shell,
        "b/chart",
        &[("a.yaml", VALUES_MAP), ("NOTES.txt", "Hello.")],
    );
    shell.write(
        "b/common.yaml",
        "{a: common, b: common, c: common, d: common, text: '{{ .Values.a }}'}",
    );
    shell.write(
        "b/env/prod.yaml.j2",
        "b: {{ env }}\nc: {{ env }}\nd: {{ env }}\n",
    );
    let bundle = "values: {env: {default: test}}
components:
- name: my-db
  helm: {chart: chart}
  valuesFiles: [common.yaml, 'env/{{ env }}.yaml.j2']
  values: {c: bundle, d: bundle}
";
    shell.write("b/bundle.yaml", format!("{HEAD}{bundle}"));

    let objects = rendered(
        &shell,
        "b --set env=prod --set my-db.d=x,y --set my-db.e.f=1",
    );
    let expected = json!({"a": "common", "b": "prod", "c": "bundle", "d": "x,y", "e": {"f": 1}, "text": "{{ .Values.a }}"});
    assert_eq!(values_in(&objects[0]), expected);
    shell.run("render b").exits(2).says("env/test.yaml.j2");
    shell
        .run("render b --set mydb.a=1")
        .exits(2)
        .says("Did you mean my-db?");
    shell
        .run("render b --set my-db=1")
        .exits(2)
        .says("--set my-db.replicas=2");
}

#[test]
fn one_chart_used_twice_gives_two_releases_and_none_is_ever_renamed() {
    let Some(shell) = with_helm(Shell::on(shared())) else {
        return;
    };
    let namespace = namespace();
    write_chart(&shell, "b/chart", &[("a.yaml", VALUES_MAP)]);
    let install = |components: &[&str]| {
        let components: Vec<_> = components
            .iter()
            .map(|name| json!({"name": name, "helm": {"chart": "chart"}, "values": {"of": name}}))
            .collect();
        shell.write(
            "b/bundle.yaml",
            format!("{HEAD}components: {}", json!(components)),
        );
        shell.run(format!("install b -n {namespace}")).success();
    };
    let component_of =
        |release: &str| values_in(&namespace.get("ConfigMap", release))["of"].clone();

    install(&["first"]);
    install(&["second", "first"]);
    assert_eq!(
        [component_of("demo"), component_of("second")],
        ["first", "second"]
    );
    install(&["second"]);
    assert_eq!(component_of("second"), "second");
    assert!(!namespace.exists("ConfigMap", "demo"));
}

#[test]
fn a_components_namespace_is_made_if_absent_and_left_alone_if_not() {
    let (shell, home, existing) = (Shell::on(shared()), namespace(), namespace());
    let absent = unique("absent");
    shell.write("b/a.yaml", config_map("a", "1"));
    let components = json!([
        {"name": "one", "namespace": absent, "files": ["a.yaml"]},
        {"name": "two", "namespace": existing.to_string(), "files": ["a.yaml"]},
    ]);
    shell.write("b/bundle.yaml", format!("{HEAD}components: {components}"));

    for expected in ["created", "unchanged"] {
        let run = shell
            .run(format!("install b -n {home} -o json"))
            .success()
            .json();
        let changes = run["changes"].as_array().unwrap();
        let namespaces = changes
            .iter()
            .filter(|change| change["kind"] == "Namespace");
        let changes: Vec<_> = namespaces
            .map(|change| [&change["name"], &change["change"]])
            .collect();
        assert_eq!(json!(changes), json!([[absent, expected]]));
    }
}
