use serde_json::json;

use super::World;
use crate::manifest::Json;

const NOT_FOUND: &str = "registry.lab/busybox:v9.9: not found";

#[test]
fn each_runtime_and_registry_is_understood() {
    let answers = [
        (
            "reading manifest v9.9 in registry.lab/busybox: manifest unknown",
            "image-missing",
        ),
        (
            "Error response from daemon: manifest for registry.lab/busybox:v9.9 not found: manifest unknown",
            "image-missing",
        ),
        (
            "name unknown: repository name not known to registry",
            "image-missing",
        ),
        (
            "pull access denied, repository does not exist or may require authorization: insufficient_scope",
            "image-denied",
        ),
        (
            "unexpected status from HEAD request to https://quay.io/v2/a/manifests/1: 401 UNAUTHORIZED",
            "image-denied",
        ),
        (
            "failed to authorize: failed to fetch anonymous token: unexpected status: 403 Forbidden",
            "image-denied",
        ),
        (
            "failed to authorize: Get \"https://auth.docker.io/token\": dial tcp 1.2.3.4:443: i/o timeout",
            "registry-unreachable",
        ),
        (
            "429 Too Many Requests - Server message: toomanyrequests: You have reached your pull rate limit",
            "image-rate-limited",
        ),
        (
            "Head \"https://not-found.example/v2/\": dial tcp: lookup not-found.example: no such host",
            "registry-unreachable",
        ),
        (
            "(Mirrors also failed: [mirror/a:1: manifest unknown]): pinging registry: connection refused",
            "registry-unreachable",
        ),
        (
            "tls: failed to verify certificate: x509: certificate signed by unknown authority",
            "registry-unreachable",
        ),
        (
            "no match for platform in manifest: not found",
            "image-architecture",
        ),
        (
            "no image found in manifest list for architecture arm64, variant \"v8\", OS linux",
            "image-architecture",
        ),
        ("content digest sha256:0f: not found", "image-pull-failed"),
        (
            "write /var/lib/containerd/data: no space left on device",
            "image-pull-failed",
        ),
    ];
    for (answer, id) in answers {
        let world = World::captured("wrong-tag")
            .saying("code = NotFound", "code = Unknown")
            .saying(NOT_FOUND, answer);
        let finding = world.shows(id, &["registry.lab/busybox:v9.9"]);
        assert_eq!(
            finding.is_certain(),
            matches!(id, "image-missing" | "image-architecture"),
            "{answer}"
        );
    }
}

#[test]
fn a_missing_image_is_certain_only_when_said_twice_during_this_wait() {
    let mut once = World::captured("wrong-tag");
    once.objects
        .iter_mut()
        .filter(|object| object.kind() == "Event")
        .for_each(|event| event.set("count", 1));
    assert!(!once.finding().is_certain());

    let mut pushed_since = World::captured("wrong-tag");
    (pushed_since.now, pushed_since.waited) = (pushed_since.ago(-200).parse().unwrap(), 2);
    assert!(!pushed_since.finding().is_certain());

    let mut private = World::captured("wrong-tag");
    private
        .first("Pod")
        .set("spec.imagePullSecrets", json!([{"name": "login"}]));
    assert!(
        !private
            .shows("image-missing", &["pull secret login does not exist"])
            .is_certain()
    );
}

#[test]
fn the_pods_of_an_earlier_revision_are_not_blamed() {
    let mut unseen = World::captured("wrong-tag");
    unseen.waited = 1;
    unseen.first("Deployment").set("metadata.generation", 2);
    unseen.shows_nothing();

    let mut replaced = World::captured("wrong-tag");
    replaced.first("Deployment").set(
        "metadata.annotations",
        json!({"deployment.kubernetes.io/revision": "2"}),
    );
    replaced.shows_nothing();
}

#[test]
fn two_hundred_broken_pods_are_one_finding() {
    let mut world = World::captured("crash");
    let pod = world.first("Pod").clone();
    for number in 1..200 {
        let mut copy = pod.clone();
        copy.set("metadata.name", format!("x-{number}"));
        if number >= 110 {
            let verdict = json!({"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available: 1 Too many pods."});
            copy.set("spec.nodeName", "");
            copy.set(
                "status",
                json!({"phase": "Pending", "conditions": [verdict]}),
            );
        }
        world.objects.push(copy);
    }
    world.shows(
        "container-crashed",
        &["--legacy-mode", "and 109 more", "For 90 other pods"],
    );
}

#[test]
fn a_healthy_start_shows_nothing() {
    let mut starting = World::captured("probe-port").saying("8081", "8080");
    starting.first("Pod")["spec"]["containers"][0].set("readinessProbe.tcpSocket.port", 8080);
    let started = starting.ago(6);
    starting.container().set("state.running.startedAt", started);
    starting.shows_nothing();
    assert_eq!(starting.diagnose(true)[0].id, "probe-failing");

    let mut hiccup = World::captured("no-secret").saying(
        "secret \"web-tls\" not found",
        "failed to sync secret cache: timed out waiting for the condition",
    );
    let made = hiccup.ago(2);
    hiccup.first("Event").set("count", 1);
    hiccup.first("Pod").set("metadata.creationTimestamp", made);
    hiccup.shows_nothing();
}

#[test]
fn a_cause_is_withdrawn_once_the_missing_thing_is_there() {
    let core = |kind: &str, name: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
    World::captured("no-secret")
        .with(core("Secret", "web-tls"))
        .shows_nothing();
    World::captured("no-account")
        .with(core("ServiceAccount", "web-runner"))
        .shows_nothing();
}

#[test]
fn a_user_who_may_read_little_still_gets_the_cause() {
    let limited = |scene| World {
        hidden: vec!["Secret", "Node", "StorageClass", "ServiceAccount"],
        ..World::captured(scene)
    };
    limited("no-secret").shows("config-missing", &["web-tls"]);
    limited("blocked-by-db").shows("key-missing", &["password", "db-login"]);
    limited("too-large").shows("no-node-fits", &["900Gi"]);
    limited("no-class").shows("claim-unbound", &["fast"]);
    limited("no-account").shows("account-missing", &["web-runner"]);

    let blind = World {
        hidden: vec!["Pod"],
        ..World::captured("crash")
    }
    .diagnose(true);
    assert!(
        blind[0].id == "cause-unknown" && blind[0].evidence.concat().contains("pods is forbidden"),
        "{blind:#?}"
    );
}

#[test]
fn a_program_that_cannot_be_run_is_certain() {
    let crashing = |log| World::captured("crash").logging(log);
    assert!(
        crashing("exec /exporter: exec format error")
            .shows("image-architecture", &["amd64"])
            .is_certain()
    );
    assert!(
        crashing("standard_init_linux.go:228: exec user process caused: exec format error")
            .finding()
            .is_certain()
    );
    assert!(
        crashing("exec /run.sh: no such file or directory")
            .shows("cannot-start", &["/run.sh", "line endings"])
            .is_certain()
    );
    assert!(
        !crashing("sh: kubectl: not found")
            .shows("container-crashed", &["lacks that program"])
            .is_certain()
    );

    let mut in_a_volume = World::captured("no-program").saying("/manager", "/tools/manager");
    in_a_volume.first("Pod")["spec"]["containers"][0]
        .set("volumeMounts", json!([{"mountPath": "/tools"}]));
    assert!(
        !in_a_volume
            .shows("cannot-start", &["/tools/manager"])
            .is_certain()
    );
}

#[test]
fn what_a_crash_names_is_checked_against_the_cluster() {
    let crashing = |log| World::captured("crash").logging(log);
    crashing("sh: DATABASE_URL: parameter not set")
        .shows("variable-missing", &["Set DATABASE_URL"]);
    crashing("E0101 00:00:00.0 1 a.go:1] no matches for kind \"Issuer\" in version \"cert-manager.io/v1\"\nF0101 00:00:09.0 1 a.go:2] timed out waiting for cache to be synced")
        .shows("kind-not-served", &["hubwright install cert-manager"]);
    crashing("fatal: namespaces \"openshift\" not found")
        .shows("namespace-missing", &["kubectl create namespace openshift"]);
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "postgres"}});
    crashing("fatal: dial tcp: lookup postgress on 10.96.0.10:53: no such host")
        .with(service)
        .shows("service-missing", &["Change postgress to postgres"]);
}

/// The event in the capture `host-path`.
const WRITTEN: &str = "MountVolume.SetUp failed for volume \"data\" : hostPath type check failed: /no/such/folder is not a directory";

#[test]
fn a_refusal_by_multus_is_explained() {
    let failed = "failed to setup network for sandbox \"1f\": plugin type=\"multus\" failed (add): Multus: [net/two/d5]";
    let refusals = [
        (
            "cannot find a network-attachment-definition (secnd) in namespace (net): \
             network-attachment-definitions.k8s.cni.cncf.io \"secnd\" not found",
            "NetworkAttachmentDefinition/secnd does not exist in net",
        ),
        (
            "error waiting for pod: Unauthorized",
            "delete 00-multus.conf",
        ),
    ];
    for (refusal, explanation) in refusals {
        World::captured("host-path")
            .saying("FailedMount", "FailedCreatePodSandBox")
            .saying(WRITTEN, &format!("{failed}: {refusal}"))
            .shows("pod-network", &[explanation]);
    }
}

#[test]
fn volumes_networks_and_nodes_are_told_apart() {
    let events = [
        (
            "FailedAttachVolume",
            "Multi-Attach error for volume \"pvc-1\" Volume is already used by pod(s) db-0",
            "mount-failed",
        ),
        (
            "FailedMount",
            "MountVolume.MountDevice failed for volume \"v\" : driver name ebs.csi.aws.com not found in the list",
            "mount-failed",
        ),
        (
            "FailedCreatePodSandBox",
            "desc = failed to setup network for sandbox \"1f\": plugin type=\"flannel\" failed (add)",
            "pod-network",
        ),
        (
            "FailedCreatePodSandBox",
            "desc = failed to get sandbox runtime: no runtime for \"runsc\" is configured",
            "sandbox-failed",
        ),
    ];
    for (reason, message, id) in events {
        World::captured("host-path")
            .saying("FailedMount", reason)
            .saying(WRITTEN, message)
            .shows(id, &[]);
    }
    let mut evicted = World::captured("crash");
    evicted.first("Pod").set(
        "status",
        json!({"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory."}),
    );
    assert!(
        !evicted
            .shows("pod-evicted", &["low on resource: memory"])
            .is_certain()
    );

    let mut lost = World::captured("host-path");
    lost.objects.retain(|object| object.kind() != "Event");
    lost.first("Node").set(
        "status.conditions",
        json!([{"type": "Ready", "status": "Unknown", "message": "Kubelet stopped posting"}]),
    );
    lost.shows("node-not-ready", &["Kubelet stopped posting"]);
}

#[test]
fn rules_about_other_pods_show_the_nodes_values() {
    let mut world = World::captured("host-port").saying(
        "have free ports for the requested pod ports",
        "match pod anti-affinity rules",
    );
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}});
    for pod in world
        .objects
        .iter_mut()
        .filter(|object| object.kind() == "Pod")
    {
        pod.set(
            "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution",
            json!([term]),
        );
    }
    world.shows(
        "no-node-fits",
        &["app=web", "1 node, with 1 value of kubernetes.io/hostname"],
    );
}

#[test]
fn admission_names_the_policy_or_the_webhook() {
    let refused = |message| {
        World::captured("priority-class")
            .saying("no PriorityClass with name urgent was found", message)
    };
    refused("ValidatingAdmissionPolicy 'owners' with binding 'b' denied request: an owner label is required")
        .shows("policy-denied", &["ValidatingAdmissionPolicy/owners", "an owner label is required"]);
    refused("admission webhook \"validate.kyverno.svc\" denied the request: no latest tags")
        .shows("policy-denied", &["kyverno", "no latest tags"]);
    refused("failed quota: budget: must specify limits.cpu for: app")
        .shows("quota-exceeded", &["limits.cpu"]);

    let webhook = json!({"name": "pods.mesh.example", "clientConfig": {"service": {"namespace": "mesh", "name": "injector"}}});
    let metadata = json!({"name": "mesh", "namespace": null});
    refused("failed calling webhook \"pods.mesh.example\": failed to call webhook: service \"injector\" not found")
        .with(json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": metadata, "webhooks": [webhook]}))
        .shows("webhook-down", &["Service/injector in mesh", "delete mutatingwebhookconfiguration mesh", "Deployment/web cannot create pods"]);
}

#[test]
fn a_failed_job_is_explained_by_its_own_container_or_by_what_was_seen_before() {
    let mut meshed = World::captured("job-fails");
    let stopped = json!([{"name": "proxy", "state": {"terminated": {"exitCode": 143}}}]);
    meshed.first("Pod").set(
        "spec.initContainers",
        json!([{"name": "proxy", "restartPolicy": "Always"}]),
    );
    meshed
        .first("Pod")
        .set("status.initContainerStatuses", stopped);
    meshed.shows("container-crashed", &["accounts"]);

    let mut gone = World::captured("job-fails");
    gone.objects.retain(|object| object.kind() != "Pod");
    assert!(
        gone.shows("job-failed", &["used up its tries"])
            .is_certain()
    );
    gone.earlier = Some(crate::diagnose::cause::Cause::new(
        crate::finding::FindingId::ConfigMissing,
        "Secret/login does not exist.",
    ));
    assert!(
        gone.shows("config-missing", &["used up its tries"])
            .is_certain()
    );
}

#[test]
fn an_old_pod_that_blocks_a_stateful_set_is_named() {
    let mut world = World::captured("crash");
    world.objects.retain(|object| object.kind() != "ReplicaSet");
    let uid = world.first("Deployment").uid().to_owned();
    world
        .first("Pod")
        .set("metadata.ownerReferences", json!([{"uid": uid}]));
    world
        .first("Deployment")
        .set("status.updateRevision", "new");
    world.first("Deployment").set("kind", "StatefulSet");
    world.shows(
        "rollout-stuck",
        &["previous version", "delete pod", "--legacy-mode"],
    );
}
