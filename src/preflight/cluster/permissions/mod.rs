//! Whether the user may make every write of the install.

mod escalation;
mod review;
mod wording;

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};

use crate::cluster::{Access, Resource};
use crate::finding::FindingId;
use crate::plan::{Action, Item};
use crate::preflight::check::{Check, Outcome};
use crate::preflight::context::{AT_ONCE, CheckContext};
use crate::preflight::facts::Fact;
use crate::release;
use review::{access, may, may_for_all};
use wording::Lacking;

pub(super) const CHECK: Check = Check::new("rights", &[FindingId::RightsMissing]);

/// What one permission over a whole kind is needed for.
struct Need<'a> {
    names: BTreeSet<String>,
    /// The first object that needs it. `None` for the install's record and its namespace.
    item: Option<&'a Item>,
}

#[derive(Default)]
struct Needs<'a>(BTreeMap<Access, Need<'a>>);

impl<'a> Needs<'a> {
    fn of(context: &CheckContext<'a>) -> Self {
        let mut needs = Self::default();
        for item in context.shipped.changed() {
            needs.add_item(item);
        }
        if context.plan.items().next().is_none() {
            return needs;
        }

        for install in &context.plan.installs {
            let namespace = &install.id.namespace;
            let record = release::secret_name(&install.id.name);
            for verb in ["get", "create", "update"] {
                needs.add(
                    access(verb, &Resource::SECRETS, Some(namespace)),
                    &record,
                    None,
                );
            }
            if install.namespace_is_new {
                for verb in ["create", "patch"] {
                    needs.add(access(verb, &Resource::NAMESPACES, None), namespace, None);
                }
            }
        }
        needs
    }

    fn add_item(&mut self, item: &'a Item) {
        let Some(resource) = &item.resource else {
            return;
        };
        let verbs: &[&str] = match item.action {
            Action::Recreate => &["get", "delete", "create", "patch"],
            Action::Create => &["get", "create", "patch"],
            _ => &["get", "patch"],
        };
        for verb in verbs {
            let access = access(verb, resource, item.key.namespace.as_deref());
            self.add(access, &item.key.name, Some(item));
        }
    }

    fn add(&mut self, access: Access, name: &str, item: Option<&'a Item>) {
        let names = BTreeSet::new();
        let need = self.0.entry(access).or_insert(Need { names, item });
        need.names.insert(name.to_owned());
    }
}

pub(super) async fn check(context: &CheckContext<'_>) -> Outcome {
    let everything = access("*", &Resource::cluster_wide("*", "", "", "*"), None);
    if may(context, &everything).await? {
        return Ok(Vec::new());
    }

    let mut findings = Vec::new();
    let mut lacking = Lacking {
        to_write: denied_writes(context).await?,
        to_grant: Vec::new(),
    };
    match escalation::unheld(context).await {
        Ok(unheld) => lacking.to_grant = unheld,
        Err(reason) => findings.push(CHECK.not_run_for("the roles that the stack grants", reason)),
    }

    if !lacking.is_empty() {
        let user = context.facts.hurried().user_name().await;
        findings.push(lacking.finding(context, user.as_deref()));
    }
    Ok(findings)
}

async fn denied_writes<'a>(context: &CheckContext<'a>) -> Fact<Vec<(Access, Option<&'a Item>)>> {
    let mut reviews = stream::iter(Needs::of(context).0)
        .map(async |(access, need)| {
            let is_allowed = may_for_all(context, &access, need.names.iter()).await;
            (is_allowed, access, need.item)
        })
        .buffered(AT_ONCE);

    let mut denied = Vec::new();
    while let Some((is_allowed, access, item)) = reviews.next().await {
        if !is_allowed? {
            denied.push((access, item));
        }
    }
    Ok(denied)
}
