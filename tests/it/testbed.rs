//! The testbed itself: other tests are only as good as what it simulates.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

fn is_available(deployment: &Value) -> bool {
    deployment["status"]["availableReplicas"] == 1
}

fn pod_waiting(namespace: &Namespace, reason: &str) -> String {
    eventually(reason, || {
        let waits = |pod: &Value| pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"] == reason;
        Some(namespace.list("Pod").into_iter().find(waits)?["metadata"]["name"].as_str()?.to_owned())
    })
}

#[test]
fn pods_run_finish_and_go() {
    let namespace = namespace();
    namespace.apply(&[deployment("web", "web:1", &[]), job("good", "job:1"), job("bad", "crash:1")].concat());
    namespace.wait_for("Deployment", "web", is_available);
    namespace.wait_for("Job", "good", |job| condition(job, "Complete") == Some("True"));
    namespace.wait_for("Job", "bad", |job| condition(job, "Failed") == Some("True"));
    namespace.delete("Deployment", "web");
    until("only the pods of the Jobs to be left", || namespace.list("Pod").len() == 2);
}

#[test]
fn a_crash_loop_has_a_log_and_can_heal() {
    let (namespace, image) = (namespace(), unique("crash"));
    namespace.apply(&deployment("web", &image, &[("testbed/log", "no database"), ("testbed/log-bytes", "1000000000")]));
    let pod = pod_waiting(&namespace, "CrashLoopBackOff");
    let log = shared().kubectl(&["logs", "-n", &namespace.name, &pod, "--previous", "--tail=3"]);
    assert_eq!((log.lines().count(), log.lines().last()), (3, Some("no database")));
    shared().script_image(&image, Behaviour::Healthy);
    namespace.wait_for("Deployment", "web", is_available);
}

#[test]
fn a_pod_waits_for_its_config_map() {
    let namespace = namespace();
    let mut web = parse_yaml(&deployment("web", "web:1", &[])).remove(0);
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "settings"}}]);
    namespace.apply_value(&web);
    pod_waiting(&namespace, "CreateContainerConfigError");
    namespace.apply(&config_map("settings", "1"));
    namespace.wait_for("Deployment", "web", is_available);
}

#[test]
fn a_webhook_answers_once_its_pod_is_ready() {
    let namespace = namespace();
    let ca = BASE64_STANDARD.encode(shared().ca());
    namespace.apply(&format!(
        "
apiVersion: v1
kind: Service
metadata: {{name: hook}}
spec: {{selector: {{app: hook}}, ports: [{{port: 443}}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: {namespace}}}
webhooks:
  - name: hook.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {{caBundle: {ca}, service: {{name: hook, namespace: {namespace}}}}}
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}
    rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}}]"
    ));
    let metadata = json!({"generateName": "probe-", "namespace": namespace.name});
    let create = || shared().try_create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
    let refusal = eventually("a refusal", || create().err());
    assert!(refusal.message.contains("no endpoints available"), "{refusal}");
    namespace.apply(&deployment("hook", "hook:1", &[]));
    until("the webhook to admit", || create().is_ok());
    shared().delete("ValidatingWebhookConfiguration", "", &namespace.name);
}

#[test]
fn a_restricted_user_has_only_the_given_rights() {
    let namespace = namespace();
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]);
    let user = shared().user_with_rules(&namespace.name, rules);
    assert!(user.list("Pod", &namespace.name).is_empty());
    assert_eq!(user.try_list("Secret", &namespace.name).unwrap_err().code, 403);
    assert_eq!(user.try_list("Pod", "default").unwrap_err().code, 403);
}
