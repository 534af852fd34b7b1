//! A pull that the kubelet has tried, and what to do about each kind of error.

use serde_json::Value;

use super::answer::{self, PullError};
use super::architecture::wrong_architecture;
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, quote};
use crate::diagnose::context::{RuleContext, last_seen, times};
use crate::diagnose::rules::container::Container;
use crate::diagnose::rules::created;
use crate::finding::{FindingId, Series};
use crate::image::named_registry;
use crate::k8s::objects::{Event, Placement};
use crate::k8s::{self, Pod};
use crate::manifest::Json;

const FIX_FOR_MANY: &str = "Check the names, and that the nodes' registry or mirror holds them. \
                            `hubwright images SOURCE` lists what to copy there.";

struct FailedPull<'a> {
    pod: Pod<'a>,
    image: &'a str,
    registry: &'a str,
    /// The kubelet's reports of it, newest first.
    events: Vec<Event<'a>>,
    /// A pull secret that the pod names and that does not exist, if the error may come of that.
    absent_secret: Option<&'a str>,
}

/// `said` is the message in the container's status.
pub(super) fn explain(
    context: &RuleContext<'_>,
    container: &Container<'_>,
    said: &str,
) -> Option<Cause> {
    let image = k8s::Container(container.spec).image();
    let events = failures(context, container.pod, image);

    // While it backs off, an older kubelet leaves the error out of the status.
    let is_bare = container.waiting_reason() == "ImagePullBackOff" && !said.contains("\": ");
    let message = match events.first() {
        Some(latest) if is_bare => latest.message(),
        _ => said,
    };
    if message.contains("pull QPS exceeded") {
        return None;
    }

    let error = PullError::of(&message.replace(image, ""));
    let mut pull = FailedPull {
        pod: Pod(container.pod),
        image,
        registry: named_registry(image).unwrap_or("docker.io"),
        events,
        absent_secret: None,
    };
    if error.may_be_about_access() {
        pull.absent_secret = absent_pull_secret(context, container.pod);
    }

    let cause = match error {
        PullError::Missing => pull.missing(context),
        PullError::Denied => pull.denied(),
        PullError::RateLimited => pull.rate_limited(),
        PullError::Unreachable => pull.unreachable(),
        PullError::Untrusted => pull.untrusted(),
        PullError::DiskFull => pull.disk_full(),
        PullError::Other => pull.unexplained(),
        PullError::Architecture => wrong_architecture(
            context,
            container,
            "has no build for the node's architecture",
        )
        .certain_if(pull.has_just_failed(context)),
    };
    Some(pull.with_evidence(cause, error, answer::unwrapped(message)))
}

fn failures<'a>(context: &RuleContext<'a>, pod: &Value, image: &str) -> Vec<Event<'a>> {
    let start = format!("Failed to pull image \"{image}\"");
    let warnings = context.warnings(pod).into_iter().map(Event);
    warnings
        .filter(|event| event.message().starts_with(&start))
        .collect()
}

fn absent_pull_secret<'a>(context: &RuleContext<'_>, pod: &'a Value) -> Option<&'a str> {
    let mut names = Placement(pod).pull_secrets().into_iter();
    names.find(|name| {
        context
            .object(&Resource::SECRETS, pod.namespace(), name)
            .is_absent()
    })
}

impl FailedPull<'_> {
    fn has_just_failed(&self, context: &RuleContext<'_>) -> bool {
        self.events
            .first()
            .is_some_and(|latest| context.is_fresh(last_seen(latest.0)))
    }

    fn was_missing_twice(&self, context: &RuleContext<'_>) -> bool {
        if self.events.is_empty() {
            // Events cannot be read, but the kubelet has tried again by now.
            return context.is_fresh(created(self.pod.0))
                && context.has_lasted(Placement(self.pod.0).started_at(), 25);
        }

        let missing = self
            .events
            .iter()
            .filter(|event| PullError::of(event.message()) == PullError::Missing);
        missing.map(|event| times(event.0)).sum::<i64>() >= 2 && self.has_just_failed(context)
    }

    fn missing(&self, context: &RuleContext<'_>) -> Cause {
        let Self {
            image, registry, ..
        } = self;
        Cause::new(
            FindingId::ImageMissing,
            format!("Image {image} does not exist."),
        )
        .certain_if(self.was_missing_twice(context) && self.absent_secret.is_none())
        .fix(format!(
            "Correct the name or the tag, or push the image to {registry}."
        ))
    }

    fn denied(&self) -> Cause {
        let Self {
            image, registry, ..
        } = self;
        let sentence =
            format!("{registry} denies access to image {image}: it is private, or does not exist.");
        let cause = Cause::new(FindingId::ImageDenied, sentence);

        if let Some(name) = self.absent_secret {
            return cause.fix(format!(
                "Create the pull secret:{}",
                self.create_secret(name)
            ));
        }
        if let Some(name) = Placement(self.pod.0).pull_secrets().first() {
            return cause.fix(format!(
                "Check the name, and that Secret/{name} holds a valid login for {registry}."
            ));
        }
        cause
            .remark("The pod has no imagePullSecrets.")
            .fix(format!(
                "Check the name. If the image is private, create a pull secret and list it under \
             imagePullSecrets:{}",
                self.create_secret("registry-login")
            ))
    }

    fn create_secret(&self, name: &str) -> String {
        let server = format!("--docker-server={}", self.registry);
        let create = kubectl(
            self.pod.0.namespace(),
            &["create", "secret", "docker-registry", name, &server],
        );
        format!("{create} --docker-username=USER --docker-password=PASSWORD")
    }

    fn rate_limited(&self) -> Cause {
        let Self {
            image, registry, ..
        } = self;
        let sentence = format!("{registry} limits the rate of pulls, and refuses {image} for now.");
        Cause::new(FindingId::ImageRateLimited, sentence)
            .fix("Wait, log in with a pull secret for a higher limit, or pull from a mirror.")
    }

    fn unreachable(&self) -> Cause {
        let Self {
            image, registry, ..
        } = self;
        let sentence = format!("The node cannot reach {registry} to pull {image}.");
        Cause::new(FindingId::RegistryUnreachable, sentence).fix(format!(
            "Check the registry's name, and the DNS, proxy and firewall of node {}. \
             It is the node that pulls, not this machine.",
            self.pod.node_name()
        ))
    }

    fn untrusted(&self) -> Cause {
        let Self {
            image, registry, ..
        } = self;
        let sentence =
            format!("The node has no trusted TLS connection to {registry} to pull {image}.");
        let fix = "Give the nodes' container runtime the registry's CA certificate, \
                   or list the registry there as plain HTTP.";
        Cause::new(FindingId::RegistryUnreachable, sentence).fix(fix)
    }

    fn disk_full(&self) -> Cause {
        let sentence = format!("The node's disk is too full to pull {}.", self.image);
        Cause::new(FindingId::ImagePullFailed, sentence)
            .fix(format!("Free disk space on node {}.", self.pod.node_name()))
    }

    fn unexplained(&self) -> Cause {
        let sentence = format!("Image {} cannot be pulled.", self.image);
        let look = kubectl(
            self.pod.0.namespace(),
            &["describe", "pod", self.pod.name()],
        );
        Cause::new(FindingId::ImagePullFailed, sentence)
            .fix(format!("See the kubelet's attempts:{look}"))
    }

    fn with_evidence(&self, cause: Cause, error: PullError, answer: &str) -> Cause {
        let mut cause = cause.quoting("pull", answer);
        if error.may_be_about_access() && named_registry(self.image).is_none() {
            cause = cause.remark("The name has no registry, so Docker Hub was asked.");
        }

        // A missing pull secret is the better lead, and a list of images would hide it.
        if let Some(name) = self.absent_secret {
            return cause.remark(format!("Its pull secret {name} does not exist."));
        }
        cause.finding.series = Some(Box::new(Series {
            sentence: error.in_plural(),
            name: self.image.to_owned(),
            answer: quote(answer),
            fix: (error == PullError::Missing).then_some(FIX_FOR_MANY),
        }));
        cause
    }
}
