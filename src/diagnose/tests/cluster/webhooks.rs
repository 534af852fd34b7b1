use super::{Printed, awaiting, cluster, refusing};

const KIND: &str = "ValidatingWebhookConfiguration";
const CONFIGURATION: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: checks}
webhooks: [{name: check.example.org, clientConfig: {caBundle: eA==, service: {namespace: shop, name: hooks}}}]";
const SERVICE: &str = "
kind: Service
metadata: {name: hooks}
spec: {selector: {app: hooks}, ports: [{port: 443, targetPort: 443}]}";
const POD: &str = "
kind: Pod
metadata: {name: hooks, labels: {app: hooks}}
spec: {nodeName: one}
status: {phase: Running, conditions: [{type: Ready, status: 'True', lastTransitionTime: $50s}]}";

fn failed_call(error: &str) -> String {
    format!(
        "Internal error occurred: failed calling webhook \"check.example.org\": failed to call webhook: \
         Post \"https://hooks.shop.svc:443/?timeout=10s\": {error}"
    )
}

#[test]
fn a_failed_call_is_explained_by_what_is_behind_the_webhook() {
    let serving = cluster(&[CONFIGURATION, SERVICE, POD]);
    let mut printed = Printed::default();
    for (id, world, error) in [
        (
            "webhook-down",
            &cluster(&[CONFIGURATION]),
            "service not found",
        ),
        (
            "service-no-endpoints",
            &cluster(&[CONFIGURATION, SERVICE]),
            "no endpoints available",
        ),
        ("webhook-down", &serving, "context deadline exceeded"),
        (
            "webhook-down",
            &serving,
            "dial tcp 10.0.0.1:443: connect: connection refused",
        ),
        (
            "webhook-untrusted",
            &serving,
            "x509: certificate has expired",
        ),
    ] {
        printed.add(id, &refusing(world, &failed_call(error)));
    }
    let conversion = "conversion webhook for example.org/v1, Kind=Widget failed: EOF";
    printed.add("webhook-down", &refusing(&serving, conversion));
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_missing_ca_bundle_is_traced_to_what_should_fill_it_in() {
    let bare = CONFIGURATION.replace("caBundle: eA==, ", "");
    let injected = bare.replace(
        "{name: checks}",
        "{name: checks, annotations: {cert-manager.io/inject-ca-from: shop/serving}}",
    );
    let ready = "
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving}
status: {conditions: [{type: Ready, status: 'True'}]}";
    let other = ready.replace("serving", "other");
    let failing = ready.replace("'True'", "'False', message: invalid duration");

    let mut printed = Printed::default();
    for (id, objects) in [
        ("webhook-untrusted", vec![&*bare, SERVICE, POD]),
        ("webhook-untrusted", vec![&injected, SERVICE, POD]),
        ("webhook-untrusted", vec![&injected, SERVICE, POD, &other]),
        ("webhook-untrusted", vec![&injected, SERVICE, POD, ready]),
        ("resource-failing", vec![&injected, SERVICE, POD, &failing]),
    ] {
        printed.add(id, &awaiting(cluster(&objects), KIND));
    }
    insta::assert_snapshot!(printed.0);
}

#[test]
fn an_api_service_that_is_down_is_explained() {
    let api = "
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.example.org}
spec: {service: {namespace: shop, name: hooks}}
status:
  conditions: [{type: Available, status: 'False', reason: FailedDiscoveryCheck, lastTransitionTime: $50s}]";

    let mut printed = Printed::default();
    printed.of("api-service-down", &cluster(&[api]));
    printed.of("api-service-down", &cluster(&[api, SERVICE, POD]));
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_webhook_that_refuses_its_own_pods_is_named_as_that() {
    let server = "
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: hooks}
spec: {template: {metadata: {labels: {app: hooks}}}}";
    let event = format!(
        "{{kind: Event, metadata: {{name: refused}}, involvedObject: {{uid: hooks}}, reason: FailedCreate, \
         message: '{}'}}",
        failed_call("no endpoints available")
    );

    let mut printed = Printed::default();
    let findings = awaiting(
        cluster(&[server, CONFIGURATION, SERVICE, &event]),
        "DaemonSet",
    );
    printed.add("webhook-blocks-itself", &findings);

    let exemption = "objectSelector: {matchLabels: {check: 'yes'}}, clientConfig";
    let exempting = CONFIGURATION.replace("clientConfig", exemption);
    let findings = awaiting(cluster(&[server, &exempting, SERVICE, &event]), "DaemonSet");
    assert!(
        findings
            .iter()
            .all(|finding| finding.id != "webhook-blocks-itself")
    );

    let client = server.replace("app: hooks", "app: web");
    let findings = awaiting(
        cluster(&[&client, CONFIGURATION, SERVICE, &event]),
        "DaemonSet",
    );
    printed.add("service-no-endpoints", &findings);
    insta::assert_snapshot!(printed.0);
}
