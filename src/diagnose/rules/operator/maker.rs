//! Telling an operator of operators, which makes an object, from the operator that should act on it.

use serde_json::Value;

use super::kind::Kind;
use super::search::roles_of;
use crate::cluster::Resource;
use crate::diagnose::context::RuleContext;
use crate::k8s::kinds;
use crate::k8s::objects::status::CustomResource;
use crate::manifest::Json;

/// Whether the workload serves other API groups, and cannot write the status that this object lacks.
pub(super) fn serves_other_kinds(
    context: &RuleContext<'_>,
    object: &Value,
    kind: &Kind,
    workload: &Value,
) -> bool {
    if !kind.is_custom() || CustomResource(object).has_status() || kind.is_namesake_of(workload) {
        return false;
    }

    let served = groups_with_status_rights(context, workload);
    !served.is_empty()
        && served
            .iter()
            .all(|group| *group != kind.group && *group != "*")
        && has_status_subresource(context, kind)
}

fn groups_with_status_rights<'a>(context: &RuleContext<'a>, workload: &Value) -> Vec<&'a str> {
    let mut groups = Vec::new();
    for role in roles_of(context, workload) {
        for rule in role.rules().filter(|rule| rule.may_modify()) {
            let mut resources = rule.resources();
            if resources.any(|resource| resource == "*" || resource.ends_with("/status")) {
                groups.extend(rule.groups().filter(|group| !kinds::is_built_in(group)));
            }
        }
    }
    groups
}

/// Without it, whoever may change the object may write its status.
fn has_status_subresource(context: &RuleContext<'_>, kind: &Kind) -> bool {
    let name = format!("{}.{}", kind.plural, kind.group);
    let crd = context.object(&Resource::CRDS, None, &name).found();
    crd.is_some_and(|crd| {
        let mut versions = crd.items("spec.versions").iter();
        versions.all(|version| version.at("subresources.status").is_object())
    })
}
