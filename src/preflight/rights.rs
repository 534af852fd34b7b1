//! Whether the user may make every write, worded as the smallest roles that would do.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::facts::{Fact, unread};
use super::{AT_ONCE, Check, CheckContext, Outcome, escalation, pinned, unless_doubted};
use crate::cluster::{Access, Resource};
use crate::finding::Finding;
use crate::manifest::Json;
use crate::plan::{Action, Item};
use crate::{k8s::rbac, release, text};

/// For each right over a whole kind, the names that it is needed for, and the first object that needs it.
type Needed<'a> = BTreeMap<Access, (BTreeSet<String>, Option<&'a Item>)>;

pub(super) fn right(verb: &str, resource: &Resource, namespace: Option<&str>) -> Access {
    let namespace = namespace.filter(|_| resource.namespaced).map(Into::into);
    Access {
        verb: verb.into(),
        group: resource.group.to_string(),
        resource: resource.plural.to_string(),
        namespace,
        name: None,
    }
}

pub(super) async fn may(inspection: &CheckContext<'_>, right: &Access) -> Fact<bool> {
    inspection
        .facts
        .hurried()
        .may_i(right)
        .await
        .map_err(|error| unread("create", "access reviews", &error))
}

pub(super) async fn check(inspection: &CheckContext<'_>) -> Outcome {
    if may(
        inspection,
        &right("*", &Resource::cluster_wide("*", "", "", "*"), None),
    )
    .await?
    {
        return Ok(Vec::new());
    }
    let needed = needed(inspection);
    let reviews = needed.iter().map(async |(right, (names, item))| {
        Ok::<_, String>((!holds(inspection, right, names).await?).then(|| (right.clone(), *item)))
    });
    let missing: Vec<_> = stream::iter(reviews)
        .buffered(AT_ONCE)
        .try_collect()
        .await?;
    let missing: Vec<_> = missing.into_iter().flatten().collect();
    let (granting, mut findings) = match escalation::unheld(inspection).await {
        Ok(granting) => (granting, Vec::new()),
        Err(reason) => (
            Vec::new(),
            vec![Check::RIGHTS.not_run_for("the roles that the stack grants", reason)],
        ),
    };
    if !missing.is_empty() || !granting.is_empty() {
        let user = inspection.facts.hurried().user_name().await;
        findings.push(finding(inspection, user.as_deref(), &missing, &granting));
    }
    Ok(findings)
}

fn needed<'a>(inspection: &CheckContext<'a>) -> Needed<'a> {
    let mut needed = Needed::new();
    let mut need = |verbs: &[&str],
                    resource: &Resource,
                    namespace: Option<&str>,
                    name: &str,
                    item: Option<&'a Item>| {
        for verb in verbs {
            let (names, _) = needed
                .entry(right(verb, resource, namespace))
                .or_insert((BTreeSet::new(), item));
            names.insert(name.to_owned());
        }
    };
    for item in inspection.shipped.changed() {
        let verbs: &[&str] = match item.action {
            Action::Recreate => &["get", "delete", "create", "patch"],
            Action::Create => &["get", "create", "patch"],
            _ => &["get", "patch"],
        };
        if let Some(resource) = &item.resource {
            need(
                verbs,
                resource,
                item.key.namespace.as_deref(),
                &item.key.name,
                Some(item),
            );
        }
    }
    for install in inspection
        .plan
        .installs
        .iter()
        .filter(|_| inspection.plan.items().next().is_some())
    {
        let (namespace, record) = (
            &install.id.namespace,
            release::secret_name(&install.id.name),
        );
        need(
            &["get", "create", "update"],
            &Resource::SECRETS,
            Some(namespace),
            &record,
            None,
        );
        if install.namespace_is_new {
            need(
                &["create", "patch"],
                &Resource::NAMESPACES,
                None,
                namespace,
                None,
            );
        }
    }
    needed
}

/// A role may grant a right for some names alone, so a refusal for the kind is asked again by name.
async fn holds(
    inspection: &CheckContext<'_>,
    right: &Access,
    names: &BTreeSet<String>,
) -> Fact<bool> {
    if may(inspection, right).await? {
        return Ok(true);
    }
    for name in names {
        // A request for a namespace is authorized within that namespace.
        let own = (right.resource == "namespaces" && right.verb != "create").then(|| name.clone());
        let named = Access {
            name: Some(name.clone()),
            namespace: own.or(right.namespace.clone()),
            ..right.clone()
        };
        if !may(inspection, &named).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn finding(
    inspection: &CheckContext<'_>,
    user: Option<&str>,
    missing: &[(Access, Option<&Item>)],
    granting: &[(Access, &Item)],
) -> Finding {
    let who = user.map_or_else(|| "This user".to_owned(), |user| format!("The user {user}"));
    let mut finding = Finding::certain(
        "rights-missing",
        format!("{who} lacks rights that this install needs."),
    );
    let mut verbs: BTreeMap<Access, Vec<&str>> = BTreeMap::new();
    for (right, _) in missing {
        verbs
            .entry(Access {
                verb: String::new(),
                ..right.clone()
            })
            .or_default()
            .push(&right.verb);
    }
    let mut denials = verbs.into_iter().map(|(kind, verbs)| {
        rbac::describe_access(&Access {
            verb: verbs.join(", "),
            ..kind
        })
    });
    finding.evidence.extend(
        denials
            .by_ref()
            .take(3)
            .map(|denial| format!("May not {denial}.")),
    );
    finding.evidence.extend(
        Some(denials.count())
            .filter(|more| *more > 0)
            .map(|more| format!("And the like for {more} more.")),
    );
    if missing
        .iter()
        .any(|(right, item)| item.is_none() && right.resource == "secrets")
    {
        finding
            .evidence
            .push("The install's record is a Secret in its namespace.".into());
    }
    if let Some((example, _)) = granting.first() {
        let granters = text::list(
            granting
                .iter()
                .map(|(_, item)| &item.key)
                .collect::<BTreeSet<_>>(),
            2,
        );
        let example = rbac::describe_access(example);
        finding.evidence.push(format!(
            "Only one who holds a right may grant it, and {granters} would grant more, such as {example}."
        ));
    }
    let all = || {
        missing
            .iter()
            .map(|(right, _)| right)
            .chain(granting.iter().map(|(right, _)| right))
    };
    let is_in_new = |right: &Access| {
        right
            .namespace
            .as_deref()
            .is_some_and(|name| inspection.shipped.is_new_namespace(name))
    };
    let is_user = |subject: &serde_json::Value| {
        let account = format!(
            "system:serviceaccount:{}:{}",
            subject.text("namespace"),
            subject.text("name")
        );
        user.is_some_and(|user| user == subject.text("name") || user == account)
    };
    let doubt = if all().all(is_in_new) {
        Some("Some clusters grant rights in a namespace to whoever creates it.")
    } else {
        let binds_user = inspection
            .shipped
            .changed()
            .any(|item| item.object.value.items("subjects").iter().any(is_user));
        (binds_user && granting.is_empty())
            .then_some("The stack binds a role to this user, which may grant them.")
    };
    let finding = unless_doubted(finding.fix(smallest_roles(all())), doubt);
    match missing
        .iter()
        .find_map(|(_, item)| *item)
        .or(granting.first().map(|(_, item)| *item))
    {
        Some(item) => pinned(finding, item, ""),
        None => finding,
    }
}

fn smallest_roles<'a>(rights: impl Iterator<Item = &'a Access>) -> String {
    let mut by_namespace: BTreeMap<Option<&str>, Vec<&Access>> = BTreeMap::new();
    for right in rights {
        by_namespace
            .entry(right.namespace.as_deref())
            .or_default()
            .push(right);
    }
    let mut lines = vec!["Use another context, or have these rules bound to the user.".to_owned()];
    for (namespace, rights) in by_namespace {
        lines.push(namespace.map_or_else(
            || "In a ClusterRole:".into(),
            |namespace| format!("In a Role in {namespace}:"),
        ));
        lines.extend(
            rbac::narrowest_rules(rights)
                .iter()
                .map(|rule| format!("  - {rule}")),
        );
    }
    lines.join("\n")
}
