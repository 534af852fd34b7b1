use super::{NODE, Printed, World, cluster, plus};
use crate::manifest::Json;

fn waiting(image: &str, reason: &str, message: &str) -> World {
    let pod = format!(
        "
kind: Pod
metadata: {{name: web, creationTimestamp: $200s}}
spec: {{nodeName: one, containers: [{{name: app, image: '{image}'}}]}}
status:
  phase: Pending
  containerStatuses: [{{name: app, state: {{waiting: {{reason: {reason}, message: '{message}'}}}}}}]"
    );
    cluster(&[NODE, &pod])
}

#[test]
fn each_answer_of_a_registry_has_its_own_fix() {
    let mut printed = Printed::default();
    for (id, answer) in [
        ("image-missing", "manifest unknown"),
        ("image-denied", "401 Unauthorized"),
        ("image-rate-limited", "429 Too Many Requests"),
        ("registry-unreachable", "dial tcp: i/o timeout"),
        ("registry-unreachable", "x509: certificate has expired"),
        ("image-architecture", "no match for platform in manifest"),
        ("image-pull-failed", "no space left on device"),
        ("image-pull-failed", "unexpected media type"),
    ] {
        printed.of(id, &waiting("example.org/web:1", "ErrImagePull", answer));
    }
    printed.of(
        "image-denied",
        &waiting("web:1", "ErrImagePull", "pull access denied"),
    );
    printed.of(
        "image-invalid",
        &waiting("Web:1", "InvalidImageName", "must be lowercase"),
    );
    printed.of("image-missing", &waiting("web:1", "ErrImageNeverPull", ""));
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_pull_secret_is_missing_or_wrong() {
    let mut world = waiting("example.org/web:1", "ErrImagePull", "401 Unauthorized");
    let secrets = serde_json::json!([{"name": "login"}]);
    world.first("Pod").set("spec.imagePullSecrets", secrets);

    let mut printed = Printed::default();
    printed.of("image-denied", &world);
    printed.of(
        "image-denied",
        &plus(world, &["{kind: Secret, metadata: {name: login}}"]),
    );
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_slow_pull_is_named_only_at_the_deadline() {
    let event = r#"
kind: Event
metadata: {name: pulling}
involvedObject: {uid: web}
reason: Pulling
message: Pulling image "web:1"
lastTimestamp: $190s"#;
    let world = plus(waiting("web:1", "ContainerCreating", ""), &[event]);
    world.shows_nothing();

    let mut printed = Printed::default();
    printed.add("image-still-pulling", &world.diagnose(true));
    insta::assert_snapshot!(printed.0);
}
