//! Asks the API server what the user may do.

use crate::cluster::{Access, Resource};
use crate::preflight::context::CheckContext;
use crate::preflight::facts::{Fact, unread};

/// A permission over every object of a kind. The namespace is ignored for a kind that has none.
pub(super) fn access(verb: &str, resource: &Resource, namespace: Option<&str>) -> Access {
    Access {
        verb: verb.into(),
        group: resource.group.to_string(),
        resource: resource.plural.to_string(),
        namespace: resource.key(namespace, "").namespace,
        name: None,
    }
}

pub(super) async fn may(context: &CheckContext<'_>, access: &Access) -> Fact<bool> {
    let answer = context.facts.hurried().may_i(access).await;
    answer.map_err(|error| unread("create", "access reviews", &error))
}

/// A role may grant a permission for some names alone, so a refusal for the kind is asked again by
/// name.
pub(super) async fn may_for_all<'a>(
    context: &CheckContext<'_>,
    access: &Access,
    names: impl Iterator<Item = &'a String>,
) -> Fact<bool> {
    if may(context, access).await? {
        return Ok(true);
    }

    for name in names {
        let mut named = access.clone();
        named.name = Some(name.clone());
        // A request for a namespace is authorized within that namespace.
        if access.resource == "namespaces" && access.verb != "create" {
            named.namespace = Some(name.clone());
        }
        if !may(context, &named).await? {
            return Ok(false);
        }
    }
    Ok(true)
}
