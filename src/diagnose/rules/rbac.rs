//! Rights that a program's service account lacks, and the narrowest way to grant them.

use serde_json::Value;

use crate::cluster::{Access, Resource};
use crate::diagnose::cause::{Cause, kubectl};
use crate::diagnose::context::{Review, RuleContext};
use crate::diagnose::log::{Denial, Line, LogSignature};
use crate::k8s::rbac::{describe_access, narrowest_rules};
use crate::manifest::{Json, ObjectKey};
use crate::text;

const MOST_RIGHTS: usize = 12;

/// The rights of one account that are still denied, and the first line that tells of one.
pub(super) fn of_denials<'l>(
    inquiry: &RuleContext<'_>,
    lines: &[&'l Line],
) -> Option<(Cause, &'l Line)> {
    let mut first: Option<(&Denial, &Line)> = None;
    let mut denied: Vec<Access> = Vec::new();
    let mut is_confirmed = true;
    for line in lines {
        let Some(LogSignature::Denied(denial)) = &line.clue else {
            continue;
        };
        // Programs carry on without recording events.
        let matters =
            |right: &&Access| denial.to_grant || right.resource != "events" || right.verb == "list";
        for right in denial.rights.iter().filter(matters).take(MOST_RIGHTS) {
            let review = inquiry.may_account(&denial.namespace, &denial.account, right);
            if matches!(review, Review::Allowed | Review::Pending)
                || first.get_or_insert((denial, line)).0.account != denial.account
            {
                continue;
            }
            is_confirmed &= review == Review::Denied;
            // The next object will have another name, but a Secret is worth naming.
            let name = right.name.clone().filter(|_| {
                denial.to_grant || (right.resource == "secrets" && right.verb == "get")
            });
            let right = Access {
                name,
                ..right.clone()
            };
            denied.extend((!denied.contains(&right)).then_some(right));
        }
    }
    let (
        Denial {
            namespace,
            account,
            to_grant,
            ..
        },
        line,
    ) = first?;
    let what = describe_access(denied.first()?);
    let sentence = match to_grant {
        true => {
            format!(
                "The service account {account} may not {what}, so it cannot grant that right to what it installs."
            )
        }
        false => format!("The service account {account} may not {what}."),
    };
    let rest = (denied.len() > 1).then(|| {
        format!(
            "Nor may it {}.",
            text::list(denied.iter().skip(1).map(describe_access), 3)
        )
    });
    let review = if is_confirmed {
        "An access review confirms it."
    } else {
        "An access review was not possible, so this may be out of date."
    };
    Some((
        Cause::new("operator-forbidden", sentence)
            .remarks(rest)
            .remark(review)
            .fix(grant(inquiry, namespace, account, &denied)),
        line,
    ))
}

fn names_account(binding: &Value, namespace: Option<&str>, account: &str) -> bool {
    binding.items("subjects").iter().any(|subject| {
        let home = subject.at("namespace").as_str().or(binding.namespace());
        subject.kind() == "ServiceAccount"
            && subject.text("name") == account
            && namespace.is_none_or(|namespace| home == Some(namespace))
    })
}

fn role_of(binding: &Value) -> (Resource, ObjectKey) {
    let resource = if binding.text("roleRef.kind") == "Role" {
        Resource::ROLES
    } else {
        Resource::CLUSTER_ROLES
    };
    let key = resource.key(binding.namespace(), binding.text("roleRef.name"));
    (resource, key)
}

/// The bindings that count in `namespace`, or across the cluster.
fn bindings<'a>(inquiry: &RuleContext<'a>, namespace: Option<&str>) -> Vec<&'a Value> {
    let local = namespace.map(|namespace| inquiry.all(&Resource::ROLE_BINDINGS, Some(namespace)));
    local
        .into_iter()
        .flatten()
        .chain(inquiry.all(&Resource::CLUSTER_ROLE_BINDINGS, None))
        .collect()
}

/// The roles that an account holds in its own namespace.
pub(super) fn roles_of<'a>(
    inquiry: &RuleContext<'a>,
    namespace: &str,
    account: &str,
) -> Vec<&'a Value> {
    let own = bindings(inquiry, Some(namespace))
        .into_iter()
        .filter(|binding| names_account(binding, Some(namespace), account));
    let role = |(resource, key): (Resource, ObjectKey)| {
        inquiry
            .all(&resource, key.namespace.as_deref())
            .into_iter()
            .find(|role| role.name() == key.name)
    };
    own.map(role_of).filter_map(role).collect()
}

/// The accounts, by namespace and name, that hold a cluster role which passes the test.
pub(super) fn holders<'a>(
    inquiry: &RuleContext<'a>,
    is_wanted: impl Fn(&Value) -> bool,
) -> Vec<(&'a str, &'a str)> {
    let roles: Vec<&str> = inquiry
        .all(&Resource::CLUSTER_ROLES, None)
        .into_iter()
        .filter(|role| is_wanted(role))
        .map(Json::name)
        .collect();
    let bound = bindings(inquiry, None)
        .into_iter()
        .filter(|binding| roles.contains(&binding.text("roleRef.name")));
    let accounts = bound
        .flat_map(|binding| binding.items("subjects"))
        .filter(|subject| subject.kind() == "ServiceAccount");
    accounts
        .map(|subject| (subject.text("namespace"), subject.text("name")))
        .collect()
}

fn grant(inquiry: &RuleContext<'_>, namespace: &str, account: &str, rights: &[Access]) -> String {
    let Some(first) = rights.first() else {
        return String::new();
    };
    let target = first.namespace.as_deref().filter(|_| {
        rights
            .iter()
            .all(|right| right.namespace == first.namespace)
    });
    let rules: String = narrowest_rules(rights)
        .iter()
        .take(5)
        .map(|rule| format!("\n  {rule}"))
        .collect();
    let all = bindings(inquiry, target);
    let role = |binding: &Value| {
        let (resource, key) = role_of(binding);
        inquiry.object(&resource, key.namespace.as_deref(), &key.name)
    };
    let has_group = |role: &Value| {
        role.items("rules")
            .iter()
            .any(|rule| rule.texts("apiGroups").any(|group| group == first.group))
    };
    let mut own: Vec<&Value> = all
        .iter()
        .copied()
        .filter(|binding| names_account(binding, Some(namespace), account))
        .take(8)
        .collect();
    if let Some(dangling) = own.iter().find(|binding| role(binding).is_absent()) {
        let (binding, role) = (
            inquiry.placed(&ObjectKey::of(dangling)),
            role_of(dangling).1,
        );
        return format!(
            "{binding} gives it {role}, which does not exist. Correct that name, or create the role with:{rules}"
        );
    }
    let is_astray = |binding: &&&Value| {
        account != "default"
            && names_account(binding, None, account)
            && !names_account(binding, Some(namespace), account)
    };
    let is_meant = |binding: &&&Value| {
        inquiry.scope.is_empty() || inquiry.scope.contains_key(&ObjectKey::of(binding))
    };
    if let Some(astray) = all
        .iter()
        .filter(is_astray)
        .filter(is_meant)
        .find(|binding| role(binding).found().is_some_and(has_group))
    {
        return format!(
            "{} names {account} in another namespace. Set its subject's namespace to {namespace}.",
            inquiry.placed(&ObjectKey::of(astray))
        );
    }
    // Kubernetes' own roles, and those that it fills in, are not to be edited.
    own.retain(|binding| {
        role(binding).found().is_some_and(|role| {
            role.label("kubernetes.io/bootstrapping").is_none()
                && role.get("aggregationRule").is_none()
        })
    });
    own.sort_by_key(|binding| {
        (
            !inquiry.scope.contains_key(&role_of(binding).1),
            !role(binding).found().is_some_and(has_group),
        )
    });
    if let Some(binding) = own.first() {
        return format!("Add to {}:{rules}", inquiry.placed(&role_of(binding).1));
    }
    let (kind, name) = (
        if target.is_some() {
            "role"
        } else {
            "clusterrole"
        },
        format!("{account}-{}", first.resource.replace('/', "-")),
    );
    let verbs: Vec<&str> = rights
        .iter()
        .filter(|right| right.resource == first.resource)
        .map(|right| right.verb.as_str())
        .collect();
    let (plural, part) = first
        .resource
        .split_at(first.resource.find('/').unwrap_or(first.resource.len()));
    let resource = format!(
        "--resource={}{part}",
        format!("{plural}.{}", first.group).trim_end_matches('.')
    );
    let create = kubectl(
        target,
        &[
            "create",
            kind,
            &name,
            &format!("--verb={}", verbs.join(",")),
            &resource,
        ],
    );
    let bind = kubectl(
        target,
        &[
            "create",
            &format!("{kind}binding"),
            &name,
            &format!("--{kind}={name}"),
            &format!("--serviceaccount={namespace}:{account}"),
        ],
    );
    let unnamed = if account == "default" {
        "The pod has no serviceAccountName; set it, if it has an account of its own. Otherwise give"
    } else {
        "Give"
    };
    let reach = if target.is_some() {
        "a Role"
    } else {
        "a ClusterRole, bound across the cluster,"
    };
    format!("{unnamed} the account {reach} with:{rules}\nFor example:{create}{bind}")
}
