//! What the stack itself brings, and so what may yet appear.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::facts::Fact;
use super::{CheckContext, escalation};
use crate::cluster::{Access, Resource};
use crate::k8s::pod;
use crate::manifest::Json;
use crate::plan::{Action, Item, Plan, Stage, Step};

pub(super) struct PlannedObjects<'a> {
    plan: &'a Plan,
    /// By group and kind, then by namespace and name.
    kinds: HashMap<(String, String), Kind<'a>>,
    /// Namespaces that this run creates.
    new_namespaces: HashSet<&'a str>,
}

#[derive(Default)]
struct Kind<'a> {
    in_order: Vec<&'a Item>,
    by_name: HashMap<(Option<&'a str>, &'a str), &'a Item>,
    changed_in: HashMap<Option<&'a str>, Vec<&'a Item>>,
    runs_pods: bool,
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
        let mut kinds: HashMap<_, Kind> = HashMap::new();
        let for_records = plan
            .installs
            .iter()
            .filter(|install| install.namespace_is_new);
        let mut new_namespaces: HashSet<_> = for_records
            .map(|install| install.id.namespace.as_str())
            .collect();
        for item in plan.items() {
            let kind = kinds
                .entry((item.key.group.clone(), item.key.kind.clone()))
                .or_default();
            kind.in_order.push(item);
            kind.by_name
                .insert((item.key.namespace.as_deref(), &item.key.name), item);
            if is_changed(item) {
                kind.changed_in
                    .entry(item.key.namespace.as_deref())
                    .or_default()
                    .push(item);
            }
            kind.runs_pods = pod::template_path(&item.object.value).is_some();
            if item.key.is_namespace() && item.action == Action::Create {
                new_namespaces.insert(&item.key.name);
            }
        }
        Self {
            plan,
            kinds,
            new_namespaces,
        }
    }

    pub fn changed(&self) -> impl Iterator<Item = &'a Item> + use<'a> {
        self.plan.items().filter(|item| is_changed(item))
    }

    fn kind(&self, resource: &Resource) -> Option<&Kind<'a>> {
        self.kinds
            .get(&(resource.group.to_string(), resource.kind.to_string()))
    }

    pub fn all(&self, resource: &Resource) -> &[&'a Item] {
        self.kind(resource).map_or(&[], |kind| &kind.in_order)
    }

    pub fn get(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Option<&'a Item> {
        self.kind(resource)?
            .by_name
            .get(&(namespace.filter(|_| resource.namespaced), name))
            .copied()
    }

    pub fn changes(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> bool {
        self.get(resource, namespace, name).is_some_and(is_changed)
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
        self.kinds.values().any(|kind| {
            kind.in_order
                .first()
                .is_some_and(|item| item.stage == Stage::CustomResources)
        })
    }

    pub fn runs_pods(&self) -> bool {
        self.kinds.values().any(|kind| kind.runs_pods)
    }

    /// Whether the stack runs something and grants this right, so that its own pods may use it.
    pub fn may(&self, verb: &str, group: &str, resource: &str) -> bool {
        let right = Access {
            verb: verb.into(),
            group: group.into(),
            resource: resource.into(),
            ..Access::default()
        };
        let all = |resources: [Resource; 2]| {
            resources
                .into_iter()
                .flat_map(|resource| self.all(&resource))
        };
        let mut rules = all([Resource::ROLES, Resource::CLUSTER_ROLES])
            .flat_map(|role| role.object.value.items("rules"));
        let mut bindings = all([Resource::ROLE_BINDINGS, Resource::CLUSTER_ROLE_BINDINGS]);
        let is_broad = |binding: &&Item| match binding.object.value.text("roleRef.name") {
            "cluster-admin" => true,
            "admin" | "edit" => {
                group.is_empty()
                    && !matches!(resource, "nodes" | "namespaces" | "persistentvolumes")
            }
            _ => false,
        };
        self.runs_pods()
            && (rules.any(|rule| escalation::allows(rule, &right)) || bindings.any(is_broad))
    }

    /// Whether one of the stack's roles has a rule for this very API group.
    pub fn names_group(&self, group: &str) -> bool {
        let roles = self
            .all(&Resource::ROLES)
            .iter()
            .chain(self.all(&Resource::CLUSTER_ROLES));
        let mut rules = roles.flat_map(|role| role.object.value.items("rules"));
        rules.any(|rule| rule.texts("apiGroups").any(|named| named == group))
    }

    /// Every step that is ready before this one starts.
    pub fn before(&self, step: &Step) -> Vec<&'a Step> {
        let (mut pending, mut seen) = (step.needs.clone(), BTreeSet::new());
        while let Some(index) = pending.pop() {
            if seen.insert(index) {
                pending.extend(
                    self.plan
                        .steps
                        .get(index)
                        .iter()
                        .flat_map(|earlier| &earlier.needs),
                );
            }
        }
        seen.into_iter()
            .filter_map(|index| self.plan.steps.get(index))
            .collect()
    }
}

impl CheckContext<'_> {
    /// The objects of a kind once the install is done: those in the cluster, with the stack's in their place.
    pub(super) async fn after_install(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
    ) -> Fact<Vec<Value>> {
        let is_empty = namespace.is_some_and(|name| self.shipped.is_new_namespace(name));
        let live = if is_empty {
            Vec::new().into()
        } else {
            self.facts.list(resource, namespace).await?
        };
        let kept = live
            .iter()
            .filter(|object| !self.shipped.changes(resource, namespace, object.name()));
        let own = self
            .shipped
            .kind(resource)
            .and_then(|kind| kind.changed_in.get(&namespace));
        Ok(kept
            .chain(own.into_iter().flatten().map(|item| outcome(item)))
            .cloned()
            .collect())
    }

    /// A namespace's labels once the install is done. A namespace that will not exist has none.
    pub(super) async fn namespace_labels(&self, name: &str) -> Fact<Value> {
        let mut labels = match self
            .shipped
            .get(&Resource::NAMESPACES, None, name)
            .filter(|item| is_changed(item))
        {
            Some(item) => outcome(item).at("metadata.labels").clone(),
            None if self.shipped.is_new_namespace(name) => Value::Null,
            None => self
                .facts
                .namespace(name)
                .await?
                .map(|live| live.at("metadata.labels").clone())
                .unwrap_or_default(),
        };
        labels
            .map_mut("")
            .insert("kubernetes.io/metadata.name".into(), name.into());
        Ok(labels)
    }
}
