use super::{NODE, Printed, World, awaiting, cluster, plus};

/// A pod with more fields in its spec, which the scheduler has turned down with these words.
fn turned_down(spec: &str, reasons: &str) -> World {
    let pod = format!(
        "
kind: Pod
metadata: {{name: web}}
spec: {{containers: [{{name: app, resources: {{requests: {{cpu: '1'}}}}}}], {spec}}}
status:
  phase: Pending
  conditions: [{{type: PodScheduled, status: 'False', message: \"0/1 nodes are available: {reasons}\"}}]"
    );
    cluster(&[NODE, &pod])
}

fn affinity(rule: &str) -> String {
    let selector =
        "{matchLabels: {app: db}, matchExpressions: [{key: tier, operator: In, values: [a, b]}]}";
    let term = format!("{{topologyKey: zone, labelSelector: {selector}}}");
    format!("affinity: {{{rule}: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}")
}

#[test]
fn a_rule_about_other_pods_is_spelled_out() {
    let spread =
        "topologySpreadConstraints: [{topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]";
    let beside = turned_down(
        &affinity("podAffinity"),
        "1 node(s) didn't match pod affinity rules.",
    );
    let gated = "
kind: Pod
metadata: {name: db, labels: {app: db, tier: a}}
spec: {schedulingGates: [{name: example.org/quota}]}";

    let mut printed = Printed::default();
    printed.of(
        "no-node-fits",
        &turned_down(
            &affinity("podAntiAffinity"),
            "1 node(s) didn't match pod anti-affinity rules.",
        ),
    );
    printed.of("no-node-fits", &beside);
    printed.add("scheduling-gate", &awaiting(plus(beside, &[gated]), "Pod"));
    printed.of(
        "no-node-fits",
        &turned_down(
            spread,
            "1 node(s) didn't match pod topology spread constraints.",
        ),
    );
    printed.of(
        "no-node-fits",
        &turned_down("", "1 Insufficient cpu. preemption: none"),
    );
    printed.of(
        "no-node-fits",
        &turned_down("", "1 node(s) had something new."),
    );
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_volume_that_is_tied_to_other_nodes_is_named() {
    let pvc = "
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {volumeName: disk}
status: {phase: Bound}";
    let volume = "
kind: PersistentVolume
metadata: {name: disk}
spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, values: [b]}]}]}}}";
    let world = turned_down(
        "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]",
        "1 node(s) had volume node affinity conflict.",
    );

    let mut printed = Printed::default();
    printed.of("no-node-fits", &plus(world, &[pvc, volume]));
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_pod_that_no_scheduler_looks_at_is_explained() {
    let lease = "
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: kube-scheduler, namespace: kube-system}
spec: {renewTime: '2020-01-01T00:00:00Z'}";

    let mut printed = Printed::default();
    printed.of(
        "scheduler-missing",
        &cluster(&["{kind: Pod, metadata: {name: web}}", lease]),
    );
    printed.of(
        "scheduler-missing",
        &cluster(&["{kind: Pod, metadata: {name: web}, spec: {schedulerName: batch}}"]),
    );
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_node_says_why_it_is_down() {
    let mut printed = Printed::default();
    for (id, condition) in [
        (
            "node-not-ready",
            "{type: Ready, status: Unknown, message: Kubelet stopped posting node status.}",
        ),
        ("node-not-ready", "{type: DiskPressure, status: 'True'}"),
        (
            "pod-network",
            "{type: Ready, status: 'False', message: cni plugin not initialized}",
        ),
    ] {
        let node = format!(
            "{{kind: Node, metadata: {{name: one}}, status: {{conditions: [{condition}]}}}}"
        );
        printed.add(id, &awaiting(cluster(&[&node]), "Node"));
    }
    insta::assert_snapshot!(printed.0);
}
