use super::{NODE, Printed, awaiting, cluster};

const STATEFUL_SET: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, generation: 2}
spec: {replicas: 1}
status: {observedGeneration: 2, updateRevision: new}";

/// A pod of the StatefulSet, with more fields in its spec.
fn pod(name: &str, revision: &str, spec: &str) -> String {
    format!(
        "
kind: Pod
metadata: {{name: {name}, labels: {{controller-revision-hash: {revision}}}, ownerReferences: [{{uid: db}}]}}
spec: {{{spec}}}"
    )
}

fn job(spec: &str, condition: &str) -> String {
    format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: migrate}}, spec: {{{spec}}}, \
         status: {{conditions: [{condition}]}}}}"
    )
}

#[test]
fn a_rollout_that_stands_still_is_explained() {
    let paused =
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {paused: true}}";
    let unseen = STATEFUL_SET.replace("observedGeneration: 2", "observedGeneration: 1");
    let manual = STATEFUL_SET.replace("replicas: 1", "updateStrategy: {type: OnDelete}");
    let old = pod("db-0", "old", "schedulerName: batch");

    let mut printed = Printed::default();
    printed.add(
        "rollout-paused",
        &awaiting(cluster(&[paused]), "Deployment"),
    );
    printed.of("controllers-down", &cluster(&[&unseen]));
    printed.of("rollout-stuck", &cluster(&[STATEFUL_SET, &old]));
    printed.of("rollout-stuck", &cluster(&[&manual, &old]));
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_workload_has_one_finding_that_counts_its_other_pods() {
    let gated = "schedulingGates: [{name: example.org/quota}]";
    let serving = pod("db-0", "old", "nodeName: one")
        + "\nstatus: {conditions: [{type: Ready, status: 'True'}]}";
    let lost = pod("db-3", "new", "nodeName: gone");
    let world = cluster(&[
        NODE,
        STATEFUL_SET,
        &serving,
        &pod("db-1", "new", gated),
        &pod("db-2", "new", gated),
        &lost,
    ]);

    let mut printed = Printed::default();
    printed.of("node-not-ready", &world);
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_job_without_pods_says_why() {
    let late = job(
        "activeDeadlineSeconds: 30",
        "{type: Failed, status: 'True', reason: DeadlineExceeded}",
    );
    let tired = job(
        "",
        "{type: Failed, status: 'True', reason: BackoffLimitExceeded}",
    );
    let stopped = job(
        "",
        "{type: Failed, status: 'True', reason: PodFailurePolicy, message: exit code 3}",
    );
    let event = "
kind: Event
metadata: {name: warned}
involvedObject: {name: migrate-abcde}
message: the volume cannot be attached
lastTimestamp: $40s";

    let mut printed = Printed::default();
    printed.add(
        "rollout-paused",
        &awaiting(cluster(&[&job("suspend: true", "")]), "Job"),
    );
    printed.of("job-failed", &cluster(&[&late, event]));
    printed.of("job-failed", &cluster(&[&tired]));
    printed.of("job-failed", &cluster(&[&stopped]));
    insta::assert_snapshot!(printed.0);
}

#[test]
fn without_a_cause_the_deepest_object_is_shown() {
    let starting = pod("db-0", "new", "nodeName: one, containers: [{name: app}]")
        + "\nstatus: {containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]}";

    let mut printed = Printed::default();
    printed.add(
        "cause-unknown",
        &cluster(&[NODE, STATEFUL_SET, &starting]).diagnose(true),
    );
    insta::assert_snapshot!(printed.0);
}

#[test]
fn an_old_pod_is_blamed_only_for_room_that_it_could_free() {
    let deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}";
    let new_set = "{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: new, ownerReferences: [{uid: web}]}}";
    let old_set = new_set.replace(
        "name: new",
        "name: old, annotations: {deployment.kubernetes.io/revision: '1'}",
    );
    let old = "
kind: Pod
metadata: {name: web-old, ownerReferences: [{uid: old}]}
spec: {nodeName: one, containers: [{name: app, resources: {requests: {cpu: '2'}}}]}
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}";
    let new = "
kind: Pod
metadata: {name: web-new, ownerReferences: [{uid: new}]}
spec: {containers: [{name: app, resources: {requests: {cpu: 'CPU'}}}]}
status: {conditions: [{type: PodScheduled, status: 'False', message: 1 Insufficient cpu.}]}";

    for (cpu, is_blamed) in [("1", true), ("8", false)] {
        let world = cluster(&[
            NODE,
            deployment,
            new_set,
            &old_set,
            old,
            &new.replace("CPU", cpu),
        ]);
        let fix = world
            .shows("no-node-fits", &["previous version"])
            .fix
            .unwrap();
        assert_eq!(fix.contains("maxUnavailable"), is_blamed, "{fix}");
    }
}

#[test]
fn a_pod_that_its_node_has_stopped_or_cannot_hold_is_explained() {
    let evicted = "
kind: Pod
metadata: {name: web}
spec: {nodeName: one, containers: [{name: main}]}
status: {phase: Failed, reason: Evicted, message: 'The node was low on resource: memory.'}";
    let pending = "
kind: Pod
metadata: {name: web}
spec: {nodeName: one, runtimeClassName: sealed, containers: [{name: main}]}
status: {phase: Pending}";
    let event = "
kind: Event
metadata: {name: warned}
involvedObject: {uid: web}
reason: FailedCreatePodSandBox
message: no runtime for kata is configured
lastTimestamp: $40s";

    let mut printed = Printed::default();
    printed.add("pod-evicted", &awaiting(cluster(&[NODE, evicted]), "Pod"));
    printed.add(
        "sandbox-failed",
        &awaiting(cluster(&[NODE, pending, event]), "Pod"),
    );
    insta::assert_snapshot!(printed.0);
}
