use super::{Printed, cluster, refusing};

const LIMITS: &str = "{kind: LimitRange, metadata: {name: limits}}";

/// The finding's id, and the reason that the API server gives.
const REASONS: [(&str, &str); 14] = [
    (
        "account-missing",
        r#"error looking up service account shop/web: serviceaccount "web" not found"#,
    ),
    (
        "class-missing",
        "no PriorityClass with name urgent was found",
    ),
    (
        "class-missing",
        r#"pod rejected: RuntimeClass "kata" not found"#,
    ),
    ("namespace-missing", r#"namespaces "shop" not found"#),
    (
        "quota-exceeded",
        "exceeded quota: team, requested: cpu=2,memory=1Gi, used: cpu=1, limited: cpu=2",
    ),
    (
        "quota-exceeded",
        "failed quota: team: must specify limits.cpu for: app",
    ),
    (
        "quota-exceeded",
        "insufficient quota to match these scopes: [{PriorityClass In [urgent]}]",
    ),
    (
        "limit-range",
        "maximum cpu usage per Container is 1, but limit is 2",
    ),
    (
        "pod-security",
        r#"violates PodSecurity "restricted:latest": runAsNonRoot != true"#,
    ),
    (
        "pod-security",
        r#"violates PodSecurity "restricted:latest": hostPath volumes"#,
    ),
    (
        "pod-security",
        "unable to validate against any security context constraint",
    ),
    (
        "policy-denied",
        "ValidatingAdmissionPolicy 'small' with binding 'b' denied request: too many replicas",
    ),
    (
        "policy-denied",
        r#"admission webhook "owner.example.org" denied the request: no owner label"#,
    ),
    (
        "policy-denied",
        "requests: must be less than or equal to cpu limit of 1",
    ),
];

#[test]
fn each_refusal_names_what_refuses() {
    let world = cluster(&[LIMITS, "{kind: ServiceAccount, metadata: {name: webs}}"]);
    let mut printed = Printed::default();
    for (id, reason) in REASONS {
        let message = format!("widgets \"main\" is forbidden: {reason}");
        printed.add(id, &refusing(&world, &message));
    }
    printed.add(
        "kind-not-served",
        &refusing(&world, "no matches for kind Widget"),
    );
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_refusal_that_a_retry_will_heal_is_no_cause() {
    let world = cluster(&["{kind: ServiceAccount, metadata: {name: web}}"]);
    for message in [
        r#"serviceaccount "web" not found"#,
        "status unknown for quota: team",
        "the object has been modified",
    ] {
        assert_eq!(refusing(&world, message), [], "{message}");
    }
}
