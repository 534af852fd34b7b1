use serde_json::json;

use super::{Printed, World, awaiting, cluster, control_plane, plus};
use crate::diagnose::{Scope, Symptom};
use crate::manifest::{Json, ObjectKey};

const WIDGET: &str = "{apiVersion: example.org/v1, kind: Widget, metadata: {name: main}}";
const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: widget-operator, generation: 1}
spec: {replicas: 1, template: {spec: {serviceAccountName: operator}}}
status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}";
const REPLICA_SET: &str = "
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: set, ownerReferences: [{uid: widget-operator}]}";
const POD: &str = "
kind: Pod
metadata: {name: operator-1, ownerReferences: [{uid: set}]}
spec: {nodeName: one, containers: [{name: app, image: 'operator:1'}]}
status:
  phase: Running
  conditions: [{type: Ready, status: 'True'}]
  containerStatuses: [{name: app, ready: true, state: {running: {startedAt: $50s}}}]";
const ROLE: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: operator}
rules: [{apiGroups: [example.org], resources: [widgets, widgets/status], verbs: [patch]}]";
const BINDING: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator}
roleRef: {kind: Role, name: operator}
subjects: [{kind: ServiceAccount, name: operator}]";

fn operator_logging(line: &str) -> World {
    let mut world = cluster(&[WIDGET, DEPLOYMENT, REPLICA_SET, POD, ROLE, BINDING]);
    let log = format!("E1225 10:00:00.0 1 a.go:1] {line}\n").repeat(2);
    world.logs = json!({"operator-1/app": log});
    world
}

fn denied(account: &str, scope: &str) -> World {
    operator_logging(&format!(
        "widgets.example.org is forbidden: User \"system:serviceaccount:shop:{account}\" cannot list resource \
         \"widgets\" in API group \"example.org\" {scope}"
    ))
}

#[test]
fn an_operator_that_does_not_act_is_explained() {
    let mut printed = Printed::default();
    printed.of("operator-missing", &cluster(&[WIDGET]));
    printed.of(
        "operator-error",
        &operator_logging("widget main: size is below the minimum"),
    );

    let mut stopped = cluster(&[WIDGET, DEPLOYMENT, ROLE, BINDING]);
    stopped.first("Deployment").set("spec.replicas", 0);
    printed.add("operator-stopped", &awaiting(stopped, "Widget"));

    let lease = "
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: widgets}
spec: {holderIdentity: operator-0_1234, leaseDurationSeconds: 137}";
    let mut following = plus(operator_logging(""), &[lease]);
    let log = "I1225 10:00:00.0 1 a.go:1] attempting to acquire leader lease shop/widgets...\n";
    following.logs = json!({"operator-1/app": log});
    printed.of("operator-not-leader", &following);

    printed.add(
        "cause-unknown",
        &operator_logging("").logging("").diagnose(true),
    );
    insta::assert_snapshot!(printed.0);
}

#[test]
fn an_operator_is_not_blamed_for_an_outage_or_a_lost_election() {
    let line = r#"widget main: Get "https://10.96.0.1:443/api/v1/pods": dial tcp 10.96.0.1:443: connect: connection refused"#;
    let mut world = plus(operator_logging(line), &[control_plane::API_SERVICE]);
    world.recovered_at = world.ago(5).parse().ok();
    world.shows(
        "operator-error",
        &["lost the API server in an outage", "connection refused"],
    );

    operator_logging(
        r#"Error initially creating lease lock: leases.coordination.k8s.io "widget-lock" already exists"#,
    )
    .shows_nothing();
}

#[test]
fn an_operator_of_operators_is_not_taken_for_the_one_that_is_missing() {
    let crd = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.org}
spec: {versions: [{name: v1, subresources: {status: {}}}]}
status: {conditions: [{type: Established, status: 'True'}]}";
    let of_platform = |line: &str| {
        let mut world = plus(operator_logging(line), &[crd]);
        world
            .first("Deployment")
            .set("metadata.name", "platform-operator");
        world.first("Role")["rules"] = json!([
            {"apiGroups": ["example.org"], "resources": ["widgets"], "verbs": ["create", "update"]},
            {"apiGroups": ["platform.io"], "resources": ["platforms/status"], "verbs": ["update"]},
        ]);
        world
    };
    let noise = "TLS handshake error from 10.244.0.1: bad certificate";
    of_platform(noise).shows(
        "operator-missing",
        &["platform-operator serves other kinds"],
    );

    let mut plain_status = of_platform(noise);
    plain_status.first("CustomResourceDefinition")["spec"]["versions"] = json!([{"name": "v1"}]);
    plain_status.shows("operator-error", &["bad certificate"]);

    let denial = "widgets.example.org \"main\" is forbidden: User \"system:serviceaccount:shop:operator\" cannot \
                  update resource \"widgets/status\" in API group \"example.org\" in the namespace \"shop\"";
    of_platform(denial).shows("operator-forbidden", &["widgets/status"]);

    let elsewhere = [
        DEPLOYMENT.replace("metadata: {", "metadata: {namespace: far, uid: far, "),
        ROLE.replace("kind: Role", "kind: ClusterRole"),
        BINDING.replace("kind: Role", "kind: ClusterRole").replace(
            "kind: ServiceAccount",
            "kind: ServiceAccount, namespace: far",
        ),
    ];
    plus(
        of_platform(noise),
        &elsewhere.each_ref().map(String::as_str),
    )
    .shows_nothing();
}

#[test]
fn a_missing_permission_is_granted_in_the_narrowest_place() {
    let here = "in the namespace \"shop\"";
    let mut printed = Printed::default();
    printed.of("operator-forbidden", &denied("operator", here));
    printed.of(
        "operator-forbidden",
        &denied("operator", "at the cluster scope"),
    );
    printed.of("operator-forbidden", &denied("default", here));

    let mut dangling = denied("operator", here);
    dangling
        .first("RoleBinding")
        .set("roleRef.name", "operater");
    printed.of("operator-forbidden", &dangling);

    let mut astray = denied("operator", here);
    astray.first("RoleBinding")["subjects"][0]["namespace"] = "system".into();
    printed.of("operator-forbidden", &astray);
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_resource_is_quoted_on_what_is_wrong_with_it() {
    let mut printed = Printed::default();
    for status in [
        "{phase: Failed, message: the bucket does not exist}",
        "{conditions: [{type: Invalid, status: 'True', reason: Size, message: size must be positive}]}",
        "{conditions: [{type: Ready, status: 'False', reason: CreateFailed}]}",
        "{parents: [{conditions: [{type: Accepted, status: 'False', message: no such gateway}]}]}",
        "{upload: {state: Rejected, reason: the file is too large}}",
    ] {
        printed.of("resource-failing", &cluster(&[&widget_with(status)]));
    }

    let definition = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.org}
status: {conditions: [{type: NamesAccepted, status: 'False', message: wg is already in use}]}";
    printed.of("resource-failing", &cluster(&[definition]));
    insta::assert_snapshot!(printed.0);
}

fn widget_with(status: &str) -> String {
    format!(
        "{{apiVersion: example.org/v1, kind: Widget, metadata: {{name: main}}, status: {status}}}"
    )
}

#[test]
fn a_child_is_found_by_label_by_name_or_from_a_list() {
    let paused = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent, generation: 2, labels: {example.org/widget: OWNER}}
spec: {paused: true}
status: {observedGeneration: 1}";
    let mut printed = Printed::default();
    for (status, owner) in [
        ("{ready: false}", "main"),
        ("{message: waiting for agent}", "other"),
        (
            "{relatedObjects: [{group: apps, resource: deployments, name: agent}]}",
            "other",
        ),
    ] {
        let world = cluster(&[&widget_with(status), &paused.replace("OWNER", owner)]);
        printed.add("rollout-paused", &awaiting(world, "Widget"));
    }
    insta::assert_snapshot!(printed.0);
}

#[test]
fn an_awaited_object_that_never_appears_is_named_with_its_near_miss() {
    let symptom = Symptom {
        key: ObjectKey::new("example.org", "Widget", Some("shop"), "mian"),
        live: None,
        reason: "does not exist".into(),
        refusal: None,
    };
    let findings = cluster(&[WIDGET]).explain(&[symptom], &Scope::new(), true);

    let mut printed = Printed::default();
    printed.add("object-missing", &findings);
    insta::assert_snapshot!(printed.0);
}
