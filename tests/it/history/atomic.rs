//! `install --rollback-on-failure`.

use super::{image_of, revisions};
use crate::support::*;

fn finding<'a>(document: &'a Value, id: &str) -> &'a Value {
    let mut findings = document["findings"].as_array().unwrap().iter();
    findings
        .find(|finding| finding["id"] == id)
        .unwrap_or_else(|| panic!("no {id} in {document:#}"))
}

fn stateful_set(image: &str) -> String {
    let mut set = parse_yaml(&deployment("db", image, &[])).remove(0);
    set["kind"] = json!("StatefulSet");
    set["spec"]["replicas"] = json!(2);
    document(&set)
}

#[test]
fn a_bad_upgrade_is_explained_and_undone_and_keeps_its_exit_code() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    sh.write(
        "app.yaml",
        deployment("web", "web:1", &[]) + &stateful_set("db:1"),
    );
    sh.run(format!("install app.yaml -n {ns}")).success();
    let untouched = ns.get("Pod", "db-0")["metadata"]["uid"].clone();

    sh.write(
        "app.yaml",
        deployment("web", "web:2", &[]) + &stateful_set("not-found:2") + &config_map("new", "a"),
    );
    let document = sh
        .run(format!("install app.yaml -n {ns} --atomic -o json"))
        .exits(1)
        .json();
    assert!(
        document["findings"][0]["cause"]
            .as_str()
            .unwrap()
            .contains("not-found:2"),
        "{document:#}"
    );
    assert_eq!(
        finding(&document, "rolled-back")["cause"],
        format!("{ns}/app is back at revision 1, and was seen working.")
    );

    assert_eq!(
        revisions(&sh, "app", &ns),
        ["1 install ready", "2 upgrade failed", "3 rollback ready"]
    );
    assert_eq!(image_of(&ns.get("Deployment", "web")), "web:1");
    assert_eq!(
        ns.get("Pod", "db-1")["spec"]["containers"][0]["image"],
        "db:1"
    );
    assert_eq!(ns.get("Pod", "db-0")["metadata"]["uid"], untouched);
    assert!(!ns.exists("ConfigMap", "new"));
    sh.run(format!("status app -n {ns}")).success();
}

#[test]
fn a_failed_first_install_is_removed_but_not_what_it_found() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    ns.apply(&config_map("theirs", "a"));
    sh.write(
        "app.yaml",
        config_map("theirs", "a") + &config_map("ours", "a") + &job("seed", "crash:1"),
    );
    for _ in 0..2 {
        let run = sh
            .run(format!(
                "install app.yaml -n {ns} --rollback-on-failure --take-over"
            ))
            .exits(1);
        let last = &run.stderr[run.stderr.find("What ").unwrap()..];
        insta::allow_duplicates! { super::snapshot_of("rolled_back", last, &ns); }
        assert!(
            ns.exists("ConfigMap", "theirs")
                && !ns.exists("ConfigMap", "ours")
                && !ns.exists("Job", "seed")
        );
        assert_eq!(ns.list("Secret"), [] as [Value; 0]);
    }
}

#[test]
fn a_rollback_that_fails_too_is_told_beside_the_first_cause() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    sh.write("app.yaml", config_map("settings", "a"));
    sh.run(format!("install app.yaml -n {ns}")).success();
    ns.delete("Secret", "hubwright.app.v1");

    sh.write(
        "app.yaml",
        config_map("settings", "b") + &job("seed", "crash:1"),
    );
    let run = sh
        .run(format!("install app.yaml -n {ns} --atomic"))
        .exits(1)
        .says("Job/seed");
    super::snapshot_of(
        "rollback_failed",
        &run.stderr[run.stderr.find("Going back").unwrap()..],
        &ns,
    );
}
