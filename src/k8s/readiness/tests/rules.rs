//! Ready rules, and what a CRD promises.

use super::*;

fn rule(fields: &str) -> ReadyRule {
    serde_yaml::from_str(&format!("{{kind: Thing, {fields}}}")).unwrap()
}

fn by(rule_fields: &str, live: &Value) -> Readiness {
    judge(live, Some(&rule(rule_fields)), &Expectation::default())
}

fn thing(status: Value) -> Value {
    object("example.org/v1", "Thing", json!({}), status)
}

#[test]
fn a_rule_is_for_the_objects_that_match_all_that_it_names() {
    let namespaced = ObjectKey::new("example.org", "Thing", Some("shop"), "a");
    for (fields, expected) in [
        ("", true),
        ("group: example.org, name: a, namespace: shop", true),
        ("group: example.com", false),
        ("name: b", false),
        ("namespace: lab", false),
    ] {
        assert_eq!(
            rule_is_for(&rule(fields), &namespaced),
            expected,
            "{fields}"
        );
    }

    let cluster_wide = ObjectKey::new("example.org", "Thing", None, "a");
    assert!(rule_is_for(&rule("namespace: lab"), &cluster_wide));
    let of_another_kind = ObjectKey::new("example.org", "Other", None, "a");
    assert!(!rule_is_for(&rule(""), &of_another_kind));
}

#[test]
fn an_unmet_rule_says_what_it_lacks() {
    let (condition, field) = (
        "conditions: {Done: 'True'}",
        "fields: {$.status.phase: Done}",
    );
    let stale =
        json!({"conditions": [{"type": "Done", "status": "True", "observedGeneration": 1}]});
    for (rule, status, reason) in [
        (condition, json!({}), "no status yet"),
        (condition, conditions(&[("Done", "False")]), "Done is False"),
        (condition, stale, "no current Done condition yet"),
        (field, json!({}), "no status yet"),
        (
            field,
            json!({"size": 1}),
            "$.status.phase is not as wanted yet",
        ),
        (
            field,
            json!({"phase": "New"}),
            r#"$.status.phase is "New", not "Done""#,
        ),
        (
            "fields: {$.spec.size: 1}",
            json!({}),
            "$.spec.size is not as wanted yet",
        ),
    ] {
        assert_eq!(
            by(rule, &thing(status)),
            Readiness::Progressing(reason.into())
        );
    }
}

#[test]
fn an_unmet_rule_never_quotes_a_secret() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "aGlkZGVu"}});
    let verdict = by("fields: {$.data.key: x}", &secret);
    assert_eq!(verdict.reason(), "$.data.key is not as wanted yet");
}

#[test]
fn an_empty_rule_frees_only_a_custom_resource_from_waiting() {
    let failing = thing(conditions(&[("Ready", "False")]));
    assert_eq!(by("", &failing), Readiness::Ready);

    let mut pod = object("v1", "Pod", json!({}), conditions(&[("Done", "True")]));
    pod.set("status.phase", "Pending");
    assert_eq!(by("", &pod).reason(), "not started");
    for rule in [
        "conditions: {Done: 'True'}",
        "fields: {$.status.phase: Pending}",
    ] {
        assert_eq!(by(rule, &pod), Readiness::Ready, "{rule}");
    }
}

#[test]
fn a_status_of_an_earlier_generation_is_not_believed() {
    for (observed, expected) in [(0, "ready"), (1, "progressing"), (2, "ready"), (3, "ready")] {
        let mut of_status = thing(conditions(&[("Ready", "True")]));
        let mut of_condition = of_status.clone();
        of_status.set("status.observedGeneration", observed);
        of_condition["status"]["conditions"][0]["observedGeneration"] = json!(observed);
        assert_eq!(word(&of(&of_status)), expected, "{observed}");
        assert_eq!(word(&of(&of_condition)), expected, "{observed}");
    }

    // No kubelet looks at a finished Pod again.
    let status = json!({"phase": "Succeeded", "observedGeneration": 1});
    assert_eq!(
        of(&object("v1", "Pod", json!({}), status)),
        Readiness::Ready
    );
}

#[test]
fn a_crd_promises_conditions_by_its_columns_or_with_its_operator_by_its_schema() {
    let column = json!({"name": "v1", "additionalPrinterColumns": [{"jsonPath": ".status.conditions[0].type"}]});
    let mut schema = json!({"name": "v1"});
    schema.set(
        "schema.openAPIV3Schema.properties.status.properties.conditions",
        json!({}),
    );
    let mut of_another_version = schema.clone();
    of_another_version.set("name", "v2");

    let (nothing, some) = (Expectation::Nothing, Expectation::Conditions);
    for (version, alone, with_operator) in [
        (column, &some, &some),
        (schema, &nothing, &some),
        (of_another_version, &nothing, &nothing),
        (json!({"name": "v1"}), &nothing, &nothing),
    ] {
        let crd = json!({"spec": {"versions": [version]}});
        assert_eq!(Expectation::from_crd(&crd, "v1"), *alone, "{crd}");
        assert_eq!(
            Expectation::with_operator(&crd, "v1"),
            *with_operator,
            "{crd}"
        );
    }

    assert_eq!(
        judge(&thing(json!({})), None, &some).reason(),
        "no status yet"
    );
    let looked_at = thing(conditions(&[("Synced", "True")]));
    assert_eq!(word(&judge(&looked_at, None, &some)), "unverified");
}

#[test]
fn only_kinds_with_no_status_are_ready_once_applied() {
    for (group, kind, expected) in [
        ("", "ConfigMap", true),
        ("apps", "Deployment", false),
        ("example.org", "Thing", false),
        ("monitoring.coreos.com", "ServiceMonitor", true),
        (
            "operator.open-cluster-management.io",
            "ClusterManager",
            false,
        ),
    ] {
        let key = ObjectKey::new(group, kind, None, "a");
        assert_eq!(is_ready_once_applied(&key), expected, "{kind}");
    }
}
