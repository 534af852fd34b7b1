//! What is wrong behind the Service that a webhook or an APIService names.

use serde_json::Value;

use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl_on};
use crate::diagnose::context::{Lookup, RuleContext};
use crate::diagnose::rules::{created, service};
use crate::finding::FindingId;
use crate::k8s::objects::ClientConfig;
use crate::manifest::ObjectKey;

/// How many seconds a backend that shows no fault may take to answer.
pub(super) const WARM_UP: i64 = 15;

/// `owner` holds the client config. `id` is the finding's if the Service itself is gone.
pub(super) fn explain(
    context: &RuleContext<'_>,
    owner: &Value,
    client: ClientConfig<'_>,
    id: FindingId,
) -> Vec<Cause> {
    let Some(reference) = client.service() else {
        return Vec::new();
    };
    let key = ObjectKey::of(owner);
    let delete = kubectl_on("delete", &key);
    let if_left_over =
        format!("If its product has been removed, delete what it left behind:{delete}");

    match context.object(
        &Resource::SERVICES,
        Some(reference.namespace),
        reference.name,
    ) {
        Lookup::Found(service) => service::of_backends(context, service, Some(reference.port))
            .into_iter()
            .map(|cause| {
                if cause.finding.id == FindingId::ServiceNoEndpoints
                    && !context.scope.contains_key(&key)
                {
                    cause.or_also(&if_left_over).linked("calls").of(owner)
                } else {
                    cause.linked("is served by").of(owner)
                }
            })
            .collect(),
        Lookup::Absent if context.is_overdue(created(owner), 3) => {
            let sentence = format!(
                "{key} calls Service/{} in {}, which does not exist.",
                reference.name, reference.namespace
            );
            let fix = format!("Restore that Service, or correct its name. {if_left_over}");
            vec![Cause::new(id, sentence).fix(fix).of(owner)]
        }
        Lookup::Absent | Lookup::Unknown => Vec::new(),
    }
}
