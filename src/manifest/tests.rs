use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::finding::Severity;

const SERVICE: &str = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n  labels:\n    app.kubernetes.io/name: caf\u{e9}\n\
    spec:\n  ports:\n  - port: 80\n  - port: 81\n    name: admin\n";

fn value(yaml: &str) -> Value {
    parse_values("f", yaml.as_bytes()).unwrap().remove(0)
}

fn refusal(text: impl AsRef<[u8]>) -> String {
    parse("f.yaml", text.as_ref()).unwrap_err().message
}

#[test]
fn reads_as_kubectl_does_where_serde_yaml_does_not() {
    let yaml = "base: &base {a: 1, b: 2}\nmode: 0644\nswitches: [yes, on, No]\nmerged: {<<: *base, b: 3}\n";
    let ours = json!({"base": {"a": 1, "b": 2}, "mode": 420, "switches": [true, true, false], "merged": {"a": 1, "b": 3}});
    assert_eq!(value(yaml), ours);
    let theirs: Value = serde_yaml::from_str(yaml).unwrap();
    assert_eq!(
        (&theirs["mode"], &theirs["switches"][0]),
        (&json!("0644"), &json!("yes"))
    );
    assert!(theirs["merged"]["<<"].is_object());
    assert_eq!(serde_yaml::to_string(&json!("on")).unwrap(), "on\n");
    assert_eq!(value(&to_yaml(&json!(["on"]))), json!(["on"]));
}

#[test]
fn scalars_have_kubectls_types() {
    let yaml = "[0x1F, 0o17, 1_000, 089, 2.0, 1e3, .5, -0b11, 1.2.3, 2024-01-01, 12:30, tRUE, !!str 1, !!int '2', '3', 1e999, +, ~]";
    let expected = json!([
        31,
        15,
        1000,
        89,
        2,
        1000,
        0.5,
        -3,
        "1.2.3",
        "2024-01-01",
        "12:30",
        "tRUE",
        "1",
        2,
        "3",
        "1e999",
        "+",
        null
    ]);
    assert_eq!(value(yaml), expected);
    assert_eq!(value("{on: 1, 80: 2}"), json!({"true": 1, "80": 2}));
    assert_eq!(value("{a: 1, <<: [{a: 2}, {a: 3}]}"), json!({"a": 2}));
}

#[test]
fn every_way_of_saving_gives_the_same_object() {
    let expected = parse("f", SERVICE.as_bytes()).unwrap().remove(0).value;
    let marked = format!("\u{feff}{}", SERVICE.replace('\n', "\r\n"));
    let forms: [Vec<u8>; 7] = [
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("---\n--- # note\n# only a comment\n---\n\u{feff}{SERVICE}...\n---\nnull\n").into(),
        format!("{expected:#}").replace("  ", "\t").replace('\u{e9}', "\\u00e9").into(),
        json!({"apiVersion": "v1", "kind": "List", "items": [expected]}).to_string().into(),
        json!({"apiVersion": "v1", "kind": "ServiceList", "items": [{"metadata": expected["metadata"], "spec": expected["spec"]}]})
            .to_string()
            .into(),
    ];
    for form in forms {
        let values: Vec<_> = parse("f", &form)
            .unwrap()
            .into_iter()
            .map(|object| object.value)
            .collect();
        assert_eq!(values, std::slice::from_ref(&expected));
    }
    let stream = parse(
        "f",
        format!("{expected}{expected}\n\n{expected}").as_bytes(),
    )
    .unwrap();
    assert_eq!(
        stream
            .iter()
            .map(|object| object.origin.line)
            .collect::<Vec<_>>(),
        [1, 1, 3]
    );
    assert_eq!(
        value(r#"{"a": "\ud83d\ude00\/"}"#),
        json!({"a": "\u{1f600}/"})
    );
}

#[test]
fn fields_know_their_lines() {
    let object = parse("f", format!("# one\n---\n{SERVICE}").as_bytes())
        .unwrap()
        .remove(0);
    let paths = [
        "",
        "spec.ports[1].name",
        ".spec.ports[0].absent",
        "metadata.labels.app.kubernetes.io/name",
        "status",
    ];
    assert_eq!(
        paths.map(|path| object.origin_of(path).line),
        [3, 13, 11, 8, 3]
    );
    let list = format!("kind: List\nitems:\n- {}", SERVICE.replace('\n', "\n  "));
    assert_eq!(
        parse("f", list.as_bytes()).unwrap()[0]
            .origin_of("spec.ports[1].name")
            .line,
        13
    );
}

#[test]
fn a_duplicate_key_is_a_finding_without_its_values() {
    let mut reader = Reader::default();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s, name: s}\nstringData:\n  pw: hunter2\n  pw: hunter3\n";
    assert_eq!(
        reader.read("f", secret.as_bytes()).unwrap()[0].value["stringData"]["pw"],
        "hunter3"
    );
    let found: Vec<_> = reader
        .findings
        .iter()
        .map(|found| (found.severity, found.origin.clone().unwrap().line))
        .collect();
    assert_eq!(found, [(Severity::Note, 3), (Severity::Certain, 6)]);
    assert!(!format!("{:?}", reader.findings).contains("hunter"));
}

#[test]
fn mistakes_get_their_cause_and_line() {
    for (text, expected) in [
        ("\n<!DOCTYPE html>\n<html>", "f.yaml:2: this is a web page"),
        (
            "apiVersion:\u{a0}v1\nkind:\u{a0}Pod\n",
            "f.yaml:1: a no-break space",
        ),
        ("// note\n{}", "f.yaml:1: JSON and YAML have no comments"),
        ("404: Not Found", "f.yaml:1: this is a web server's error"),
        ("kind: Pod\nmetadata:\n\tname: a\n", "f.yaml:3: a tab"),
        (
            "kind: Pod\nmetadata:\n\u{a0}\u{a0}name: a\n",
            "f.yaml:3: a no-break space",
        ),
        (
            "kind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n",
            "f.yaml:3: this is a template",
        ),
        (
            "kind: Pod\nmetadata:\n  name: {{ name }}-web\n",
            "f.yaml:3: this is a template",
        ),
        (
            "{{- if .Values.on }}\nkind: Pod\n{{- end }}\n",
            "f.yaml:1: this is a template",
        ),
        (
            "kind: Pod\n<<<<<<< HEAD\na: 1\n",
            "f.yaml:2: this is a merge conflict",
        ),
        (
            "apiVersion: v1\nkind: Pod\nmetadata:\n  name: 12\n",
            "f.yaml:4: metadata.name must be text",
        ),
        (
            "---\nkind: Pod\n",
            "f.yaml:2: this object has no apiVersion",
        ),
    ] {
        assert!(
            refusal(text).starts_with(expected),
            "{text:?} gave {}",
            refusal(text)
        );
    }
    assert!(refusal(b"a: 1\nb: caf\xe9\n").starts_with("f.yaml:2: this is not UTF-8"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}, *a{m}]\n", m = n - 1))
        .collect();
    assert!(refusal(format!("a0: &a0 x\n{laughs}")).contains("aliases expand"));
    let tower: String = (1..200)
        .map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))
        .collect();
    for deep in [
        "[".repeat(100_000),
        "- ".repeat(100_000),
        "{\"a\":".repeat(100_000),
        format!("a0: &a0 x\n{tower}"),
    ] {
        assert!(refusal(&deep).contains("100 levels"), "{}", refusal(&deep));
    }
    assert!(
        refusal("{apiVersion: v1, kind: A, metadata: {name: a}}\n---\n".repeat(10_001))
            .contains("10000 objects")
    );
    assert!(refusal(vec![b' '; MAX_BYTES + 1]).contains("64 MiB"));
}

const PIECES: &[&str] = &[
    "a",
    " ",
    "  ",
    "\n",
    "\n",
    "\r",
    "\t",
    ": ",
    "- ",
    "#",
    "'",
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    "&x ",
    "*x",
    "<<",
    "|",
    ">",
    "---",
    "...",
    "?",
    "!!binary ",
    "0",
    "1",
    "_",
    "e",
    ".",
    "-",
    "x",
    "y",
    "no",
    "~",
    "%",
    "\u{85}",
    "\u{a0}",
    "\u{feff}",
    "\u{2028}",
    "\u{1b}",
    "\u{e9}",
    "kind: List\n",
    "items",
    "metadata",
];

fn awkward_text() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 0..9).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damaged_input_gives_whole_objects_or_names_the_file(at in 0..SERVICE.len(), damage in awkward_text(), noise: Vec<u8>) {
        let (head, tail) = SERVICE.as_bytes().split_at(at);
        for input in [[head, damage.as_bytes(), tail].concat(), [head, &noise].concat(), damage.repeat(3).into(), noise] {
            match parse("f.yaml", &input) {
                Ok(objects) => prop_assert!(objects.iter().all(|object| !object.value.name().is_empty())),
                Err(failure) => prop_assert!(failure.message.starts_with("f.yaml")),
            }
        }
    }

    #[test]
    fn what_is_written_reads_back_the_same(key in awkward_text(), text in awkward_text()) {
        let original = json!({"a": {key: text}, "b": [text, {}, [], null, 1.5]});
        prop_assert_eq!(parse_values("f", to_yaml(&original).as_bytes()).ok(), Some(vec![original]));
    }
}
