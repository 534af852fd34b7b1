use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;

type Record = BTreeMap<String, Value>;

fn file(name: &str, values: Value) -> Given {
    let origin = Origin::File {
        name: name.into(),
        path: format!("/checkout/{name}"),
    };
    Given::map(origin, values.as_object().unwrap().clone())
}

fn set(argument: &str) -> Given {
    let flags = ValueFlags {
        set: vec![argument.into()],
        ..ValueFlags::default()
    };
    flags.settings(Grammar::Helm).unwrap().remove(1)
}

fn layered(record: &Record, given: impl IntoIterator<Item = Given>) -> Layers {
    let mut layers = Layers::from_record(record);
    for given in given {
        layers.add(given, Reuse::Usual);
    }
    layers
}

fn run(record: &Record, given: impl IntoIterator<Item = Given>) -> Record {
    layered(record, given).to_record()
}

fn values(record: &Record) -> Value {
    Layers::from_record(record).merged().into()
}

#[test]
fn a_file_that_is_given_again_replaces_only_what_it_gave() {
    let base = file("base.yaml", json!({"a": {"x": 1, "y": 1}}));
    let prod = file("prod.yaml", json!({"a": {"y": 2, "z": 2}, "debug": true}));
    let first = run(&Record::new(), [base, prod, set("b=3")]);
    assert_eq!(
        values(&first),
        json!({"a": {"x": 1, "y": 2, "z": 2}, "debug": true, "b": 3})
    );

    let second = run(&first, [file("prod.yaml", json!({"a": {"z": 4}}))]);
    assert_eq!(
        values(&second),
        json!({"a": {"x": 1, "y": 1, "z": 4}, "b": 3})
    );
    assert_eq!(
        json!(value_origins(&second)),
        json!({"a.x": "base.yaml", "a.y": "base.yaml", "a.z": "prod.yaml", "b": "--set"})
    );

    let emptied = run(
        &second,
        [file("prod.yaml", json!({})), file("base.yaml", json!({}))],
    );
    assert_eq!(values(&emptied), json!({"b": 3}));
}

#[test]
fn a_file_is_known_by_its_name_or_by_its_path() {
    let first = run(&Record::new(), [file("v.yaml", json!({"a": 1}))]);
    for (name, path, expected) in [
        ("v.yaml", "/elsewhere/v.yaml", json!({})),
        ("../v.yaml", "/checkout/v.yaml", json!({})),
        ("other/v.yaml", "/checkout/other/v.yaml", json!({"a": 1})),
    ] {
        let origin = Origin::File {
            name: name.into(),
            path: path.into(),
        };
        assert_eq!(values(&run(&first, [Given::map(origin, [])])), expected);
    }
}

#[test]
fn reuse_values_keeps_a_key_that_left_its_file() {
    let first = run(&Record::new(), [file("v.yaml", json!({"a": 1, "b": 1}))]);
    let mut layers = Layers::from_record(&first);
    layers.add(file("v.yaml", json!({"b": 2})), Reuse::Everything);
    let second = layers.to_record();
    assert_eq!(values(&second), json!({"a": 1, "b": 2}));
    assert_eq!(
        values(&run(&second, [file("v.yaml", json!({}))])),
        json!({})
    );
}

#[test]
fn an_overridden_flag_does_not_come_back() {
    let first = run(&Record::new(), [set("a=old")]);
    let second = run(&first, [file("v.yaml", json!({"a": "new"}))]);
    assert!(!json!(second).to_string().contains("old"));
    assert_eq!(
        values(&run(&second, [file("v.yaml", json!({}))])),
        json!({})
    );
}

#[test]
fn a_run_that_changes_no_value_leaves_the_record_as_it_is() {
    let given = || file("v.yaml", json!({"a": {"b": 1, "c": {}}, "d": null}));
    let first = run(&Record::new(), [given(), set("x=1,y=2")]);
    for again in [
        vec![],
        vec![given()],
        vec![set("x=1")],
        vec![given(), set("x=1,y=2")],
    ] {
        assert_eq!(run(&first, again), first);
    }
}

#[test]
fn a_record_loses_nothing_whatever_its_origins_say() {
    let plain: Record = [("a".into(), json!({"b": 1})), ("c".into(), json!(null))].into();
    assert_eq!(run(&plain, []), plain);
    assert_eq!(value_origins(&plain)["a.b"], "an earlier run");

    let stale = run(
        &Record::new(),
        [file("v.yaml", json!({"a": {"z": 1}, "gone": 1}))],
    );
    for origins in [
        stale["hubwright/origins"].clone(),
        json!(7),
        json!([{"origin": {"from": "?"}, "keys": {}}]),
    ] {
        let mut record = plain.clone();
        record.insert("hubwright/origins".into(), origins);
        assert_eq!(values(&record), json!(plain));
    }
}

#[test]
fn the_note_names_only_what_this_run_did_not_give() {
    let first = layered(
        &Record::new(),
        [file("v.yaml", json!({"a": 1})), set(r"b.c\.d=2,e=3")],
    );
    assert_eq!(first.reuse_note(|_| true), None);
    let note = layered(&first.to_record(), [set("e=3")])
        .reuse_note(|_| true)
        .unwrap();
    assert_eq!(
        note.cause,
        r"Reusing 2 recorded values: b.c\.d (from --set); a (from v.yaml)."
    );
}

#[test]
fn generated_values_outlast_a_run_that_is_dropped() {
    let mut good = run(&Record::new(), [set("a=1")]);
    let generated = Given::map(Origin::Generated, [("key".into(), json!("random"))]);
    let failed = run(&good, [set("a=2,b=2"), generated]);
    keep_generated(&mut good, &failed);
    assert_eq!(values(&good), json!({"a": 1, "key": "random"}));
    assert_eq!(value_origins(&good)["key"], "generated");
}

#[test]
fn what_helm_would_refuse_is_one_key_and_its_text() {
    for (argument, expected) in [("a=1,2", "1,2"), ("a={x", "{x"), ("a=x,,y", "x,,y")] {
        assert_eq!(
            values(&run(&Record::new(), [set(argument)])),
            json!({"a": expected})
        );
    }
    for argument in ["a", "a[x]=1", "a[65537]=1", "=1"] {
        let flags = ValueFlags {
            set: vec![argument.into()],
            ..ValueFlags::default()
        };
        assert!(flags.settings(Grammar::Helm).is_err(), "{argument}");
    }
}
