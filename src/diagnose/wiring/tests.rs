use serde_json::Value;

use crate::finding::Finding;
use crate::manifest::{Json, ObjectKey};

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

fn deployment(name: &str, labels: &str, container: &str) -> Value {
    let template =
        format!("{{metadata: {{labels: {labels}}}, spec: {{containers: [{container}]}}}}");
    yaml(&format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{template: {template}}}}}"
    ))
}

fn service(name: &str, selector: &str, port: &str) -> Value {
    yaml(&format!(
        "{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{selector: {selector}, ports: [{port}]}}}}"
    ))
}

fn check(objects: &[Value]) -> Vec<Finding> {
    super::check(&objects.iter().collect::<Vec<_>>(), "shop")
}

/// The one warning, as printed.
#[track_caller]
fn warning(objects: &[Value]) -> String {
    let findings = check(objects);
    assert_eq!(findings.len(), 1, "{objects:?}");
    assert!(!findings[0].is_certain());
    crate::report::describe(&findings) + "\n\n"
}

#[test]
fn a_selector_that_nearly_matches_is_named_with_its_correction() {
    let web = deployment("web", "{app: web-shop, tier: front}", "{}");
    let mut printed = String::new();
    for (name, selector) in [
        ("front", "{app: wbe-shop}"),
        ("front", "{app: Web_Shop, tier: front}"),
        ("front", "{ap: web-shop}"),
        ("front", "{app.kubernetes.io/name: web-shop}"),
        ("web", "{app: storefront}"),
        ("web-svc", "{app: web-shop, env: prod}"),
    ] {
        printed += &warning(&[web.clone(), service(name, selector, "{port: 80}")]);
    }

    let mut elsewhere = service("web", "{app: web-shop}", "{port: 80}");
    elsewhere.set("metadata.namespace", "default");
    printed += &warning(&[web, elsewhere]);

    let mut unlabelled = deployment("web", "{}", "{}");
    unlabelled.set("metadata.labels", yaml("{app: web, tier: front}"));
    printed += &warning(&[
        unlabelled,
        service("web", "{app: web, tier: front}", "{port: 80}"),
    ]);
    insta::assert_snapshot!(printed);
}

#[test]
fn a_selector_for_pods_that_come_from_elsewhere_is_left_alone() {
    let db = deployment("db", "{app: postgres, shard: shard-a, version: v10}", "{}");
    for (name, selector) in [
        ("db", "{app: postgres}"),
        ("db", "{}"),
        ("db", "{app: postgres, role: master}"),
        (
            "db",
            "{app: postgres, statefulset.kubernetes.io/pod-name: db-0}",
        ),
        ("next", "{app: postgres, version: v11}"),
        ("other", "{app: postgres, shard: shard-b}"),
        ("operand", "{app: postgres-exporter}"),
    ] {
        let objects = [db.clone(), service(name, selector, "{port: 5432}")];
        assert_eq!(check(&objects), [], "{selector}");
    }
}

#[test]
fn a_target_port_that_nothing_declares_is_named() {
    let declaring = "{ports: [{name: http, containerPort: 8080}]}";
    let mut printed = String::new();
    for (container, port) in [
        (declaring, "{port: 80}"),
        (declaring, "{port: 80, targetPort: web}"),
        ("{}", "{port: 80, targetPort: http}"),
    ] {
        let web = deployment("web", "{app: web}", container);
        printed += &warning(&[web, service("web", "{app: web}", port)]);
    }
    insta::assert_snapshot!(printed);
}

#[test]
fn a_port_that_may_well_be_served_is_left_alone() {
    let config =
        yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: conf}, data: {a: 'listen 80;'}}");
    for (container, ports) in [
        ("{}", "{port: 80}"),
        (
            "{ports: [{name: metrics, containerPort: 8443}]}",
            "{port: 9443}",
        ),
        (
            "{ports: [{containerPort: 8080}]}",
            "{port: 80, targetPort: 8080}, {port: 9090}",
        ),
        (
            "{ports: [{containerPort: 53, protocol: UDP}]}",
            "{port: 80}",
        ),
        (
            "{ports: [{containerPort: 9090}], args: ['--listen=:80']}",
            "{port: 80}",
        ),
        (
            "{ports: [{containerPort: 9090}], readinessProbe: {tcpSocket: {port: 80}}}",
            "{port: 80}",
        ),
        (
            "{ports: [{containerPort: 9090}], envFrom: [{configMapRef: {name: conf}}]}",
            "{port: 80}",
        ),
    ] {
        let web = deployment("web", "{app: web}", container);
        let objects = [web, service("web", "{app: web}", ports), config.clone()];
        assert_eq!(check(&objects), [], "{container}");
    }
}

/// A server, its Service, and a webhook on new pods with these fields set.
fn injector(fields: &str) -> Vec<Value> {
    let mut configuration = yaml(
        "
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: injector}
webhooks:
- name: inject.example.org
  clientConfig: {service: {namespace: shop, name: injector}}
  rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]",
    );
    for (key, value) in yaml(fields).entries("") {
        configuration["webhooks"][0][key] = value.clone();
    }
    vec![
        configuration,
        deployment("injector", "{app: injector}", "{}"),
        service("injector", "{app: injector}", "{port: 443}"),
    ]
}

#[test]
fn a_webhook_that_must_admit_its_own_pod_is_named() {
    let own_namespace = "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}";
    let mut opted_in = injector("{namespaceSelector: {matchLabels: {inject: enabled}}}");
    opted_in.push(yaml(
        "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {inject: enabled}}}",
    ));

    assert_eq!(warning(&opted_in), warning(&injector("{}")));
    insta::assert_snapshot!(warning(&injector("{}")) + &warning(&injector(own_namespace)));
}

#[test]
fn a_webhook_that_spares_its_own_pod_or_may_do_so_is_left_alone() {
    for fields in [
        "{failurePolicy: Ignore}",
        "{objectSelector: {matchExpressions: [{key: app, operator: NotIn, values: [injector]}]}}",
        "{namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [shop]}]}}",
        "{namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}}",
        "{matchConditions: [{name: other, expression: 'false'}]}",
        "{rules: [{apiGroups: [''], apiVersions: [v1], operations: [DELETE], resources: [pods]}]}",
        "{rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]}",
    ] {
        assert_eq!(check(&injector(fields)), [], "{fields}");
    }
}

#[test]
fn one_typo_is_found_among_thousands_of_objects() {
    let mut objects = Vec::new();
    for number in 0..1500 {
        let labels = format!("{{app: unit-{number}, part-of: shop}}");
        objects.push(deployment(&format!("unit-{number}"), &labels, "{}"));
        objects.push(service(&format!("unit-{number}"), &labels, "{port: 80}"));
    }
    objects.push(service(
        "front",
        "{app: uint-1400, part-of: shop}",
        "{port: 80}",
    ));

    let findings = check(&objects);
    let front = ObjectKey::new("", "Service", Some("shop"), "front");
    assert_eq!(findings.len(), 1);
    assert_eq!(findings[0].subject, Some(front));
    assert!(findings[0].evidence[0].contains("Deployment/unit-1400"));
}
