use super::{NODE, World, cluster, plus, refusing};

pub const API_SERVICE: &str = "
kind: Service
metadata: {name: kubernetes, namespace: default}
spec: {clusterIP: 10.96.0.1, ports: [{port: 443}]}";

/// What OCM's operator logs as it exits.
fn lost_lease(address: &str) -> World {
    let log = format!(
        "E1231 22:29:53.350033       1 leaderelection.go:318] \"error retrieving resource lock\" \
         err=\"Get \\\"https://{address}/apis/coordination.k8s.io/v1/namespaces/shop/leases/lock?timeout=5s\\\": \
         dial tcp {address}: connect: connection refused\"\n\
         W1231 22:29:53.350162       1 leaderelection.go:84] leader election lost\n"
    );
    plus(World::captured("crash").logging(&log), &[API_SERVICE])
}

#[test]
fn a_crash_during_an_outage_is_put_down_to_it() {
    let mut world = lost_lease("10.96.0.1:443");
    world.recovered_at = Some(world.now);
    world.shows(
        "container-crashed",
        &["in an outage", "connection refused", "/readyz"],
    );
}

#[test]
fn with_no_outage_during_its_run_the_pod_network_is_suspect() {
    let mut world = lost_lease("10.96.0.1:443");
    world.shows("container-crashed", &["does not answer it", "kube-proxy"]);
    world.recovered_at = world.ago(3600).parse().ok();
    world.shows("container-crashed", &["does not answer it", "kube-proxy"]);

    let policy = "
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed, namespace: NAMESPACE}
spec: {podSelector: {}, policyTypes: [Egress]}";
    let namespace = world.first("Pod")["metadata"]["namespace"].clone();
    let policy = policy.replace("NAMESPACE", namespace.as_str().unwrap());
    plus(world, &[&policy]).shows("container-crashed", &["NetworkPolicy/closed"]);
}

#[test]
fn another_address_is_not_taken_for_the_api_server() {
    for address in ["10.96.0.17:443", "10.77.0.2:6443"] {
        let mut world = lost_lease(address);
        world.recovered_at = Some(world.now);
        let report = world.report();
        assert!(
            report.contains(address) && !report.contains("API server"),
            "{report}"
        );
    }
}

#[test]
fn a_missing_default_account_points_to_the_controller_manager() {
    let message = "pods \"bare\" is forbidden: error looking up service account shop/default: \
                   serviceaccount \"default\" not found";
    let findings = refusing(&cluster(&[]), message);
    let fix = findings[0].fix.as_deref().unwrap();
    assert!(fix.contains("kube-controller-manager"), "{fix}");
}

#[test]
fn a_pod_that_its_kubelet_has_not_taken_on_is_shown_as_such() {
    let pod = "
kind: Pod
metadata: {name: web}
spec: {nodeName: one, containers: [{name: app, image: 'web:1'}]}
status: {phase: Pending}";
    let report = cluster(&[NODE, pod]).report_at_deadline();
    assert!(
        report.contains("the kubelet on node one has reported nothing about it"),
        "{report}"
    );
}

#[test]
fn a_vague_cause_just_after_an_outage_may_be_only_a_delay() {
    let widget = "
apiVersion: example.org/v1
kind: Widget
metadata: {name: main}
status: {conditions: [{type: Degraded, status: 'True', message: one pod is unavailable}]}";
    let mut world = cluster(&[widget]);
    let mut report_after = |seconds| {
        world.recovered_at = world.ago(seconds).parse().ok();
        world.report_at_deadline()
    };

    let report = report_after(10);
    assert!(
        report.contains("has just been down") && report.contains("command again"),
        "{report}"
    );
    let report = report_after(600);
    assert!(
        report.contains("one pod is unavailable") && !report.contains("been down"),
        "{report}"
    );
}
