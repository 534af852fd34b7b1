//! A Service that has no pods at all.

use serde_json::Value;

use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl};
use crate::diagnose::context::RuleContext;
use crate::diagnose::wiring::selector;
use crate::finding::FindingId;
use crate::k8s::{Service, Workload};
use crate::manifest::{Json, ObjectKey};

/// The command that gives a workload one replica.
pub(in crate::diagnose::rules) fn scale_up(workload: Workload<'_>) -> String {
    let kind = workload.kind().to_lowercase();
    kubectl(
        workload.0.namespace(),
        &["scale", &kind, workload.name(), "--replicas=1"],
    )
}

pub(super) fn scaled_down(service: Service<'_>, behind: &[Workload<'_>]) -> Option<Cause> {
    let idle = behind
        .iter()
        .find(|workload| workload.replicas() == Some(0))?;
    let sentence = format!(
        "{} has no pods: {} is scaled to 0.",
        ObjectKey::of(service.0),
        ObjectKey::of(idle.0)
    );
    Some(
        Cause::new(FindingId::ServiceNoEndpoints, sentence)
            .fix(format!("Scale it up:{}", scale_up(*idle))),
    )
}

/// `workloads` are those in the Service's namespace.
pub(super) fn selects_nothing(
    context: &RuleContext<'_>,
    service: Service<'_>,
    workloads: &[Workload<'_>],
) -> Option<Cause> {
    // Not having seen a workload is not having seen that there is none.
    context.list(&Resource::DEPLOYMENTS, service.0.namespace())?;

    let cause = Cause::new(FindingId::ServiceNoEndpoints, selector::sentence(service));
    let services = context.all(&Resource::SERVICES, service.0.namespace());
    let near = selector::nearest(service, workloads)
        .or_else(|| by_name_or_port(service, workloads, &services));
    Some(match near {
        Some(near) => cause
            .remark(selector::labels_of(near))
            .fix(selector::fix(service, near)),
        None => cause.fix("Install what should run behind it, or correct the selector."),
    })
}

/// The Service is known to be needed, so weaker signs will do than for a warning.
fn by_name_or_port<'a>(
    service: Service<'_>,
    workloads: &[Workload<'a>],
    services: &[&Value],
) -> Option<Workload<'a>> {
    let mut workloads = workloads.iter().copied();
    workloads
        .clone()
        .find(|workload| workload.name().starts_with(service.name()))
        .or_else(|| {
            workloads.find(|workload| {
                declares_a_target(*workload, service)
                    && !services
                        .iter()
                        .any(|other| Service(other).selects(workload.template()))
            })
        })
}

fn declares_a_target(workload: Workload<'_>, service: Service<'_>) -> bool {
    let mut declared = workload
        .template()
        .containers()
        .flat_map(|container| container.ports());
    declared.any(|declared| service.ports().any(|port| port.targets(declared)))
}
