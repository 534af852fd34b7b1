//! What keeps an object that is being deleted from going.

use serde_json::Value;

use super::{between, children, operator, pod};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl_on};
use crate::diagnose::context::RuleContext;
use crate::k8s::kinds;
use crate::manifest::{Json, ObjectKey};
use crate::text;

/// A finalizer at work takes a moment.
const PATIENCE: i64 = 3;
/// And much longer while its controller is seen to run.
const CONTROLLER_PATIENCE: i64 = 60;
/// A controller with wide rights and a plain name is not recognised.
const UNSEEN_CONTROLLER_PATIENCE: i64 = 8;
const MOST_HELD: usize = 3;

pub(super) fn explain(inquiry: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    if !inquiry.is_overdue(object.time("metadata.deletionTimestamp"), PATIENCE) {
        return Vec::new();
    }
    let key = ObjectKey::of(object);
    let inner = match () {
        () if key.is_namespace() => of_namespace(inquiry, object),
        () if key.is_crd() => of_contents(
            inquiry,
            Resource::defined_by(object)
                .take(1)
                .flat_map(|kind| inquiry.all(&kind, None))
                .collect(),
        ),
        () if key.is("", "Pod") => Vec::from_iter(
            pod::on_dead_node(inquiry, object).or_else(|| slow_to_stop(inquiry, object)),
        ),
        () => Vec::new(),
    };
    let causes = if inner.is_empty() {
        of_finalizers(inquiry, object)
    } else {
        inner
    };
    causes
        .into_iter()
        .map(|cause| cause.of(object).noting("being deleted"))
        .collect()
}

fn slow_to_stop(inquiry: &RuleContext<'_>, pod: &Value) -> Option<Cause> {
    let grace = pod
        .int("metadata.deletionGracePeriodSeconds")
        .filter(|grace| *grace > 0)?;
    (inquiry.age(pod.time("metadata.deletionTimestamp")) < 0).then(|| {
        Cause::new("deletion-blocked", format!("Pod/{} is still stopping, and may take {grace}s in all.", pod.name()))
            .fix("Allow more time with --timeout. A program that ignores SIGTERM always takes its whole grace period.")
    })
}

fn of_namespace(inquiry: &RuleContext<'_>, namespace: &Value) -> Vec<Cause> {
    let said = |condition: &str| {
        namespace
            .condition(condition)
            .filter(|found| found.text("status") == "True")
            .map(|found| found.text("message"))
    };
    // "Some resources are remaining: configmaps. has 1 resource instances, widgets.example.org has 2 resource instances"
    let remaining = said("NamespaceContentRemaining")
        .and_then(|message| between(message, "remaining: ", "\n"))
        .unwrap_or_default();
    let kinds = remaining.split(", ").filter_map(|entry| {
        inquiry
            .kinds()?
            .named(entry.split(' ').next()?.trim_end_matches('.'))
    });
    let causes = of_contents(
        inquiry,
        kinds
            .take(10)
            .flat_map(|kind| inquiry.all(kind, Some(namespace.name())))
            .collect(),
    );
    if !causes.is_empty() {
        return causes;
    }
    if said("NamespaceDeletionDiscoveryFailure").is_some() {
        let dead = inquiry
            .all(&Resource::API_SERVICES, None)
            .into_iter()
            .filter(|api| api.condition_is("Available", "False"));
        return dead
            .take(MOST_HELD)
            .flat_map(|api| super::explain(inquiry, api))
            .map(|cause| cause.linked("cannot be emptied without"))
            .collect();
    }
    let failure = said("NamespaceDeletionContentFailure");
    let of_webhook = failure
        .filter(|message| message.contains("webhook"))
        .map(|message| super::webhook::of_failed_call(inquiry, message, None));
    of_webhook
        .filter(|causes| !causes.is_empty())
        .unwrap_or_else(|| {
            let cause = |message| {
                Cause::new(
                    "deletion-blocked",
                    "What is in the namespace cannot be deleted.",
                )
                .quoting("it reports", message)
                .fix("Correct what the message names.")
            };
            Vec::from_iter(failure.map(cause))
        })
}

/// One object for each set of finalizers speaks for the rest.
fn of_contents(inquiry: &RuleContext<'_>, mut contents: Vec<&Value>) -> Vec<Cause> {
    contents.retain(|object| object.is_terminating());
    let likeness = |object: &Value| {
        (
            object.kind().to_owned(),
            object.at("metadata.finalizers").to_string(),
        )
    };
    contents.sort_by_cached_key(|object| likeness(object));
    let of_alike = |alike: &[&Value]| {
        let causes = alike
            .first()
            .map(|first| super::explain(inquiry, first))
            .unwrap_or_default();
        let others = text::list(alike.iter().skip(1).map(|object| object.name()), 3);
        causes
            .into_iter()
            .map(|cause| {
                cause.linked("holds").noting(if others.is_empty() {
                    String::new()
                } else {
                    format!("and {others}")
                })
            })
            .collect::<Vec<_>>()
    };
    contents
        .chunk_by(|a, b| likeness(a) == likeness(b))
        .take(8)
        .flat_map(of_alike)
        .take(MOST_HELD)
        .collect()
}

fn of_finalizers(inquiry: &RuleContext<'_>, object: &Value) -> Vec<Cause> {
    let key = ObjectKey::of(object);
    let finalizers: Vec<&str> = object
        .texts("metadata.finalizers")
        .filter(|name| !name.starts_with("customresourcecleanup"))
        .collect();
    let since = object.time("metadata.deletionTimestamp");
    if finalizers.contains(&"kubernetes.io/pvc-protection") {
        let uses_it = |pod: &&Value| {
            pod.items("spec.volumes")
                .iter()
                .any(|volume| volume.text("persistentVolumeClaim.claimName") == key.name)
        };
        if let Some(user) = inquiry
            .all(&Resource::PODS, object.namespace())
            .into_iter()
            .find(uses_it)
        {
            let cause = Cause::new(
                "deletion-blocked",
                format!("{key} cannot be deleted while Pod/{} uses it.", user.name()),
            )
            .fix(format!(
                "Stop that pod, and what would start it again:{}",
                kubectl_on("delete", &ObjectKey::of(user))
            ));
            return if user.is_terminating() {
                super::explain(inquiry, user)
            } else {
                vec![cause]
            };
        }
    }
    if finalizers.is_empty() {
        return Vec::new();
    }
    let held = Cause::new(
        "finalizer-stuck",
        format!(
            "{} cannot finish deleting: the finalizer {} holds it.",
            key.located(),
            text::list(&finalizers, 3)
        ),
    );
    let strip = format!(
        "If its clean-up can be skipped, remove the finalizer by hand:{} --type merge -p '{{\"metadata\":{{\"finalizers\":null}}}}'",
        kubectl_on("patch", &key)
    );
    let is_kubernetes_own = finalizers.iter().all(|name| {
        name.contains("kubernetes.io/") || matches!(*name, "foregroundDeletion" | "orphan")
    });
    let (controller, is_thorough) = inquiry.search(|| controller_of(inquiry, object, &finalizers));
    if controller.is_none() && is_thorough && !is_kubernetes_own {
        let cause = held.remark("No running controller was found that would remove it.");
        let fix = format!("Install its controller again, and let it finish. {strip}");
        return Vec::from_iter(
            inquiry
                .is_overdue(since, UNSEEN_CONTROLLER_PATIENCE)
                .then(|| cause.fix(fix)),
        );
    }
    // An operator logs errors as its way of waiting for what it deletes.
    let of_controller = match controller {
        Some(_) if !kinds::is_built_in(&key.group) => operator::explain(
            inquiry,
            object,
            !inquiry.is_overdue(since, CONTROLLER_PATIENCE),
        ),
        Some(controller) if children::is_unready(controller) => super::explain(inquiry, controller)
            .into_iter()
            .map(|cause| cause.holding_up("waits for that controller to finish deleting it"))
            .collect(),
        _ => Vec::new(),
    };
    if !of_controller.is_empty() {
        let note = format!(
            "{key} is held by the finalizer {}.",
            text::list(&finalizers, 3)
        );
        return of_controller
            .into_iter()
            .map(|cause| cause.remark(&note))
            .collect();
    }
    let runs = controller.map(|controller| {
        format!(
            "Its controller, {}, is running.",
            ObjectKey::of(controller).located()
        )
    });
    let runs = runs
        .or((!is_thorough)
            .then(|| "Whether its controller still runs could not be seen.".to_owned()));
    let look = controller.map(|controller| {
        let name = format!("{}/{}", controller.kind().to_lowercase(), controller.name());
        format!(
            "See what it waits for:{}\n",
            crate::diagnose::cause::kubectl(controller.namespace(), &["logs", &name])
        )
    });
    Vec::from_iter(inquiry.is_overdue(since, CONTROLLER_PATIENCE).then(|| {
        held.remarks(runs)
            .fix(format!("{}{strip}", look.unwrap_or_default()))
    }))
}

/// The operator of the object's kind or, for a built-in kind, a workload with rights in the finalizer's own domain.
fn controller_of<'a>(
    inquiry: &RuleContext<'a>,
    object: &Value,
    finalizers: &[&str],
) -> Option<&'a Value> {
    if !kinds::is_built_in(object.group()) {
        return operator::find(inquiry, object)
            .first()
            .map(|operator| operator.workload);
    }
    let domains: Vec<&str> = finalizers
        .iter()
        .filter_map(|name| name.split('/').next())
        .filter(|domain| !domain.ends_with("kubernetes.io"))
        .collect();
    let is_in_domain = |group: &str| {
        group.contains('.')
            && domains
                .iter()
                .any(|domain| group.ends_with(domain) || domain.ends_with(group))
    };
    let holders = super::rbac::holders(inquiry, |role| {
        role.items("rules")
            .iter()
            .any(|rule| rule.texts("apiGroups").any(is_in_domain))
    });
    holders
        .into_iter()
        .take(4)
        .find_map(|(namespace, account)| {
            children::workloads(inquiry, Some(namespace))
                .into_iter()
                .find(|workload| workload.text("spec.template.spec.serviceAccountName") == account)
        })
}
