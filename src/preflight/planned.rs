//! What the stack itself brings, and so what may yet appear.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::cluster::{Access, Resource};
use crate::k8s::Workload;
use crate::k8s::objects::{Binding, PolicyRule, Role};
use crate::plan::{Action, Item, Plan, Stage, Step};

/// The plan's items, indexed so that no check has to walk them all for one.
pub(super) struct PlannedObjects<'a> {
    plan: &'a Plan,
    /// By group, then by kind.
    kinds: HashMap<&'a str, HashMap<&'a str, OfKind<'a>>>,
    /// Namespaces that this run creates.
    new_namespaces: HashSet<&'a str>,
    has_custom_resources: bool,
    runs_pods: bool,
}

/// The items of one kind. A cluster-scoped one has the empty namespace.
#[derive(Default)]
struct OfKind<'a> {
    in_order: Vec<&'a Item>,
    by_name: HashMap<(&'a str, &'a str), &'a Item>,
    changed_in: HashMap<&'a str, Vec<&'a Item>>,
}

impl<'a> OfKind<'a> {
    fn add(&mut self, item: &'a Item) {
        let namespace = item.key.namespace.as_deref().unwrap_or_default();
        self.in_order.push(item);
        self.by_name.insert((namespace, &item.key.name), item);
        if is_changed(item) {
            self.changed_in.entry(namespace).or_default().push(item);
        }
    }
}

pub(super) fn is_changed(item: &Item) -> bool {
    item.action != Action::Unchanged
}

/// The object as it will be once applied, as far as is known.
pub(super) fn outcome(item: &Item) -> &Value {
    item.merged.as_ref().unwrap_or(&item.object.value)
}

impl<'a> PlannedObjects<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let mut new_namespaces = HashSet::new();
        for install in plan
            .installs
            .iter()
            .filter(|install| install.namespace_is_new)
        {
            new_namespaces.insert(install.id.namespace.as_str());
        }

        let mut kinds: HashMap<&str, HashMap<&str, OfKind>> = HashMap::new();
        for item in plan.items() {
            let group = kinds.entry(&item.key.group).or_default();
            group.entry(&item.key.kind).or_default().add(item);
            if item.key.is_namespace() && item.action == Action::Create {
                new_namespaces.insert(&item.key.name);
            }
        }

        Self {
            plan,
            kinds,
            new_namespaces,
            has_custom_resources: plan
                .items()
                .any(|item| item.stage == Stage::CustomResources),
            runs_pods: plan
                .items()
                .any(|item| Workload::of(&item.object.value).is_some()),
        }
    }

    pub fn changed(&self) -> impl Iterator<Item = &'a Item> + use<'a> {
        self.plan.items().filter(|item| is_changed(item))
    }

    fn kind(&self, resource: &Resource) -> Option<&OfKind<'a>> {
        self.kinds.get(&*resource.group)?.get(&*resource.kind)
    }

    pub fn all(&self, resource: &Resource) -> &[&'a Item] {
        self.kind(resource).map_or(&[], |kind| &kind.in_order)
    }

    pub fn changed_in(&self, resource: &Resource, namespace: Option<&str>) -> &[&'a Item] {
        self.kind(resource)
            .and_then(|kind| kind.changed_in.get(namespace.unwrap_or_default()))
            .map_or(&[], Vec::as_slice)
    }

    /// The namespace is ignored for a kind that has none.
    pub fn get(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Option<&'a Item> {
        let namespace = match namespace {
            Some(namespace) if resource.namespaced => namespace,
            _ => "",
        };
        self.kind(resource)?
            .by_name
            .get(&(namespace, name))
            .copied()
    }

    pub fn get_changed(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Option<&'a Item> {
        self.get(resource, namespace, name)
            .filter(|item| is_changed(item))
    }

    pub fn changes(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> bool {
        self.get_changed(resource, namespace, name).is_some()
    }

    pub fn changes_any(&self, resource: &Resource) -> bool {
        self.kind(resource)
            .is_some_and(|kind| !kind.changed_in.is_empty())
    }

    pub fn is_new_namespace(&self, name: &str) -> bool {
        self.new_namespaces.contains(name)
    }

    /// The namespaces that something is to be written to.
    pub fn target_namespaces(&self) -> BTreeSet<&'a str> {
        self.changed()
            .filter_map(|item| item.key.namespace.as_deref())
            .collect()
    }

    /// Custom resources are orders to an operator, which may then make anything.
    pub fn has_custom_resources(&self) -> bool {
        self.has_custom_resources
    }

    pub fn runs_pods(&self) -> bool {
        self.runs_pods
    }

    /// Whether the stack runs something and grants this permission, so that its pods may use it.
    pub fn may(&self, verb: &str, group: &str, resource: &str) -> bool {
        let access = Access {
            verb: verb.into(),
            group: group.into(),
            resource: resource.into(),
            ..Access::default()
        };
        let bindings = self.all(&Resource::ROLE_BINDINGS).iter();
        let mut bindings = bindings
            .chain(self.all(&Resource::CLUSTER_ROLE_BINDINGS))
            .map(|item| Binding(&item.object.value));

        self.runs_pods
            && (self.rules().any(|rule| rule.allows(&access))
                || bindings.any(|binding| built_in_role_allows(binding.role_name(), &access)))
    }

    pub fn may_create(&self, resource: &Resource) -> bool {
        self.may("create", &resource.group, &resource.plural)
    }

    pub fn may_edit(&self, resource: &Resource) -> bool {
        self.may("patch", &resource.group, &resource.plural)
            || self.may("update", &resource.group, &resource.plural)
    }

    /// Whether one of the stack's roles has a rule for this very API group.
    pub fn names_group(&self, group: &str) -> bool {
        self.rules()
            .flat_map(PolicyRule::groups)
            .any(|named| named == group)
    }

    fn rules(&self) -> impl Iterator<Item = PolicyRule<'a>> {
        let roles = self.all(&Resource::ROLES).iter();
        roles
            .chain(self.all(&Resource::CLUSTER_ROLES))
            .flat_map(|item| Role(&item.object.value).rules())
    }

    /// Every step that is ready before this one starts.
    pub fn before(&self, step: &Step) -> Vec<&'a Step> {
        let steps = &self.plan.steps;
        let mut pending = step.needs.clone();
        let mut seen = BTreeSet::new();
        while let Some(index) = pending.pop() {
            if seen.insert(index)
                && let Some(earlier) = steps.get(index)
            {
                pending.extend(&earlier.needs);
            }
        }
        seen.into_iter()
            .filter_map(|index| steps.get(index))
            .collect()
    }
}

fn built_in_role_allows(role: &str, access: &Access) -> bool {
    let is_cluster_scoped = matches!(
        &*access.resource,
        "nodes" | "namespaces" | "persistentvolumes"
    );
    match role {
        "cluster-admin" => true,
        "admin" | "edit" => access.group.is_empty() && !is_cluster_scoped,
        _ => false,
    }
}
