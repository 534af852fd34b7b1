//! Missing permissions, worded as the smallest roles that would do.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::Access;
use crate::finding::{Finding, FindingId};
use crate::k8s::objects::Binding;
use crate::k8s::rbac;
use crate::plan::Item;
use crate::preflight::check::{pinned, unless_doubted};
use crate::preflight::context::CheckContext;
use crate::text;

const MOST_DENIALS: usize = 3;

/// The permissions that the user lacks, each with an object that needs it.
pub(super) struct Lacking<'a> {
    /// The install's record and its namespace have no object.
    pub to_write: Vec<(Access, Option<&'a Item>)>,
    /// Those that the stack's roles and bindings would grant.
    pub to_grant: Vec<(Access, &'a Item)>,
}

impl Lacking<'_> {
    pub fn is_empty(&self) -> bool {
        self.to_write.is_empty() && self.to_grant.is_empty()
    }

    pub fn finding(&self, context: &CheckContext<'_>, user: Option<&str>) -> Finding {
        let who = user.map_or_else(|| "This user".to_owned(), |user| format!("The user {user}"));
        let cause = format!("{who} lacks permissions that this install needs.");
        let mut finding =
            Finding::certain(FindingId::RightsMissing, cause).fix(self.smallest_roles());
        finding.evidence.extend(self.denials());
        finding.evidence.extend(self.escalation());
        let finding = unless_doubted(finding, self.doubt(context, user));

        let written = self.to_write.iter().filter_map(|(_, item)| *item);
        let granting = self.to_grant.iter().map(|(_, item)| *item);
        match written.chain(granting).next() {
            Some(item) => pinned(finding, item, ""),
            None => finding,
        }
    }

    fn all(&self) -> impl Iterator<Item = &Access> {
        let to_write = self.to_write.iter().map(|(access, _)| access);
        to_write.chain(self.to_grant.iter().map(|(access, _)| access))
    }

    /// A line for each kind, with all its verbs.
    fn denials(&self) -> Vec<String> {
        let mut by_kind: BTreeMap<Access, Vec<&str>> = BTreeMap::new();
        for (access, _) in &self.to_write {
            let kind = Access {
                verb: String::new(),
                ..access.clone()
            };
            by_kind.entry(kind).or_default().push(&access.verb);
        }

        let more = by_kind.len().saturating_sub(MOST_DENIALS);
        let mut lines = Vec::new();
        for (mut kind, verbs) in by_kind.into_iter().take(MOST_DENIALS) {
            kind.verb = verbs.join(", ");
            lines.push(format!("May not {}.", rbac::describe_access(&kind)));
        }
        if more > 0 {
            lines.push(format!("And the like for {more} more."));
        }

        let mut denied = self.to_write.iter();
        if denied.any(|(access, item)| item.is_none() && access.resource == "secrets") {
            lines.push("The install's record is a Secret in its namespace.".into());
        }
        lines
    }

    fn escalation(&self) -> Option<String> {
        let (example, _) = self.to_grant.first()?;
        let granters: BTreeSet<_> = self.to_grant.iter().map(|(_, item)| &item.key).collect();
        Some(format!(
            "Only one who holds a permission may grant it, and {} would grant more, such as {}.",
            text::list(granters, 2),
            rbac::describe_access(example)
        ))
    }

    /// Why the user may have the permissions by the time that they are needed.
    fn doubt(&self, context: &CheckContext<'_>, user: Option<&str>) -> Option<&'static str> {
        let mut namespaces = self.all().map(|access| access.namespace.as_deref());
        if namespaces.all(|name| name.is_some_and(|name| context.shipped.is_new_namespace(name))) {
            return Some("Some clusters grant permissions in a namespace to whoever creates it.");
        }

        let user = user?;
        let changed = context.shipped.changed();
        let mut bindings = changed.map(|item| Binding(&item.object.value));
        (self.to_grant.is_empty() && bindings.any(|binding| binding.binds_user(user)))
            .then_some("The stack binds a role to this user, which may grant them.")
    }

    fn smallest_roles(&self) -> String {
        let mut by_namespace: BTreeMap<Option<&str>, Vec<&Access>> = BTreeMap::new();
        for access in self.all() {
            by_namespace
                .entry(access.namespace.as_deref())
                .or_default()
                .push(access);
        }

        let mut lines =
            vec!["Use another context, or have these rules bound to the user.".to_owned()];
        for (namespace, permissions) in by_namespace {
            lines.push(match namespace {
                Some(namespace) => format!("In a Role in {namespace}:"),
                None => "In a ClusterRole:".into(),
            });
            for rule in rbac::narrowest_rules(permissions) {
                lines.push(format!("  - {rule}"));
            }
        }
        lines.join("\n")
    }
}
