//! `check --offline`, with no kubeconfig.

use super::*;

fn offline(yaml: &str) -> Outcome {
    check(&Shell::offline(), yaml, "--offline -n shop")
}

fn web(spec: Value, container: Value) -> String {
    document(&workload("Deployment", "web", spec, container))
}

#[test]
fn a_faulty_field_is_given_with_what_was_meant() {
    let port = json!({"containerPort": 53});
    for (spec, container, id, words) in [
        (
            json!({}),
            json!({"imagePullpolicy": "Always"}),
            "unknown-field",
            "Did you mean imagePullPolicy?",
        ),
        (
            json!({}),
            json!({"flavour": "mint"}),
            "unknown-field",
            "containers[0].flavour",
        ),
        (
            json!({"replicas": 2}),
            json!({}),
            "misplaced-field",
            "Move replicas under spec.",
        ),
        (
            json!({"ports": [port]}),
            json!({}),
            "misplaced-field",
            "under spec.template.spec.containers[].",
        ),
        (
            json!({}),
            json!({"limits": {"cpu": 1}}),
            "misplaced-field",
            "containers[0].resources.",
        ),
        (
            json!({}),
            json!({"nodeSelector": {"a": "b"}}),
            "misplaced-field",
            "under spec.template.spec.",
        ),
        (
            json!({}),
            json!({"env": [{"name": "A", "value": 1}]}),
            "wrong-type",
            "Put it in quotes",
        ),
        (
            json!({}),
            json!({"ports": [{"containerPort": "80"}]}),
            "wrong-type",
            "Remove the quotes",
        ),
        (
            json!({}),
            json!({"ports": port}),
            "wrong-type",
            "must be a list",
        ),
        (
            json!({}),
            json!({"resources": {"limits": {"memory": "2GB"}}}),
            "wrong-type",
            "must be a quantity",
        ),
        (
            json!({}),
            json!({"env": [{"name": "A"}, {"name": "A"}]}),
            "duplicate-entry",
            "name A",
        ),
        (
            json!({}),
            json!({"volumeMounts": [{"name": "tls", "mountPath": "/a"}]}),
            "mount-without-volume",
            "tls",
        ),
        (
            json!({}),
            json!({"image": "<OPERATOR_IMG>"}),
            "placeholder",
            "<OPERATOR_IMG>",
        ),
        (
            json!({}),
            json!({"image": "registry.test/app:${TAG}"}),
            "placeholder",
            "${TAG}",
        ),
    ] {
        offline(&web(spec, container))
            .refuses(&[id])
            .stderr_has(words)
            .stderr_has("stack.yaml:");
    }
    let over_udp = json!({"containerPort": 53, "protocol": "UDP"});
    offline(&web(
        json!({"volumes": null}),
        json!({"ports": [port, over_udp], "resources": {"limits": {"cpu": 0.5}}}),
    ))
    .warns(&[]);
}

#[test]
fn one_run_gives_every_finding_with_its_line() {
    let yaml = "\
apiVersion: batch/v1beta1
kind: CronJob
metadata: {name: nightly}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: not base64 at all
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agnet}}
    spec:
      containers:
        - name: main
          image: registry.test/agent
";
    let outcome = offline(yaml).refuses(&["api-removed", "selector-mismatch", "wrong-type"]);
    assert_eq!(outcome.ids("may-heal"), ["floating-tag"]);
    let outcome = outcome
        .says("apiVersion: batch/v1,")
        .never_says("not base64 at all");
    [
        "stack.yaml:1)",
        "stack.yaml:9)",
        "stack.yaml:15)",
        "stack.yaml:21)",
    ]
    .into_iter()
    .fold(outcome, Outcome::stderr_has);
}

#[test]
fn a_custom_resource_is_held_to_the_crd_beside_it() {
    let fields = json!({
        "size": {"type": "integer", "minimum": 1},
        "mode": {"type": "string", "enum": ["Fast", "Safe"], "default": "Safe"},
        "host": {"type": "string", "pattern": "^[a-z.]+$"},
        "extra": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    });
    let spec = json!({"type": "object", "required": ["size", "mode"], "properties": fields});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "pools.example.org"},
        "spec": {"group": "example.org", "scope": "Namespaced", "names": {"kind": "Pool", "plural": "pools"}, "versions": [version]},
    });
    let pool = |spec| {
        offline(&documents(&[
            crd.clone(),
            json!({"apiVersion": "example.org/v1", "kind": "Pool", "metadata": {"name": "a"}, "spec": spec}),
        ]))
    };
    pool(json!({"size": 1, "host": "a.b", "extra": {"any": ["thing"]}})).warns(&[]);
    pool(json!({"siez": 1}))
        .refuses(&["unknown-field"])
        .says("Did you mean size?");
    pool(json!({}))
        .refuses(&["invalid-value"])
        .says("spec.size is required");
    pool(json!({"size": 0, "mode": "fast", "host": "A"}))
        .refuses(&["invalid-value"; 3])
        .says("perhaps Fast");
}

#[test]
fn a_binding_for_another_namespace_is_a_warning() {
    let yaml = "\
{apiVersion: v1, kind: ServiceAccount, metadata: {name: server}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: server}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: server, namespace: argocd}]
";
    offline(yaml)
        .warns(&["binding-namespace"])
        .says("-n argocd");
    check(&Shell::offline(), yaml, "--offline -n argocd").warns(&[]);
}

#[test]
fn a_check_or_a_finding_can_be_skipped_by_name() {
    let (shell, yaml) = (
        Shell::offline(),
        web(json!({"replicas": 2}), json!({"image": "<IMAGE>"})),
    );
    check(&shell, &yaml, "--offline --skip-check placeholder").refuses(&["misplaced-field"]);
    check(&shell, &yaml, "--offline --skip-check all").warns(&[]);
    check(
        &shell.env("HUBWRIGHT_SKIP_CHECKS", "fields"),
        &yaml,
        "--offline --skip-check placeholders",
    )
    .warns(&[]);
    check(&shell, &yaml, "--offline --skip-check imagse")
        .exits(2)
        .says("did you mean images?");
    check(
        &shell.env("HUBWRIGHT_SKIP_CHECKS", "colours"),
        &yaml,
        "--offline",
    )
    .exits(2)
    .says("HUBWRIGHT_SKIP_CHECKS");
}
