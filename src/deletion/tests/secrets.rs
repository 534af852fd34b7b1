//! Values of which the cluster has the only copy.

use super::*;
use crate::deletion::secrets::{Overwrite, check_not_regenerated, filled_in, has_keys_set_by_hand};
use crate::stack::{Reading, SourceForm};

/// A Secret whose password is `old`, held by these managers.
fn stored(managers: &[&str]) -> Value {
    let secret = ours("Secret/a", "data: {password: b2xk, blank: ''}");
    managers.iter().fold(secret, |secret, manager| {
        held_by(secret, manager, &["data", "password"])
    })
}

#[test]
fn a_key_that_someone_else_filled_in_is_left_alone() {
    let stub = "stringData: {password: ''}";
    for (manifest, managers, is_left) in [
        ("", &["kubectl-create"][..], true),
        (stub, &["kubectl-patch"], true),
        (stub, &["an-operator"], true),
        (stub, &["hubwright", "kubectl-edit"], true),
        (stub, &[], true),
        (
            "stringData: {user: admin, password: ''}",
            &["kubectl-client-side-apply"],
            true,
        ),
        (
            "stringData: {user: admin}",
            &["kubectl-client-side-apply"],
            false,
        ),
        ("stringData: {user: admin}", &["kubectl-create"], true),
        ("", &["kubectl-client-side-apply"], true),
        (stub, &["hubwright"], false),
        ("stringData: {password: new}", &["kubectl-patch"], false),
    ] {
        let keys = filled_in(&ours("Secret/a", manifest), &stored(managers));
        assert_eq!(
            Vec::from_iter(keys),
            Vec::from_iter(is_left.then_some("password")),
            "{manifest} {managers:?}"
        );
    }
}

#[test]
fn a_secret_is_data_once_a_person_has_put_a_value_in_it() {
    for (live, is_data) in [
        (stored(&["kubectl-patch"]), true),
        (stored(&["kubectl-patch", "hubwright"]), false),
        (stored(&["an-operator"]), false),
        (stored(&["kubectl-patch", "helm"]), true),
        (
            annotated(stored(&["kubectl-patch"]), marks::HELM_RELEASE, "app"),
            true,
        ),
        (
            annotated(
                stored(&["kubectl-patch", "helm"]),
                marks::HELM_RELEASE,
                "app",
            ),
            false,
        ),
        (
            held_by(stored(&[]), "kubectl-patch", &["data", "blank"]),
            false,
        ),
    ] {
        assert_eq!(has_keys_set_by_hand(&live), is_data, "{live}");
    }
}

#[test]
fn a_generated_value_never_replaces_one_that_is_in_use() {
    const RECORDED: bool = true;
    let secret = |password: &str| {
        ours(
            "Secret/a",
            &format!("stringData: {{password: '{password}', blank: new}}"),
        )
    };
    let settings = |text: &str| ours("ConfigMap/a", &format!("data: {{url: {text}}}"));
    let (bundle, chart) = (SourceForm::Bundle, SourceForm::Chart);
    let (kept, foreign) = (stored(&[]), theirs("Secret/a", "data: {password: b2xk}"));

    for (form, generated, manifest, live, is_recorded, is_refused) in [
        (bundle, &["new"][..], secret("new"), &kept, !RECORDED, true),
        (
            bundle,
            &["new"],
            secret("a-hash-of-it"),
            &kept,
            !RECORDED,
            true,
        ),
        (bundle, &["new"], secret("old"), &kept, !RECORDED, false),
        (bundle, &["new"], secret(""), &kept, !RECORDED, false),
        (bundle, &[], secret("given"), &kept, !RECORDED, false),
        (bundle, &["new"], secret("new"), &kept, RECORDED, true),
        (bundle, &["new"], secret("given"), &kept, RECORDED, false),
        (
            bundle,
            &["new"],
            settings("db/new"),
            &settings("db/old"),
            !RECORDED,
            true,
        ),
        (
            bundle,
            &["new"],
            settings("db/new"),
            &settings("db/old"),
            RECORDED,
            false,
        ),
        (
            bundle,
            &["new"],
            settings("db"),
            &settings("db/old"),
            !RECORDED,
            false,
        ),
        (chart, &[], secret("random"), &kept, !RECORDED, true),
        (chart, &[], secret("random"), &kept, RECORDED, false),
        (chart, &[], secret("given"), &foreign, !RECORDED, false),
    ] {
        let mut reading = Reading::default();
        reading.provenance.form = form;
        let overwrite = Overwrite {
            install: &install(),
            reading: &reading,
            generated,
            manifest: &manifest,
            live,
            is_recorded,
        };
        let refusal = check_not_regenerated(&overwrite);
        assert_eq!(
            refusal.is_err(),
            is_refused,
            "{form:?} {manifest} {is_recorded}"
        );
    }
}
