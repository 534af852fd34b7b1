use super::{Printed, awaiting, cluster, refusing};

const HELD: &str = "
kind: ConfigMap
metadata: {name: held, deletionTimestamp: $70s, finalizers: [example.org/clean-up]}";
const ALSO_HELD: &str = "
kind: ConfigMap
metadata: {name: held-too, deletionTimestamp: $70s, finalizers: [example.org/clean-up]}";
const CONTROLLER: [&str; 3] = [
    "
apiVersion: apps/v1
kind: Deployment
metadata: {name: cleaner, generation: 1}
spec: {template: {spec: {serviceAccountName: cleaner}}}
status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}",
    "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cleaner}
rules: [{apiGroups: [example.org], resources: [widgets], verbs: [get]}]",
    "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cleaner}
roleRef: {kind: ClusterRole, name: cleaner}
subjects: [{kind: ServiceAccount, namespace: shop, name: cleaner}]",
];

fn namespace(condition: &str, message: &str) -> String {
    format!(
        "
kind: Namespace
metadata: {{name: shop, deletionTimestamp: $70s}}
status: {{conditions: [{{type: {condition}, status: 'True', message: '{message}'}}]}}"
    )
}

#[test]
fn what_holds_an_object_is_named() {
    let pvc = "
kind: PersistentVolumeClaim
metadata: {name: data, deletionTimestamp: $20s, finalizers: [kubernetes.io/pvc-protection]}";
    let user = "
kind: Pod
metadata: {name: db}
spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}";
    let [deployment, role, binding] = CONTROLLER;

    let mut printed = Printed::default();
    printed.of("finalizer-stuck", &cluster(&[HELD]));
    printed.of(
        "finalizer-stuck",
        &cluster(&[HELD, deployment, role, binding]),
    );
    printed.add(
        "deletion-blocked",
        &awaiting(cluster(&[pvc, user]), "PersistentVolumeClaim"),
    );

    let slow = "
kind: Pod
metadata: {name: slow, deletionTimestamp: $-200s, deletionGracePeriodSeconds: 300}";
    printed.add("deletion-blocked", &cluster(&[slow]).diagnose(true));
    insta::assert_snapshot!(printed.0);
}

#[test]
fn what_holds_a_namespace_is_named() {
    let full = namespace(
        "NamespaceContentRemaining",
        "Some resources are remaining: configmaps. has 2 resource instances",
    );
    let failing = namespace("NamespaceDeletionContentFailure", "etcd is full");
    let blind = namespace("NamespaceDeletionDiscoveryFailure", "stale GroupVersion");
    let api = "
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.example.org}
spec: {service: {namespace: gone, name: api}}
status: {conditions: [{type: Available, status: 'False'}]}";
    let refusal = "unable to create new content in namespace shop because it is being terminated";

    let mut printed = Printed::default();
    printed.add(
        "finalizer-stuck",
        &awaiting(cluster(&[&full, HELD, ALSO_HELD]), "Namespace"),
    );
    printed.of("deletion-blocked", &cluster(&[&failing]));
    printed.add(
        "api-service-down",
        &awaiting(cluster(&[&blind, api]), "Namespace"),
    );
    printed.add(
        "deletion-blocked",
        &refusing(&cluster(&[&failing]), refusal),
    );
    insta::assert_snapshot!(printed.0);
}
