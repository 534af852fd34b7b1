//! A stack, and those that it uses, to steps. Nothing here reads an object from the cluster.

use std::collections::{HashMap, HashSet};

use super::{Action, Install, Item, Options, Plan, Stage, Step, normalize};
use crate::cluster::{Discovery, Resource};
use crate::failure::{Failure, Result};
use crate::finding::Finding;
use crate::manifest::{Json, Object, ObjectKey};
use crate::release::Entry;
use crate::stack::{Component, InstallId, Stack};

struct Arranger<'a> {
    plan: Plan,
    discovery: &'a Discovery,
    shipped: Vec<Resource>,
    asked_for: InstallId,
}

pub(super) fn arrange(stack: Stack, discovery: &Discovery) -> Result<Plan> {
    let skips = stack
        .components
        .iter()
        .any(|component| component.skipped.is_some());
    if stack.objects().next().is_none() && !skips && stack.vendor_checks.is_empty() {
        let fix = format!(
            "To remove an install, use: hubwright uninstall {}",
            crate::text::shell(&stack.id.name)
        );
        return Err(Failure::bad_input(format!("{} holds no objects.", stack.source)).fix(fix));
    }
    let crds = stack.objects().filter(|object| object.key().is_crd());
    let shipped = crds
        .flat_map(|crd| Resource::defined_by(&crd.value))
        .collect();
    let plan = Plan {
        installs: Vec::new(),
        steps: Vec::new(),
        refusals: Vec::new(),
        detachments: Vec::new(),
        options: Options::default(),
    };
    let mut arranger = Arranger {
        plan,
        discovery,
        shipped,
        asked_for: stack.id.clone(),
    };
    arranger.add(stack, &[]);
    let mut plan = arranger.plan;
    let mut names = HashSet::new();
    for step in &mut plan.steps {
        while !names.insert(step.name.clone()) {
            step.name.push('\'');
        }
    }
    Ok(plan)
}

impl Arranger<'_> {
    /// Adds the stack unless it is there already, and returns its steps.
    fn add(&mut self, mut stack: Stack, after: &[usize]) -> Vec<usize> {
        if let Some(known) = self
            .plan
            .installs
            .iter()
            .position(|install| install.id == stack.id)
        {
            return (0..self.plan.steps.len())
                .filter(|index| {
                    self.plan
                        .steps
                        .get(*index)
                        .is_some_and(|step| step.install == known)
                })
                .collect();
        }
        let alone = stack.components.len() == 1;
        let mut steps_of: HashMap<String, Vec<usize>> = HashMap::new();
        let (mut own, mut seen) = (Vec::new(), HashMap::new());
        for mut component in std::mem::take(&mut stack.components) {
            let needed = component
                .needs
                .iter()
                .filter_map(|name| steps_of.get(name))
                .flatten();
            let mut needs: Vec<usize> = needed.chain(after).copied().collect();
            let used = component.uses.take().map(|used| self.add(*used, &needs));
            needs.extend(used.iter().flatten());
            if used.is_some() && component.ready.is_empty() && component.accepts.is_empty() {
                steps_of.insert(component.name, needs);
                continue;
            }
            let name = match (stack.id == self.asked_for, alone) {
                (true, _) => component.name.clone(),
                (false, true) => stack.id.name.clone(),
                (false, false) => format!("{}/{}", stack.id.name, component.name),
            };
            own.push(self.plan.steps.len());
            steps_of.insert(component.name.clone(), vec![self.plan.steps.len()]);
            let mut step = self.step(name, component, needs, &stack.id);
            step.items
                .retain(|item| is_first(item, &mut seen, &mut stack.findings));
            self.plan.steps.push(step);
        }
        for index in own {
            if let Some(step) = self.plan.steps.get_mut(index) {
                step.install = self.plan.installs.len();
            }
        }
        let Stack {
            id,
            version,
            source,
            requires,
            values,
            vendor_checks,
            findings,
            notes,
            reading,
            ..
        } = stack;
        let (previous, namespace_is_new) = (None, false);
        self.plan.installs.push(Install {
            id,
            requires,
            vendor_checks,
            findings,
            namespace_is_new,
            version,
            source,
            values,
            notes,
            previous,
            reading,
            removal: Default::default(),
        });
        steps_of.into_values().flatten().collect()
    }

    fn step(&self, name: String, component: Component, needs: Vec<usize>, id: &InstallId) -> Step {
        let Component {
            name: component,
            namespace,
            objects,
            mut ready,
            mut accepts,
            hook,
            skipped,
            ..
        } = component;
        let namespace = namespace.as_deref().unwrap_or(&id.namespace);
        let mut items: Vec<Item> = objects
            .into_iter()
            .map(|object| self.item(object, namespace, &component, id))
            .collect();
        items
            .iter_mut()
            .for_each(|item| item.entry.hook = hook.is_some());
        items.sort_by_key(|item| item.stage);
        for rule in ready
            .iter_mut()
            .filter(|rule| rule.name.is_some() && rule.namespace.is_none())
        {
            let own = items
                .iter()
                .find(|item| crate::k8s::readiness::rule_is_for(rule, &item.key));
            rule.namespace = own.map_or(Some(namespace.to_owned()), |item| {
                item.key.namespace.clone()
            });
        }
        for probe in accepts
            .iter_mut()
            .filter(|probe| probe.namespace().is_none())
        {
            probe.set("metadata.namespace", namespace);
        }
        // Its install is not known until the stacks that it uses have theirs.
        Step {
            name,
            component,
            install: usize::MAX,
            needs,
            items,
            ready,
            accepts,
            hook,
            skipped,
        }
    }

    fn item(&self, mut object: Object, namespace: &str, component: &str, id: &InstallId) -> Item {
        let (api_version, kind) = (object.value.api_version(), object.value.kind());
        let shipped = self
            .shipped
            .iter()
            .find(|resource| resource.serves(api_version, kind));
        let resource = shipped
            .or_else(|| self.discovery.exact(api_version, kind))
            .cloned();
        let any_version = resource
            .as_ref()
            .or_else(|| self.discovery.preferred(object.value.group(), kind));
        if any_version.is_some_and(|resource| !resource.namespaced) {
            object.value.remove("metadata.namespace");
        } else if object.value.namespace().is_none() {
            object.value.set("metadata.namespace", namespace);
        }
        normalize::for_apply(&mut object, id);
        let key = object.key();
        let entry = Entry::new(key.clone(), component);
        let (live, merged, refusal, owner) = (None, None, None, None);
        Item {
            stage: Stage::of(&key),
            object,
            key,
            resource,
            action: Action::Create,
            live,
            merged,
            refusal,
            owner,
            replaces: None,
            entry,
        }
    }
}

/// Two objects may turn out to be one only now that their namespaces are filled in.
fn is_first(
    item: &Item,
    seen: &mut HashMap<ObjectKey, (String, crate::manifest::Origin)>,
    findings: &mut Vec<Finding>,
) -> bool {
    let digest = crate::release::marks::digest(&item.object.value);
    let Some((first_digest, first)) = seen.get(&item.key) else {
        seen.insert(item.key.clone(), (digest, item.object.origin.clone()));
        return true;
    };
    // A hook may run both before and after the install.
    if item.entry.hook {
        return true;
    }
    if *first_digest != digest
        && findings.iter().all(|known| {
            known.id != "duplicate-object" || known.origin.as_ref() != Some(&item.object.origin)
        })
    {
        let finding = Finding::certain(
            "duplicate-object",
            format!("{} is defined twice, differently.", item.key.located()),
        );
        findings.push(
            finding
                .about(item.key.clone())
                .at(item.object.origin.clone())
                .evidence(format!("first at {first}"))
                .fix("Keep one of the two."),
        );
    }
    false
}
