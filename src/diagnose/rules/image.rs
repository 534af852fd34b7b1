//! Why an image cannot be pulled, in the words of containerd, CRI-O or Docker and of any registry.

use serde_json::Value;

use super::container::Container;
use super::{between, created};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, quote};
use crate::diagnose::context::{RuleContext, last_seen, times};
use crate::diagnose::log::has_any;
use crate::finding::Series;
use crate::manifest::Json;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::diagnose) enum Refusal {
    Missing,
    Denied,
    RateLimited,
    Unreachable,
    Untrusted,
    Architecture,
    DiskFull,
    Other,
}

/// Names and URLs are left out first, since an image may be called `access-denied` and tagged `429`.
pub(in crate::diagnose) fn classify(message: &str) -> Refusal {
    let is_name = |word: &&str| word.starts_with('"') || (word.contains('/') && *word != "i/o");
    let words: Vec<_> = message
        .split_whitespace()
        .filter(|word| !is_name(word))
        .collect();
    let words = format!("{} ", words.join(" ").to_lowercase());
    let tests = [
        (
            "no match for platform|no matching manifest|no image found in|does not match the specified platform",
            Refusal::Architecture,
        ),
        ("no space left|disk quota", Refusal::DiskFull),
        (
            "toomanyrequests|too many requests|rate limit|rate exceeded",
            Refusal::RateLimited,
        ),
        (
            "x509:|http response to https|does not look like a tls|failed to verify certificate",
            Refusal::Untrusted,
        ),
        (
            "dial tcp|no such host|timeout|connection re|deadline exceeded|unreachable|proxyconnect| eof |bad gateway|\
             service unavailable|internal server error|server misbehaving|no route|context canceled|name resolution",
            Refusal::Unreachable,
        ),
        (
            "unauthorized|denied|forbidden|insufficient_scope|authentication required|no basic auth|failed to authorize|invalid username",
            Refusal::Denied,
        ),
        (
            "content digest|content descriptor|blob unknown|executable file|failed to extract|snapshot",
            Refusal::Other,
        ),
        (
            "not found|manifest unknown|name unknown|notfound|does not exist|manifest_unknown|was deleted or has expired",
            Refusal::Missing,
        ),
    ];
    tests
        .into_iter()
        .find(|(signs, _)| has_any(&words, signs))
        .map_or(Refusal::Other, |(_, refusal)| refusal)
}

/// Without the layers of wrapping that only repeat the image's name.
fn answer(message: &str) -> &str {
    let after = |text, mark| {
        between(text, mark, "\n")
            .and_then(|rest: &str| rest.split_once("\": "))
            .map(|(_, rest)| rest)
    };
    let message = message
        .split_once("desc = ")
        .map_or(message, |(_, rest)| rest);
    [
        "failed to resolve reference \"",
        "failed to pull and unpack image \"",
        "Failed to pull image \"",
    ]
    .into_iter()
    .find_map(|mark| after(message, mark))
    .unwrap_or(message)
}

fn named_registry(image: &str) -> Option<&str> {
    image
        .split_once('/')
        .map(|(host, _)| host)
        .filter(|host| host.contains(['.', ':']) || *host == "localhost")
}

pub(super) fn explain(inquiry: &RuleContext<'_>, container: &Container<'_>) -> Option<Cause> {
    let (image, pod, said) = (
        container.spec.text("image"),
        container.pod,
        container.status.text("state.waiting.message"),
    );
    match container.waiting_reason() {
        "InvalidImageName" => {
            let cause = Cause::new(
                "image-invalid",
                format!("\"{image}\" is not a valid image name."),
            )
            .certain_if(true);
            let why = said.rsplit_once("\": ").map_or(said, |(_, why)| why);
            return Some(cause.quoting("kubelet", why).fix(
                "Correct the name. Look for upper-case letters, spaces, or a placeholder that was never filled in.",
            ));
        }
        "ErrImageNeverPull" => {
            let cause = Cause::new(
                "image-missing",
                format!("Image {image} is not on the node, and imagePullPolicy is Never."),
            );
            return Some(cause.fix(format!(
                "Load it onto node {}, or set imagePullPolicy: IfNotPresent.",
                pod.text("spec.nodeName")
            )));
        }
        _ => {}
    }
    let is_failure = |event: &&Value| {
        event
            .text("message")
            .starts_with(&format!("Failed to pull image \"{image}\""))
    };
    let failures: Vec<&Value> = inquiry
        .warnings(pod)
        .into_iter()
        .filter(is_failure)
        .collect();
    let is_telling = container.waiting_reason() != "ImagePullBackOff" || said.contains("\": ");
    let message = if is_telling {
        said
    } else {
        failures.first().map_or(said, |event| event.text("message"))
    };
    if message.contains("pull QPS exceeded") {
        return None;
    }
    let registry = named_registry(image).unwrap_or("docker.io");
    let refusal = classify(&message.replace(image, ""));
    let secrets: Vec<&str> = pod
        .items("spec.imagePullSecrets")
        .iter()
        .map(|secret| secret.text("name"))
        .collect();
    let is_about_access = matches!(refusal, Refusal::Missing | Refusal::Denied);
    let absent = secrets.iter().find(|name| {
        is_about_access
            && inquiry
                .object(&Resource::SECRETS, pod.namespace(), name)
                .is_absent()
    });
    let cause = match refusal {
        Refusal::Missing => {
            let repeats: i64 = failures.iter().filter(|event| classify(event.text("message")) == refusal).map(|event| times(event)).sum();
            let is_twice = match failures.first() {
                Some(latest) => repeats >= 2 && inquiry.is_fresh(last_seen(latest)),
                // Events cannot be read. The kubelet has tried again by now.
                None => inquiry.is_fresh(created(pod)) && inquiry.has_lasted(pod.time("status.startTime"), 25),
            };
            // Some registries answer "not found" to those who may not look.
            Cause::new("image-missing", format!("Image {image} does not exist."))
                .certain_if(is_twice && absent.is_none())
                .fix(format!("Correct the name or the tag, or push the image to {registry}."))
        }
        Refusal::Denied => {
            let name = absent.or(secrets.first()).copied().unwrap_or("registry-login");
            let server = format!("--docker-server={registry}");
            let create = kubectl(pod.namespace(), &["create", "secret", "docker-registry", name, &server, "--docker-username=USER", "--docker-password=PASSWORD"]);
            let fix = match (absent, secrets.is_empty()) {
                (Some(_), _) => format!("Create the pull secret:{create}"),
                (_, true) => format!("Check the name. If the image is private, create a pull secret and list it under imagePullSecrets:{create}"),
                _ => format!("Check the name, and that Secret/{name} holds a valid login for {registry}."),
            };
            Cause::new("image-denied", format!("{registry} denies access to image {image}: it is private, or does not exist."))
                .remarks(secrets.is_empty().then(|| "The pod has no imagePullSecrets.".to_owned()))
                .fix(fix)
        }
        Refusal::RateLimited => Cause::new("image-rate-limited", format!("{registry} limits the rate of pulls, and refuses {image} for now."))
            .fix("Wait, log in with a pull secret for a higher limit, or pull from a mirror."),
        Refusal::Unreachable => Cause::new("registry-unreachable", format!("The node cannot reach {registry} to pull {image}."))
            .fix(format!("Check the registry's name, and the DNS, proxy and firewall of node {}. It is the node that pulls, not this machine.", pod.text("spec.nodeName"))),
        Refusal::Untrusted => Cause::new("registry-unreachable", format!("The node has no trusted TLS connection to {registry} to pull {image}."))
            .fix("Give the nodes' container runtime the registry's CA certificate, or list the registry there as plain HTTP."),
        Refusal::Architecture => wrong_architecture(inquiry, container, "has no build for the node's architecture").certain_if(false),
        Refusal::DiskFull => Cause::new("image-pull-failed", format!("The node's disk is too full to pull {image}."))
            .fix(format!("Free disk space on node {}.", pod.text("spec.nodeName"))),
        Refusal::Other => Cause::new("image-pull-failed", format!("Image {image} cannot be pulled."))
            .fix(format!("See the kubelet's attempts:{}", kubectl(pod.namespace(), &["describe", "pod", pod.name()]))),
    };
    let is_final = refusal == Refusal::Architecture
        && failures
            .first()
            .is_some_and(|latest| inquiry.is_fresh(last_seen(latest)));
    let cause = if is_final {
        cause.certain_if(true)
    } else {
        cause
    };
    let assumed = (named_registry(image).is_none() && is_about_access)
        .then(|| "The name has no registry, so Docker Hub was asked.".to_owned());
    let lacking = absent.map(|name| format!("Its pull secret {name} does not exist."));
    let mut cause = cause
        .quoting("pull", answer(message))
        .remarks(assumed)
        .remarks(lacking);
    // A missing pull secret is the better lead, and a list of images would hide it.
    if absent.is_none() {
        let (sentence, fix) = in_plural(refusal);
        cause.finding.series = Some(Box::new(Series {
            sentence,
            name: image.to_owned(),
            answer: quote(answer(message)),
            fix,
        }));
    }
    Some(cause)
}

fn in_plural(refusal: Refusal) -> (&'static str, Option<&'static str>) {
    const MIRROR: &str = "Check the names, and that the nodes' registry or mirror holds them. \
                          `hubwright images SOURCE` lists what to copy there.";
    match refusal {
        Refusal::Missing => ("images do not exist.", Some(MIRROR)),
        Refusal::Denied => (
            "images are private, or do not exist: the registry denies access.",
            None,
        ),
        Refusal::RateLimited => (
            "images are refused for now: the registry limits the rate of pulls.",
            None,
        ),
        Refusal::Unreachable => (
            "images cannot be pulled: the node cannot reach their registry.",
            None,
        ),
        Refusal::Untrusted => (
            "images cannot be pulled: the node has no trusted TLS connection to their registry.",
            None,
        ),
        Refusal::Architecture => ("images have no build for the node's architecture.", None),
        Refusal::DiskFull => (
            "images cannot be pulled: the node's disk is too full.",
            None,
        ),
        Refusal::Other => ("images cannot be pulled.", None),
    }
}

pub(super) fn wrong_architecture(
    inquiry: &RuleContext<'_>,
    container: &Container<'_>,
    how: &str,
) -> Cause {
    let (image, name) = (
        container.spec.text("image"),
        container.pod.text("spec.nodeName"),
    );
    let node = inquiry.object(&Resource::NODES, None, name).found();
    let architecture = node.and_then(|node| {
        node.label("kubernetes.io/arch")
            .or(node.at("status.nodeInfo.architecture").as_str())
    });
    let wanted = architecture.map_or_else(
        || "the node's architecture".to_owned(),
        |architecture| format!("the {architecture} architecture"),
    );
    Cause::new("image-architecture", format!("Image {image} {how}."))
        .remarks(architecture.map(|architecture| format!("Node {name} is {architecture}.")))
        .fix(format!(
            "Use an image built for {wanted}, or select other nodes with kubernetes.io/arch."
        ))
}

/// At the end only: a pull in progress is no fault, but it is the reason.
pub(super) fn slow_pull(inquiry: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    if !inquiry.moment.last || !inquiry.is_overdue(created(pod), 120) {
        return None;
    }
    let events = inquiry.all_events_of(pod);
    let count = |reason: &str| {
        events
            .iter()
            .filter(|event| event.text("reason") == reason)
            .count()
    };
    let pulling = events
        .iter()
        .filter(|event| event.text("reason") == "Pulling")
        .max_by_key(|event| last_seen(event))?;
    let image = between(pulling.text("message"), "\"", "\"")
        .filter(|_| count("Pulling") > count("Pulled"))?;
    let waited = text::duration(std::time::Duration::from_secs(
        inquiry.age(last_seen(pulling)).unsigned_abs(),
    ));
    let cause = Cause::new("image-still-pulling", format!("Image {image} is still being pulled."))
        .fact(format!("node {} began {waited} ago", pod.text("spec.nodeName")))
        .fix("If the image is large, allow more time with --timeout. Otherwise check the node's connection to the registry.");
    Some(cause)
}
