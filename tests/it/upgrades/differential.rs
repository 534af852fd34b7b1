//! For random pairs of versions: upgrading equals installing afresh, and `diff` foretold the change.
//!
//! `UPGRADE_PAIRS` sets the number of pairs for each first installer, and `UPGRADE_SEED` the seed.

use std::collections::BTreeMap;

use super::versions::{KINDS, Versions};
use super::*;

/// How many pairs go into one run of the binary.
const BATCH: usize = 250;
/// The server picks these, and picks anew in a dry run.
const ALLOCATED: [&str; 4] = ["clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const UNCHECKED: &str = "install --no-wait --timeout 20m --skip-check all";

#[derive(Clone, Copy, Debug)]
enum Installer {
    Hubwright,
    Kubectl,
    KubectlServerSide,
    Helm,
}

#[test]
fn after_hubwright() {
    check_pairs(Installer::Hubwright);
}

#[test]
fn after_kubectl() {
    check_pairs(Installer::Kubectl);
}

#[test]
fn after_kubectl_server_side() {
    check_pairs(Installer::KubectlServerSide);
}

#[test]
fn after_helm() {
    if tools::find_or_skip("helm").is_some() {
        check_pairs(Installer::Helm);
    }
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |number| number.parse().expect(name))
}

fn check_pairs(installer: Installer) {
    if !tools::has_or_skip(
        24,
        "an apply that orders lists, and a ServiceAccount with no token",
    ) {
        return;
    }
    let (count, seed) = (setting("UPGRADE_PAIRS", 36), setting("UPGRADE_SEED", 1));
    let mut versions = Versions(fastrand::Rng::with_seed(seed as u64 * 4 + installer as u64));
    let mut pairs = Vec::new();
    for number in 0..count {
        let (kind, name) = (KINDS[number % KINDS.len()], format!("pair-{number}"));
        pairs.push([versions.object(kind, &name), versions.object(kind, &name)]);
    }

    for batch in pairs.chunks(BATCH) {
        let faults = faults_in(batch, installer);
        assert!(
            faults.is_empty(),
            "after {installer:?}, with seed {seed}:\n{}",
            faults.join("\n")
        );
    }
}

fn faults_in(pairs: &[[Value; 2]], installer: Installer) -> Vec<String> {
    let first: Vec<&Value> = pairs.iter().map(|[first, _]| first).collect();
    let second: Vec<&Value> = pairs.iter().map(|[_, second]| second).collect();
    let (app, fresh) = (App::new(), App::new());
    fresh.run(UNCHECKED, &second).success();
    let mut flags = "";
    match installer {
        Installer::Hubwright => drop(app.run(UNCHECKED, &first).success()),
        Installer::Kubectl => app.kubectl_apply("", &first),
        Installer::KubectlServerSide => app.kubectl_apply("--server-side", &first),
        Installer::Helm => {
            app.helm_install(&first);
            flags = "--take-over";
        }
    }

    let before = contents(&app);
    let diff = app
        .run(&format!("diff -o json --timeout 20m {flags}"), &second)
        .success()
        .json();
    let upgrade = format!("install --no-wait --timeout 20m --skip-check nodes {flags}");
    app.run(&upgrade, &second)
        .success()
        .never_says("added-by-hand");
    let (after, expected) = (contents(&app), contents(&fresh));
    app.run("diff --exit-code --timeout 20m", &second).success();

    let mut faults = Vec::new();
    for [first, second] in pairs {
        let name = name_of(second);
        let pair = format!("{name}\n  first: {first}\n  second: {second}");
        if after[name] != expected[name] {
            let extra = change(&expected[name], &after[name]);
            faults.push(format!("unlike a fresh install, by {extra:?}: {pair}"));
        }
        let (said, done) = (foretold(&diff, name), change(&before[name], &after[name]));
        if said != done {
            faults.push(format!(
                "diff said {said:?}, and the run did {done:?}: {pair}"
            ));
        }
    }
    faults
}

/// The pairs' objects by name, without what differs from one namespace or moment to the next.
fn contents(app: &App) -> BTreeMap<String, Value> {
    let mut contents = BTreeMap::new();
    for mut object in KINDS.iter().flat_map(|(_, kind)| app.ns.list(kind)) {
        let name = name_of(&object).to_owned();
        let metadata = object["metadata"].take();
        object["metadata"] =
            json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
        object["status"] = Value::Null;
        tidy(&mut object);
        contents.insert(name, object);
    }
    contents
}

fn tidy(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.values_mut().for_each(tidy);
            map.retain(|key, field| !is_incidental(key) && !field.is_null() && *field != json!({}));
        }
        Value::Array(items) => items.iter_mut().for_each(tidy),
        _ => {}
    }
}

fn is_incidental(key: &str) -> bool {
    let marks = [
        "hubwright/install",
        "deployment.kubernetes.io/revision",
        "deprecated.daemonset.template.generation",
    ];
    ALLOCATED.contains(&key) || marks.contains(&key)
}

/// How many more times each `key: value` line occurs after a change than before it.
type Change = BTreeMap<String, i32>;

fn change(before: &Value, after: &Value) -> Change {
    let mut change = Change::new();
    count_lines("", before, -1, &mut change);
    count_lines("", after, 1, &mut change);
    change.retain(|_, count| *count != 0);
    change
}

fn count_lines(key: &str, value: &Value, sign: i32, change: &mut Change) {
    match value {
        Value::Object(map) => map
            .iter()
            .for_each(|(key, field)| count_lines(key, field, sign, change)),
        Value::Array(items) => items
            .iter()
            .for_each(|item| count_lines("", item, sign, change)),
        _ => {
            let text = value.as_str().map_or(value.to_string(), str::to_owned);
            let is_masked = ["always", "first", "second", LAST_APPLIED].contains(&key);
            let shown = if is_masked { "masked" } else { &text };
            *change.entry(format!("{key}: {shown}")).or_default() += sign;
        }
    }
}

/// The same count, from the lines that `diff` added and removed.
fn foretold(diff: &Value, name: &str) -> Change {
    let mut differences = diff["differences"].as_array().unwrap().iter();
    let difference = differences.find(|difference| difference["name"] == name);
    let text = difference.map_or("", |difference| difference["diff"].as_str().unwrap());

    let mut change = Change::new();
    for line in text.lines() {
        let sign = match line.chars().next() {
            Some('+') => 1,
            Some('-') => -1,
            _ => continue,
        };
        let mut field: Value = serde_yaml::from_str(line[1..].trim_start()).unwrap();
        tidy(&mut field);
        let is_cluster_ip = field[0]
            .as_str()
            .is_some_and(|item| item.parse::<std::net::IpAddr>().is_ok());
        if !is_cluster_ip {
            count_lines("", &field, sign, &mut change);
        }
    }
    change.retain(|_, count| *count != 0);
    change
}
