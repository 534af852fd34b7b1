//! What the server's refusals in a dry run mean, and whether they would still stand during the install.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::dry_run::{Answer, lacks_namespace};
use super::workload::Workload;
use super::{Check, CheckContext, pinned, served, unless_doubted, webhooks};
use crate::cluster::{ApiError, Resource};
use crate::finding::Finding;
use crate::manifest::{Json, ObjectKey};
use crate::plan::{Action, Item, Plan, Stage};
use crate::{redact, text};

#[derive(Default)]
pub(super) struct Refused {
    pub findings: Vec<Finding>,
    /// Faults that another check words better, where it was able to run.
    pub unless_explained: Vec<Finding>,
}

pub(super) fn is_policy(error: &ApiError) -> bool {
    error.message.contains("denied the request")
        || error.message.contains("ValidatingAdmissionPolicy '")
}

/// `explained` are the objects whose faults the files already showed.
pub(super) async fn of_objects(
    inspection: &CheckContext<'_>,
    answers: &[(&Item, Answer)],
    explained: &HashSet<&ObjectKey>,
) -> Refused {
    let mut refused = Refused::default();
    let mut absent_namespaces = HashSet::new();
    let mut unanswered: BTreeMap<String, usize> = BTreeMap::new();
    let mut policies = None;
    let frees_ports = inspection
        .shipped
        .all(&Resource::SERVICES)
        .iter()
        .any(|item| item.live.is_some());
    let mut outages = webhooks::Outages::new(inspection);
    for (item, answer) in answers {
        let Some(error) = answer.error() else {
            continue;
        };
        let rehearsed = matches!(answer, Answer::RefusedInRehearsal(_));
        let pin = |finding| pinned(finding, item, "");
        if error.is_webhook_down() {
            refused
                .findings
                .extend(outages.finding(item, error, rehearsed).await.map(pin));
        } else if answer.is_invalid() && error.is_immutable() && item.live.is_some() && !rehearsed {
            refused.findings.push(immutable(item, error));
        } else if answer.is_invalid() {
            let is_freed = frees_ports && error.message.contains("already allocated");
            if !explained.contains(&item.key) && !is_freed {
                refused.findings.push(invalid(item, error));
            }
        } else if error.is_transient()
            || error.code == 401
            || error.message.contains("does not support dry run")
        {
            *unanswered
                .entry(text::clip(&error.message, 160))
                .or_default() += 1;
        } else if rehearsed {
            if error.is_forbidden() {
                *unanswered
                    .entry("you may not try them out in an existing namespace".into())
                    .or_default() += 1;
            }
        } else if lacks_namespace(error) {
            absent_namespaces.extend(item.key.namespace.as_deref());
        } else if is_policy(error) {
            let doubt = policies
                .get_or_insert_with(|| PolicyDoubts::of(inspection))
                .about(inspection, item, error);
            refused
                .findings
                .push(pin(unless_doubted(denied(item, error, "it"), doubt)));
        } else if error.is_conflict() && item.owner.is_none() {
            let finding = Finding::may_heal(
                "kept-by-another",
                "Another manager holds fields that this would change.",
            );
            refused.findings.push(pin(finding
                .evidence(quote(item, error))
                .fix("To take them, add --take-over.")));
        } else {
            refused
                .unless_explained
                .extend(forbidden(inspection, item, error).map(pin));
        }
    }
    refused
        .unless_explained
        .extend(served::missing_namespaces(inspection, |name| {
            absent_namespaces.contains(name)
        }));
    let not_run =
        |(reason, objects)| Check::DRY_RUN.not_run_for(text::count(objects, "object"), reason);
    refused.findings.extend(unanswered.into_iter().map(not_run));
    refused
}

/// What stands in the way of the workloads' pods, which controllers create later.
pub(super) async fn of_pods(
    inspection: &CheckContext<'_>,
    workloads: &[Workload<'_>],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut outages = webhooks::Outages::new(inspection);
    for workload in workloads
        .iter()
        .filter(|workload| !workload.item.key.is("", "Pod"))
    {
        let Some(error) = &workload.refusal else {
            continue;
        };
        let finding = if error.is_webhook_down() {
            outages
                .finding(workload.item, error, false)
                .await
                .map(|finding| unless_doubted(finding, workload.doubt()))
        } else if is_policy(error) {
            let doubt =
                "The pod was tried as you and with no owner; its controller may be let through.";
            Some(unless_doubted(
                denied(workload.item, error, "its pods"),
                Some(doubt),
            ))
        } else {
            None
        };
        findings.extend(finding.map(|finding| pinned(finding, workload.item, "")));
    }
    findings
}

pub(super) fn of_keepers(plan: &Plan) -> Vec<Finding> {
    let mut by_keeper: HashMap<&str, Finding> = HashMap::new();
    let mut findings = Vec::new();
    for (item, owner) in plan
        .items()
        .filter_map(|item| Some((item, item.owner.as_ref()?)))
    {
        // In the words of the first, so that all of one owner's objects make one finding.
        let finding = by_keeper.entry(&owner.name).or_insert_with(|| {
            Finding::certain("kept-by-another", format!("{} is already managed by {}.", item.key.located(), owner.name))
                .evidence(format!("The sign of it: {}.", owner.sign))
                .fix("Leave it out of this stack, or remove it from its owner. To replace it anyway, add --take-over;\nan owner that still runs may change it back.")
        });
        findings.push(pinned(finding.clone(), item, ""));
    }
    findings
}

/// The server's message, without the values that it may quote from a Secret.
fn quote(item: &Item, error: &ApiError) -> String {
    let message = error.message.as_str();
    let shown = if item.key.is("", "Secret") {
        message.split(", got ").next().unwrap_or_default()
    } else {
        message
    };
    text::clip(&redact::scrub_quotation(shown).replace('\n', " "), 480)
}

/// Each field that the server names, with its complaint.
fn complaints(error: &ApiError) -> Vec<(&str, String)> {
    let named = error
        .causes
        .iter()
        .filter(|cause| !cause.text("field").is_empty());
    // A complaint may quote the whole of a large value, ahead of the words that matter.
    let short = |message: &str| match (message.split_once(": "), message.rsplit_once("}: ")) {
        (Some((kind, _)), Some((_, why))) if message.len() > 120 => {
            format!("{kind}: {}", text::clip(why, 300))
        }
        _ => text::clip(message, 300),
    };
    named
        .map(|cause| (cause.text("field"), short(cause.text("message"))))
        .collect()
}

fn with_complaints(finding: Finding, item: &Item, error: &ApiError) -> Finding {
    let complaints = complaints(error);
    let undeclared = || {
        error
            .message
            .split_once(": field not declared")?
            .0
            .rsplit(' ')
            .next()?
            .strip_prefix('.')
    };
    let field = complaints
        .first()
        .map(|(field, _)| *field)
        .or_else(undeclared);
    let mut finding = pinned(finding, item, field.unwrap_or_default());
    finding.evidence.extend(
        complaints
            .iter()
            .take(5)
            .map(|(field, complaint)| format!("{field}: {complaint}")),
    );
    finding
        .evidence
        .extend(complaints.is_empty().then(|| quote(item, error)));
    finding
}

fn invalid(item: &Item, error: &ApiError) -> Finding {
    let finding = Finding::certain(
        "invalid-object",
        format!("The API server rejects this {} as invalid.", item.key.kind),
    );
    let finding = with_complaints(finding, item, error);
    let origin = finding
        .origin
        .as_ref()
        .unwrap_or(&item.object.origin)
        .to_string();
    finding.fix(format!("Correct it at {origin}."))
}

fn immutable(item: &Item, error: &ApiError) -> Finding {
    let fields = text::list(complaints(error).into_iter().map(|(field, _)| field), 3);
    let fields = if fields.is_empty() {
        "a field"
    } else {
        &fields
    };
    let cause = format!("The change to {fields} cannot be made in place: it is immutable.");
    let loss = match item.key.kind.as_str() {
        "PersistentVolumeClaim" | "PersistentVolume" => " Its data may be lost.",
        "CustomResourceDefinition" => " All objects of its kind would be deleted.",
        _ => "",
    };
    let fix =
        format!("Undo the change, or add --recreate to delete the object and make it anew.{loss}");
    with_complaints(
        Finding::certain("immutable-field", cause).fix(fix),
        item,
        error,
    )
}

fn denied(item: &Item, error: &ApiError, whom: &str) -> Finding {
    let message = quote(item, error);
    // Without the object's own name, which would keep like refusals apart.
    let verdict = message
        .find("ValidatingAdmissionPolicy '")
        .and_then(|start| message.get(start..))
        .unwrap_or(&message);
    Finding::certain(
        "policy-denied",
        format!("An admission policy of this cluster denies {whom}."),
    )
    .evidence(verdict)
    .fix("Change it as the policy asks, or ask the policy's owner for an exception.")
}

/// Built-in admission, and authorization.
fn forbidden(inspection: &CheckContext<'_>, item: &Item, error: &ApiError) -> Option<Finding> {
    let says = |words| error.message.contains(words);
    let shipped = &inspection.shipped;
    let (finding, is_changing) =
        if error.is_forbidden() || says("is attempting to grant RBAC permissions") {
            let finding = Finding::certain(
                "rights-missing",
                "You lack a right that this install needs.",
            );
            let in_new_namespace = item
                .key
                .namespace
                .as_deref()
                .is_some_and(|name| shipped.is_new_namespace(name));
            (
                finding.fix("Ask for the right named above, or use another context."),
                in_new_namespace,
            )
        } else if item.key.is("", "Pod") {
            // The server counts the pods that this install replaces; the checks of pods do not.
            return None;
        } else if says("exceeded quota") || says("failed quota") {
            let finding = Finding::certain(
                "quota-exceeded",
                "A quota of the namespace does not allow it.",
            );
            let is_changing = shipped.changes_any(&Resource::QUOTAS)
                || shipped.changes_any(&Resource::LIMIT_RANGES);
            (
                finding.fix("Ask for less, or have the quota raised."),
                is_changing,
            )
        } else if says(" usage per ") {
            let finding = Finding::certain(
                "limit-range",
                "A limit range of the namespace does not allow it.",
            );
            (
                finding.fix("Ask for an amount within the range."),
                shipped.changes_any(&Resource::LIMIT_RANGES),
            )
        } else if says("only dynamically provisioned pvc can be resized") {
            let finding = Finding::certain(
                "immutable-field",
                "The claim's storage class does not let it grow.",
            );
            (
                finding.fix("Undo the change of size."),
                shipped.changes_any(&Resource::STORAGE_CLASSES),
            )
        } else {
            // What is left is about something that does not exist yet or is going away.
            return None;
        };
    (!is_changing).then(|| finding.evidence(quote(item, error)))
}

/// What this run changes that a policy's answer could turn on.
struct PolicyDoubts<'a> {
    names: HashSet<&'a str>,
    custom_resources: HashMap<&'a str, usize>,
    changes_admission: bool,
}

impl<'a> PolicyDoubts<'a> {
    fn of(inspection: &CheckContext<'a>) -> Self {
        let mut doubts = Self {
            names: HashSet::new(),
            custom_resources: HashMap::new(),
            changes_admission: false,
        };
        for item in inspection.shipped.changed() {
            doubts.names.insert(&item.key.name);
            doubts.changes_admission |= item.key.group == Resource::MUTATING_WEBHOOKS.group
                && (item.action != Action::Create || item.key.kind.starts_with("Mutating"));
            if item.stage == Stage::CustomResources {
                *doubts.custom_resources.entry(&item.key.group).or_default() += 1;
            }
        }
        doubts
    }

    fn about(
        &self,
        inspection: &CheckContext<'_>,
        item: &Item,
        error: &ApiError,
    ) -> Option<&'static str> {
        const ABSENCE: [&str; 7] = [
            "not found",
            "not exist",
            "not ready",
            "not yet",
            "no params",
            "try again",
            "unable to find",
        ];
        let reason = error
            .message
            .rsplit_once("denied")
            .map_or(&*error.message, |(_, reason)| reason);
        let mut quoted = reason
            .split(['"', '\''])
            .skip(1)
            .step_by(2)
            .flat_map(|name| name.split('/'));
        let names_another = quoted.any(|name| name != item.key.name && self.names.contains(name));
        let namespace = item.key.namespace.as_deref().unwrap_or_default();
        if names_another
            || ABSENCE
                .iter()
                .any(|words| reason.to_lowercase().contains(words))
        {
            Some("It seems to miss something that may exist by then.")
        } else if self.changes_admission
            || inspection
                .shipped
                .changes(&Resource::NAMESPACES, None, namespace)
        {
            Some("This install changes what the policy goes by.")
        } else if self
            .custom_resources
            .get(item.key.group.as_str())
            .is_some_and(|changed| *changed > 1)
        {
            Some("It may be accepted once the stack's other resources exist.")
        } else {
            None
        }
    }
}
