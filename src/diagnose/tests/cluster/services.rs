use super::{Printed, awaiting, cluster};

const BALANCER: &str = "
kind: Service
metadata: {name: front, creationTimestamp: $200s}
spec: {type: LoadBalancer}";
const SERVICE: &str = "
kind: Service
metadata: {name: front}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: TARGET}]}";

#[test]
fn a_load_balancer_without_an_address_is_explained() {
    let event = "
kind: Event
metadata: {name: failed}
involvedObject: {uid: front}
message: the pool has no free address";

    let mut printed = Printed::default();
    printed.of("load-balancer-pending", &cluster(&[BALANCER]));
    printed.of("load-balancer-pending", &cluster(&[BALANCER, event]));
    insta::assert_snapshot!(printed.0);

    cluster(&[&BALANCER.replace("$200s", "$20s")]).shows_nothing();
}

#[test]
fn a_service_with_nothing_behind_it_is_explained() {
    let deployment = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {replicas: 0, template: {metadata: {labels: {app: web}}}}";
    let pod = "
kind: Pod
metadata: {name: web, labels: {app: web}}
spec: {nodeName: one, containers: [{name: app, ports: [{name: http, containerPort: 8080}]}]}
status: {phase: Running, conditions: [{type: Ready, status: 'True', lastTransitionTime: $30s}]}";
    let service = SERVICE.replace("TARGET", "80");
    let misspelt = deployment.replace("app: web", "app: webb");

    let mut printed = Printed::default();
    for (id, objects) in [
        ("service-no-endpoints", vec![&*service]),
        ("service-no-endpoints", vec![&service, deployment]),
        ("service-no-endpoints", vec![&service, &misspelt]),
        ("service-wrong-port", vec![&service, pod]),
        (
            "service-wrong-port",
            vec![&SERVICE.replace("TARGET", "web"), pod],
        ),
    ] {
        printed.add(id, &awaiting(cluster(&objects), "Service"));
    }
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_workload_with_the_target_port_is_a_near_match_unless_it_has_a_service() {
    let cache = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec: {template: {metadata: {labels: {app: cache}}, spec: {containers: [{ports: [{containerPort: 6379}]}]}}}";
    let service = SERVICE.replace("TARGET", "6379");
    let its_own = "{kind: Service, metadata: {name: cache}, spec: {selector: {app: cache}}}";

    let mut printed = Printed::default();
    printed.add(
        "service-no-endpoints",
        &awaiting(cluster(&[&service, cache]), "Service"),
    );
    printed.add(
        "service-no-endpoints",
        &awaiting(cluster(&[&service, cache, its_own]), "Service"),
    );
    insta::assert_snapshot!(printed.0);
}
