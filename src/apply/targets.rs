//! What a step waits for.

use serde_json::Value;

use super::Run;
use crate::cluster::{Cluster, Resource};
use crate::failure::Result;
use crate::k8s::readiness;
use crate::manifest::ObjectKey;
use crate::plan::{Action, Item, Step};
use crate::stack::ReadyRule;
use crate::wait::{self, Goal, Target};

impl Run<'_> {
    pub(super) async fn targets(&self, index: usize, step: &Step) -> Result<Vec<Target>> {
        // A later step's Service cannot be waited for here, as that step may be waiting for this one.
        let ships = |service: &ObjectKey| {
            self.plan
                .steps
                .iter()
                .take(index + 1)
                .flat_map(|step| &step.items)
                .any(|item| item.key == *service)
        };
        let target = |item: &Item| {
            let mut rule = rule_for(&step.ready, &item.key);
            if step.hook.is_some() && item.key.is("", "Pod") {
                rule.get_or_insert_default()
                    .fields
                    .insert("$.status.phase".into(), "Succeeded".into());
            }
            let mut target = Target::of(item.resource.as_ref()?, &item.object.value, ships);
            let is_plain = (item.key.is("", "Service") && !target.is_load_balancer)
                || readiness::is_ready_once_applied(&item.key);
            let goal = if item.action == Action::Unchanged {
                Goal::Ready
            } else {
                Goal::ReadyAfterApply
            };
            let finished = item.action == Action::Unchanged && item.entry.completed;
            target.rule = rule;
            (!finished && (target.rule.is_some() || !is_plain)).then(|| target.with_goal(goal))
        };
        let mut targets: Vec<Target> = step.items.iter().filter_map(target).collect();
        let shipped: Vec<&Value> = self
            .plan
            .steps_of(step.install)
            .flat_map(|step| &step.items)
            .map(|item| &item.object.value)
            .collect();
        wait::expect_status(self.cluster, &mut targets, &shipped).await;
        let crds = self
            .plan
            .items()
            .filter(|item| item.key.is_crd())
            .map(|item| &item.object.value);
        let others = step.ready.iter().filter(|rule| {
            !step
                .items
                .iter()
                .any(|item| readiness::rule_is_for(rule, &item.key))
        });
        targets.extend(targets_of_rules(self.cluster, others, crds).await?);
        Ok(targets)
    }
}

/// The rule for an object: one that names it, else one for its kind.
pub(crate) fn rule_for(rules: &[ReadyRule], key: &ObjectKey) -> Option<ReadyRule> {
    rules
        .iter()
        .filter(|rule| readiness::rule_is_for(rule, key))
        .max_by_key(|rule| rule.name.is_some())
        .cloned()
}

/// Targets for the rules that name objects which something else will make.
pub(crate) async fn targets_of_rules<'a>(
    cluster: &Cluster,
    rules: impl Iterator<Item = &'a ReadyRule>,
    crds: impl Iterator<Item = &'a Value>,
) -> Result<Vec<Target>> {
    let shipped: Vec<Resource> = crds.flat_map(Resource::defined_by).collect();
    let mut targets = Vec::new();
    for (rule, name) in rules.filter_map(|rule| Some((rule, rule.name.as_deref()?))) {
        let fits = |resource: &&Resource| {
            resource.kind == rule.kind
                && rule
                    .group
                    .as_ref()
                    .is_none_or(|group| resource.group == *group)
        };
        let mut discovery = cluster.discovery().await?;
        let find = |discovery: &crate::cluster::Discovery| {
            discovery.listable().chain(&shipped).find(fits).cloned()
        };
        if find(&discovery).is_none() {
            discovery = cluster.rediscover().await?;
        }
        // An operator may define the kind later.
        let resource = find(&discovery).unwrap_or_else(|| {
            Resource::unknown(rule.group.as_deref().unwrap_or_default(), &rule.kind)
        });
        targets.push(Target::new(&resource, rule.namespace.as_deref(), name).by_rule(rule.clone()));
    }
    Ok(targets)
}
