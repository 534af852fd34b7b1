use std::collections::BTreeSet;

use futures::FutureExt;
use serde_json::{Value, json};

use super::loader::{Call, Loader};
use super::values::Grammar;
use super::*;
use crate::failure::Result;
use crate::manifest::Json;
use crate::source::{self, Files, Folder, RunContext};
use crate::stack::Stack;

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
        bundle::FILE.into(),
        format!("{HEAD}{bundle}").into_bytes().into(),
    );
    let set = settings.iter().map(ToString::to_string).collect();
    let given = ValueFlags {
        set,
        ..ValueFlags::default()
    }
    .settings(Grammar::OneKey)?;
    let request = Request::default();
    let mut loader = Loader::new(&request, host);
    bundle::load(
        &mut loader,
        Folder::in_memory("demo", files),
        &Call::default(),
        given,
    )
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

impl RunContext for Equipped {}

impl RenderEnv for Equipped {
    fn records<'a>(
        &'a self,
        _: Option<&'a str>,
        name: &'a str,
        _form: crate::stack::SourceForm,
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
fn merge_keys_work_and_change_no_other_meaning() {
    let bundle = "version: 1.10
x-common: &common {files: [a.yaml], namespace: one, needs: []}
x-other: &other {namespace: three, when: 'true'}
components:
- {name: a, <<: *common}
- name: b
  namespace: two
  <<: [*common, *other]
  patches:
  - merge:
      data: {word: 'no', number: 7, text: a b, none: ''}
      gone:
";
    let stack = render(bundle, &[("a.yaml", MAP)], &[]).unwrap();
    assert_eq!(stack.version.as_deref(), Some("1.10"));
    let namespaces: Vec<_> = stack
        .components
        .iter()
        .map(|part| &part.namespace)
        .collect();
    assert_eq!(json!(namespaces), json!(["one", "two"]));
    let patched = &stack.components[1].objects[0].value;
    assert_eq!(
        patched["data"],
        json!({"word": "no", "number": 7, "text": "a b", "none": ""})
    );
    assert_eq!(patched.get("gone"), None);

    let mistyped = bundle.replace("  patches:", "  patch:");
    let refusal = render(&mistyped, &[("a.yaml", MAP)], &[]).unwrap_err();
    assert_eq!(
        refusal.message,
        "demo/bundle.yaml:12: there is no key patch here."
    );
}

#[test]
fn a_word_that_a_manifest_would_read_otherwise_stays_text_and_is_named() {
    let bundle = "description: no
values: {mode: {default: 0400}, quoted: {default: 'no'}, plain: {default: true}}
components:
- name: a
  files: [a.yaml]
  patches: [{merge: {immutable: no}}]
";
    let stack = render(bundle, &[("a.yaml", MAP)], &[]).unwrap();
    assert_eq!(stack.objects().next().unwrap().value["immutable"], "no");
    let lines = stack
        .findings
        .iter()
        .map(|finding| finding.origin.as_ref().unwrap().line);
    assert_eq!(lines.collect::<Vec<_>>(), [5, 9]);
}

#[test]
fn a_template_error_in_the_bundle_has_its_line_and_the_way_to_escape() {
    let bundle = |text: &str| {
        format!(
            "components:\n- name: a\n  files: [a.yaml]\n  patches:\n  - merge:\n      note: \"{text}\""
        )
    };
    for text in ["{{ .Release.Name }}", "up {{ $value }}", "{{ typo }}"] {
        let refusal = render(&bundle(text), &[("a.yaml", MAP)], &[]).unwrap_err();
        assert!(
            refusal.message.starts_with("demo/bundle.yaml:9: "),
            "{}",
            refusal.message
        );
        assert!(refusal.fix.unwrap().contains("{% raw %}"));
    }
    let escaped = bundle("{% raw %}{{ .Release.Name }}{% endraw %}");
    let stack = render(&escaped, &[("a.yaml", MAP)], &[]).unwrap();
    assert_eq!(
        stack.objects().next().unwrap().value["note"],
        "{{ .Release.Name }}"
    );
}

#[test]
fn a_generated_value_is_recorded_as_such_and_is_not_called_reused() {
    let bundle = "values: {key: {generate: 8}, size: {default: 1}}\ncomponents: [{name: a, files: [a.yaml]}]";
    let first = render(bundle, &[("a.yaml", MAP)], &["size=2"]).unwrap();
    assert_eq!(
        json!(value_origins(&first.values)),
        json!({"key": "generated", "size": "--set"})
    );

    let host = Equipped(Recorded {
        namespace: "shop".into(),
        values: first.values.clone(),
        ..Recorded::default()
    });
    let second = render_on(&host, bundle, &[("a.yaml", MAP)], &[]).unwrap();
    assert_eq!(second.values, first.values);
    assert_eq!(
        second.findings[0].cause,
        "Reusing 1 recorded value: size (from --set)."
    );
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
        let refusal = serde_json::from_value::<bundle::BundleSpec>(document)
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
            bundle::read(&source::catalog::folder(name).unwrap())
                .unwrap()
                .warnings
                .is_empty(),
            "{name}"
        );
        assert!(
            entry
                .uses
                .iter()
                .all(|used| source::catalog::folder(used).is_ok()),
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
