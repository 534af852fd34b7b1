//! Whether Pod Security admission would let the pods in.
//!
//! The server judges where it could be shown a pod. Elsewhere, as in a namespace that does not
//! exist yet, our own reading of the standards stands in.

use super::workload::{ONLY_NEXT_POD, Workload, steady_workloads};
use crate::cluster::Resource;
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::Pod;
use crate::k8s::objects::Metadata;
use crate::k8s::policy::{ENFORCE_LABEL, SecurityLevel, beyond_baseline, beyond_restricted};
use crate::preflight::check::{Check, Outcome};
use crate::preflight::context::CheckContext;
use crate::preflight::planned::outcome;
use crate::text;

pub(super) const CHECK: Check = Check::new("pod-security", &[FindingId::PodSecurity]);

/// A namespace's level, and what a pod does against it.
struct Violation {
    level: SecurityLevel,
    controls: String,
}

pub(super) async fn check(context: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Outcome {
    let mut findings = Vec::new();
    for workload in workloads {
        if workload.starts_pods && !workload.is_admitted {
            findings.extend(of_starting(context, workload).await);
        }
    }
    findings.extend(of_steady(context));
    Ok(findings)
}

async fn of_starting(context: &CheckContext<'_>, workload: &Workload<'_>) -> Option<Finding> {
    let answer = workload.refusal_message();
    if let Some(violation) = Violation::in_message(answer) {
        return Some(violation.report(context, workload, None));
    }
    // Quota is asked last, so a pod that got that far has passed.
    if answer.contains(" quota: ") {
        return None;
    }

    let level = match context.namespace_labels(workload.namespace).await {
        Ok(labels) => SecurityLevel::enforced_by(&labels),
        Err(reason) => return Some(CHECK.not_run(reason)),
    };
    let violation = Violation::of(Pod(&workload.pod), level)?;
    Some(violation.report(context, workload, doubt(workload)))
}

/// Workloads that stay as they are, in a namespace whose level the install raises.
fn of_steady(context: &CheckContext<'_>) -> Vec<Finding> {
    let steady = steady_workloads(context.plan, |name| raised_level(context, name).is_some());
    let findings = steady.values().flatten().filter_map(|workload| {
        let level = raised_level(context, workload.namespace)?;
        let violation = Violation::of(Pod(&workload.pod), level)?;
        Some(violation.report(context, workload, Some(ONLY_NEXT_POD)))
    });
    findings.collect()
}

fn raised_level(context: &CheckContext<'_>, namespace: &str) -> Option<SecurityLevel> {
    let item = context
        .shipped
        .get_changed(&Resource::NAMESPACES, None, namespace)?;
    let before = SecurityLevel::enforced_by(Metadata(item.live.as_ref()?).labels());
    let after = SecurityLevel::enforced_by(Metadata(outcome(item)).labels());
    (after > before).then_some(after)
}

fn doubt(workload: &Workload<'_>) -> Option<&'static str> {
    let pod = Pod(&workload.pod);
    if !pod.runtime_class().is_empty() {
        Some("The cluster may exempt its runtime class.")
    } else if beyond_baseline(pod).is_empty() {
        // A webhook may add the settings that `restricted` asks for; none takes a host path away.
        workload.mutation_doubt()
    } else {
        None
    }
}

impl Violation {
    /// Reads the server's `violates PodSecurity "baseline:latest": host namespaces`.
    fn in_message(message: &str) -> Option<Self> {
        let (_, verdict) = message.split_once("violates PodSecurity \"")?;
        let (policy, controls) = verdict.split_once("\": ").unwrap_or((verdict, ""));
        Some(Self {
            level: SecurityLevel::named(policy.split(':').next()?),
            controls: controls.to_owned(),
        })
    }

    fn of(pod: Pod<'_>, level: SecurityLevel) -> Option<Self> {
        let mut broken = Vec::new();
        if level >= SecurityLevel::Baseline {
            broken.extend(beyond_baseline(pod));
        }
        if level == SecurityLevel::Restricted {
            broken.extend(beyond_restricted(pod));
        }
        let controls = broken.join(", ");
        (!broken.is_empty()).then_some(Self { level, controls })
    }

    fn report(
        self,
        context: &CheckContext<'_>,
        workload: &Workload<'_>,
        doubt: Option<&str>,
    ) -> Finding {
        let meets_baseline = self.level == SecurityLevel::Restricted
            && beyond_baseline(Pod(&workload.pod)).is_empty();
        let needed = if meets_baseline {
            SecurityLevel::Baseline
        } else {
            SecurityLevel::Privileged
        };

        let cause = format!(
            "The namespace {} enforces the Pod Security level {}, which the pod breaks.",
            workload.namespace,
            self.level.name()
        );
        let fix = fix(context, workload.namespace, needed);
        let finding = Finding::certain(FindingId::PodSecurity, cause)
            .evidence(self.controls)
            .fix(fix);
        workload.report(finding, "", doubt)
    }
}

fn fix(context: &CheckContext<'_>, namespace: &str, needed: SecurityLevel) -> String {
    let lead = "Change the pod or, if it is to be trusted with that:";
    let level = needed.name();
    match context.shipped.get(&Resource::NAMESPACES, None, namespace) {
        Some(own) if own.object.value.label(ENFORCE_LABEL).is_some() || own.live.is_none() => {
            format!(
                "{lead} set {ENFORCE_LABEL}: {level} at {}.",
                own.object.origin
            )
        }
        _ => format!(
            "{lead}\n  kubectl label namespace {} {ENFORCE_LABEL}={level} --overwrite",
            text::shell(namespace)
        ),
    }
}
