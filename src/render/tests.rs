use std::collections::BTreeSet;

use serde_json::json;

use super::folder::{Files, Folder};
use super::*;
use crate::manifest::Json;

const HEAD: &str = "apiVersion: hubwright/v1\nkind: Bundle\nname: demo\n";
const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n";

fn render_on(
    host: &dyn RenderEnv,
    bundle: &str,
    files: &[(&str, &str)],
    settings: &[&str],
) -> Result<Stack> {
    let mut files: Files = files
        .iter()
        .map(|(name, text)| (name.to_string(), text.as_bytes().to_vec().into()))
        .collect();
    files.insert(
        spec::FILE.into(),
        format!("{HEAD}{bundle}").into_bytes().into(),
    );
    let settings = settings
        .iter()
        .map(|setting| Setting::from_argument("--set", setting).unwrap())
        .collect();
    let call = Call {
        name: None,
        namespace: None,
        settings,
        user: None,
    };
    Loader::new(&Request::default(), host)
        .bundle(Folder::in_memory("demo", files), call)
        .now_or_never()
        .unwrap()
}

fn render(bundle: &str, files: &[(&str, &str)], settings: &[&str]) -> Result<Stack> {
    render_on(&env::OfflineEnv, bundle, files, settings)
}

fn templated(values: &str, body: &str, settings: &[&str]) -> Result<crate::manifest::Object> {
    let bundle = format!("values: {values}\ncomponents: [{{name: main, files: [a.yaml.j2]}}]");
    Ok(
        render(&bundle, &[("a.yaml.j2", &format!("{MAP}{body}"))], settings)?
            .objects()
            .next()
            .unwrap()
            .clone(),
    )
}

#[test]
fn a_value_arrives_as_its_exact_text_wherever_it_stands() {
    let body = "data:\n  plain: {{ v }}\n  double: \"{{ v }}\"\n  single: '<{{ v }}>'\n  flow: [{{ v }}]\n  block: |-\n    a={{ v }}\n  {{ 'k' ~ v }}: key\n";
    for text in [
        "",
        "yes",
        "007",
        "null",
        "a\"b'c\\",
        "x\nevil: true\n---\nkind: Pod",
        "{{ 7 * 7 }} {% if %}",
        " # *a &b ",
        "\u{e000}0\u{e001}",
    ] {
        let data = templated("{v: {}}", body, &[&format!("v={text}")])
            .unwrap()
            .value["data"]
            .clone();
        let expected = json!({"plain": text, "double": text, "single": format!("<{text}>"), "flow": [text], "block": format!("a={text}"), format!("k{text}"): "key"});
        assert_eq!(data, expected);
    }
}

#[test]
fn values_keep_their_types_and_maps_merge_over_the_default() {
    let values = "{n: {default: 1}, wide: {default: false}, list: {default: []}, map: {default: {a: 1, b: 2, c: 3}}}";
    let body = "spec:\n  count: {{ n }}\n  text: \"{{ n }}\"\n  wide: {{ wide }}\n  list: {{ list }}\n  map: {{ map }}\n  coded: {{ 'hi' | b64encode }}\n";
    let object = templated(
        values,
        body,
        &[
            "n=3",
            "wide=yes",
            "list=[a, 2]",
            "map.a=null",
            "map.b=01",
            r"map.x\.y=true",
        ],
    )
    .unwrap();
    let map = json!({"b": "01", "c": 3, "x.y": true});
    assert_eq!(
        object.value["spec"],
        json!({"count": 3, "text": "3", "wide": true, "list": ["a", 2], "map": map, "coded": "aGk="})
    );
    assert_eq!(
        templated(values, body, &["n=many"]).unwrap_err().message,
        "The value n must be a whole number."
    );
    assert_eq!(
        templated(values, body, &["lists=[]"])
            .unwrap_err()
            .fix
            .unwrap(),
        "Did you mean list?"
    );
}

#[test]
fn lines_are_the_templates_own() {
    let body = "{% if false %}\nhidden: 1\n{% endif %}\nspec:\n{% for item in [1, 2] %}\n  - {{ item }}\n{% endfor %}\nlast: 1\n";
    let object = templated("{}", body, &[]).unwrap();
    assert_eq!(
        ["spec", "spec[1]", "last"].map(|path| object.origin_of(path).line),
        [7, 9, 11]
    );
    assert_eq!(
        templated("{}", "a: {{ typo }}", &[]).unwrap_err().message,
        "demo/a.yaml.j2:4: typo is not defined."
    );
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    assert!(
        templated("{}", endless, &[])
            .unwrap_err()
            .message
            .contains("limit")
    );
}

#[test]
fn only_j2_files_are_templates() {
    let stack = render(
        "components: [{name: main, files: ['*.yaml']}]",
        &[("a.yaml", &format!("{MAP}data: {{a: '{{{{ $x }}}}'}}"))],
        &[],
    );
    assert_eq!(
        stack
            .unwrap()
            .objects()
            .next()
            .unwrap()
            .value
            .text("data.a"),
        "{{ $x }}"
    );
}

#[test]
fn a_mistake_in_a_bundle_is_named() {
    for (bundle, expected) in [
        (
            "components:\n- name: a\n  file: [a.yaml]",
            "demo/bundle.yaml:6: there is no key file here.",
        ),
        (
            "components: [{name: a, files: [a.yaml], needs: [b]}]",
            "a needs b, which is no component",
        ),
        (
            "components: [{name: a, files: [x], needs: [b]}, {name: b, files: [x], needs: [a]}]",
            "a and b go round in a circle",
        ),
        ("components: [{name: a}]", "component a: it needs files"),
        (
            "components: [{name: a, files: [absent.yaml]}]",
            "demo/absent.yaml: no file matches",
        ),
        (
            "components: [{name: a, files: [../../etc/*]}]",
            "is outside the bundle",
        ),
        (
            "components: [{name: a, kustomize: /etc}]",
            "is outside the bundle",
        ),
        ("components: [{name: a, use: ./}]", "demo uses demo"),
        (
            "components: [{name: a, files: [a.yaml], patches: [{target: {kind: Pod}}]}]",
            "patch 1 matches no object",
        ),
        (
            "components: [{name: a, files: [a.yaml], patches: [{replace: {old: new}}]}]",
            "patch 1 finds no old",
        ),
        (
            "values: {a: {}, b: {secret: true}}\ncomponents: [{name: a, files: [a.yaml]}]",
            "demo needs a value for a and b.",
        ),
    ] {
        let message = render(bundle, &[("a.yaml", MAP)], &[]).unwrap_err().message;
        assert!(message.contains(expected), "{bundle} gave {message}");
    }
}

#[test]
fn needs_order_components_and_pass_through_absent_ones() {
    let bundle = "components:\n- {name: c, needs: [b], files: [a.yaml]}\n- {name: b, needs: [a], when: 'false', files: [absent]}\n- {name: a, files: [a.yaml]}";
    let stack = render(bundle, &[("a.yaml", MAP)], &[]).unwrap();
    let order: Vec<_> = stack
        .components
        .iter()
        .map(|component| json!([component.name, component.needs]))
        .collect();
    assert_eq!(json!(order), json!([["a", []], ["c", ["a"]]]));
    assert_eq!(
        (stack.objects().count(), stack.findings.len()),
        (1, 0),
        "identical duplicates collapse"
    );
}

#[test]
fn differing_duplicates_are_a_certain_finding() {
    let other = MAP.replace("settings", "settings, namespace: default") + "data: {a: b}";
    let stack = render(
        "components: [{name: a, files: ['*.yaml']}]",
        &[("a.yaml", MAP), ("b.yaml", &other)],
        &[],
    )
    .unwrap();
    let [finding] = stack.findings.as_slice() else {
        panic!("{:?}", stack.findings)
    };
    assert!(finding.is_certain());
    assert_eq!(
        finding.evidence,
        ["first at demo/a.yaml:1", "again at demo/b.yaml:1"]
    );
}

/// A cluster that has everything, and one record.
struct Equipped(Recorded);

impl RenderEnv for Equipped {
    fn records<'a>(
        &'a self,
        _: Option<&'a str>,
        name: &'a str,
    ) -> futures::future::LocalBoxFuture<'a, Result<Vec<Recorded>>> {
        Box::pin(async move { Ok(Vec::from_iter((name == "demo").then(|| self.0.clone()))) })
    }

    fn has<'a>(&'a self, _: &'a Unless) -> futures::future::LocalBoxFuture<'a, Result<bool>> {
        Box::pin(async { Ok(true) })
    }
}

#[test]
fn unless_skips_without_downloading_but_never_our_own() {
    let bundle = "components:\n- {name: ours, unless: {network: true}, files: [a.yaml]}\n\
        - {name: theirs, unless: {api: a.b}, url: 'https://absent.invalid/a.yaml'}\n- {name: used, unless: {api: a.b}, use: cert-manager}";
    let host = Equipped(Recorded {
        namespace: "shop".into(),
        components: ["ours".into()].into(),
        ..Recorded::default()
    });
    let stack = render_on(&host, bundle, &[("a.yaml", MAP)], &[]).unwrap();
    assert_eq!(stack.id.namespace, "shop");
    assert_eq!(
        stack
            .components
            .iter()
            .map(|component| component.skipped.is_some())
            .collect::<Vec<_>>(),
        [false, true, true]
    );
}

#[test]
fn images_have_one_place_each_in_another_registry() {
    for (image, expected) in [
        ("nginx:1", "m.io/x/docker.io/library/nginx:1"),
        ("docker.io/nginx", "m.io/x/docker.io/library/nginx"),
        (
            "grafana/grafana@sha256:00",
            "m.io/x/docker.io/grafana/grafana@sha256:00",
        ),
        ("localhost:5000/a/b:1", "m.io/x/localhost-5000/a/b:1"),
        ("m.io/x/quay.io/a", "m.io/x/quay.io/a"),
        ("m.io/xy/a", "m.io/x/m.io/xy/a"),
    ] {
        assert_eq!(registry::relocated(image, "m.io/x"), expected);
    }
}

#[test]
fn an_archive_cannot_reach_outside_its_folder() {
    let archive = |name: &str, kind| {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_cksum();
        let mut builder = tar::Builder::new(Vec::new());
        builder.append(&header, &[][..]).unwrap();
        archive::unpack("a.tar", &builder.into_inner().unwrap(), &|_| true)
    };
    for name in ["../a.yaml", "/tmp/a.yaml", "top/../../a.yaml"] {
        assert!(
            archive(name, tar::EntryType::Regular)
                .unwrap_err()
                .message
                .contains("leads out"),
            "{name}"
        );
    }
    assert!(
        archive("top/a.yaml", tar::EntryType::Symlink)
            .unwrap_err()
            .message
            .contains("is a link")
    );
    assert!(
        archive("./top/a.yaml", tar::EntryType::Regular)
            .unwrap()
            .contains_key("a.yaml")
    );
    let url = "https://example.org/a/..%2F..%2F..%2Fetc/passwd"
        .parse()
        .unwrap();
    assert!(mirror::file("/mirror".as_ref(), &url).is_err());
}

/// For each object of the schema, its keys, and a document with an unknown key in that object's place.
fn probes(
    schema: &Value,
    at: &Value,
    wrap: &dyn Fn(Value) -> Value,
    found: &mut Vec<(BTreeSet<String>, Value)>,
) {
    let at = at
        .text("$ref")
        .strip_prefix('#')
        .map_or(at, |pointer| schema.pointer(pointer).unwrap());
    if at["additionalProperties"] == false {
        found.push((
            at.entries("properties")
                .map(|(key, _)| key.clone())
                .collect(),
            wrap(json!({"zzz": 0})),
        ));
    }
    at.entries("properties")
        .for_each(|(key, below)| probes(schema, below, &|inner| wrap(json!({key: inner})), found));
    if at["items"].is_object() {
        probes(schema, &at["items"], &|inner| wrap(json!([inner])), found);
    }
    if at["additionalProperties"].is_object() {
        probes(
            schema,
            &at["additionalProperties"],
            &|inner| wrap(json!({"any": inner})),
            found,
        );
    }
}

#[test]
fn the_published_schema_has_exactly_the_keys_that_are_read() {
    let schema: Value =
        serde_json::from_str(include_str!("../../docs/bundle.schema.json")).unwrap();
    let mut found = Vec::new();
    probes(&schema, &schema, &|document| document, &mut found);
    assert_eq!(found.len(), 11);
    for (keys, document) in found {
        let refusal = serde_json::from_value::<spec::Bundle>(document)
            .err()
            .unwrap()
            .to_string();
        assert_eq!(
            refusal
                .split('`')
                .skip(3)
                .step_by(2)
                .map(str::to_owned)
                .collect::<BTreeSet<_>>(),
            keys
        );
    }
}

#[test]
fn every_catalog_entry_is_well_formed_and_documented() {
    for name in catalog::names() {
        let entry = catalog::entry(name).unwrap();
        assert_eq!(entry.name, name);
        assert!(
            entry.uses.iter().all(|used| catalog::folder(used).is_ok()),
            "{name}"
        );
        assert!(
            include_str!("../../docs/catalog.md")
                .contains(&format!("| `{name}` | {} |", entry.version.unwrap())),
            "{name}"
        );
        assert!(
            include_str!("../../.github/workflows/catalog.yml").contains(&format!("entry: {name}")),
            "{name}"
        );
    }
}
