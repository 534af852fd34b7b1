//! Whether the kinds and namespaces that the objects need exist, or will.

use std::collections::{BTreeMap, HashMap};

use futures::future::join_all;

use super::files::removed;
use super::{Check, CheckContext, Outcome, pinned, unless_doubted, webhooks};
use crate::cluster::{Discovery, Resource};
use crate::finding::Finding;
use crate::manifest::Json;
use crate::plan::{Item, Stage, Step};
use crate::{k8s::kinds, text};

/// Why something that is absent now may exist by the time that a step needs it.
fn made_earlier(
    inspection: &CheckContext<'_>,
    step: &Step,
    stack_may_make_it: bool,
) -> Option<String> {
    let may_make = |item: &Item| {
        item.stage == Stage::CustomResources
            || (stack_may_make_it && item.stage == Stage::Workloads)
    };
    let maker = inspection
        .shipped
        .before(step)
        .into_iter()
        .find(|earlier| earlier.items.iter().any(may_make))?;
    Some(format!("The earlier component {} may make it.", maker.name))
}

/// Why a kind may be defined while its own step runs. A well-known product's kinds need a clearer sign than others.
fn defined_meanwhile(
    inspection: &CheckContext<'_>,
    step: &Step,
    group: &str,
    makes_crds: bool,
) -> Option<String> {
    const INSTALLERS: [&str; 8] = [
        "Subscription",
        "ClusterExtension",
        "HelmChart",
        "HelmRelease",
        "Kustomization",
        "Application",
        "ConstraintTemplate",
        "Provider",
    ];
    let is_known = kinds::supplier(group).is_some();
    if kinds::is_built_in(group) {
        return None;
    }
    if makes_crds && (!is_known || inspection.shipped.names_group(group)) {
        return Some("An operator in this stack may define it once it runs.".into());
    }
    let order = orders(step).find(|item| {
        INSTALLERS.contains(&&*item.key.kind) || (!is_known && item.key.group != group)
    })?;
    Some(format!("Whatever acts on {} may define it.", order.key))
}

/// The custom resources that an operator will be given.
fn orders(step: &Step) -> impl Iterator<Item = &Item> {
    step.items
        .iter()
        .filter(|item| item.stage == Stage::CustomResources && item.resource.is_some())
}

pub(super) async fn kinds(inspection: &CheckContext<'_>) -> Outcome {
    let CheckContext {
        plan,
        shipped,
        facts,
        ..
    } = inspection;
    if plan.items().all(|item| item.resource.is_some()) {
        return Ok(Vec::new());
    }
    let discovery = facts.discovery().await?;
    let makes_crds = shipped.may("create", &Resource::CRDS.group, &Resource::CRDS.plural);
    let mut findings = Vec::new();
    for step in &plan.steps {
        let mut unserved: BTreeMap<&str, Vec<&Item>> = BTreeMap::new();
        for item in step.items.iter().filter(|item| item.resource.is_none()) {
            unserved
                .entry(item.object.value.api_version())
                .or_default()
                .push(item);
        }
        for (api_version, items) in unserved {
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            let api_service = format!("{version}.{group}");
            if shipped
                .get(&Resource::API_SERVICES, None, &api_service)
                .is_some()
            {
                continue;
            }
            let by_kind = if discovery.stale.iter().any(|stale| stale == api_version) {
                let down = webhooks::api_service_down(inspection, &api_service).await;
                items
                    .iter()
                    .map(|item| (item.key.kind.as_str(), down.clone()))
                    .collect()
            } else {
                let doubt = made_earlier(inspection, step, makes_crds)
                    .or_else(|| defined_meanwhile(inspection, step, group, makes_crds));
                explain_kinds(inspection, &discovery, &items, doubt)
            };
            let finding = |item: &&Item| {
                Some(pinned(
                    by_kind.get(item.key.kind.as_str())?.clone(),
                    item,
                    "",
                ))
            };
            findings.extend(items.iter().filter_map(finding));
        }
    }
    Ok(findings)
}

/// A finding for each kind of these items, which share one API version.
fn explain_kinds<'a>(
    inspection: &CheckContext<'_>,
    discovery: &Discovery,
    items: &[&'a Item],
    doubt: Option<String>,
) -> HashMap<&'a str, Finding> {
    let crds = inspection.shipped.all(&Resource::CRDS);
    let defined = crds
        .iter()
        .flat_map(|crd| Resource::defined_by(&crd.object.value));
    let known: Vec<_> = discovery
        .served
        .iter()
        .map(|served| served.resource.clone())
        .chain(defined)
        .collect();
    let by_kind: BTreeMap<_, _> = items
        .iter()
        .map(|item| (item.key.kind.as_str(), *item))
        .collect();
    let all_kinds = text::list(by_kind.keys(), 4);
    let explain = |(kind, item): (&'a str, &Item)| {
        let (api_version, group) = (item.object.value.api_version(), item.key.group.as_str());
        if let Some(finding) = removed::finding(api_version, kind) {
            return (kind, finding);
        }
        let unserved = |kinds: &str| {
            Finding::certain(
                "kind-not-served",
                format!("The cluster does not serve {kinds} in {api_version}."),
            )
        };
        let in_group: Vec<_> = known
            .iter()
            .filter(|resource| resource.group == group)
            .collect();
        let other_version = in_group.iter().find(|resource| resource.kind == kind);
        let elsewhere = known
            .iter()
            .find(|resource| resource.kind == kind && kinds::is_built_in(&resource.group));
        let slip = text::closest(kind, in_group.iter().map(|resource| &*resource.kind));
        let finding =
            match (other_version.copied().or(elsewhere.filter(|_| !group.contains('.'))), kinds::supplier(group)) {
                (Some(served), _) => {
                    unserved(kind).fix(format!("Use apiVersion: {}, which it serves.", served.api_version()))
                }
                (None, _) if kinds::is_built_in(group) || !in_group.is_empty() => unserved(kind).fix(match slip {
                    Some(likely) => format!("Did you mean {likely}? If not, upgrade what serves {api_version}."),
                    None => format!("Check the kind, or upgrade what serves {api_version}:\n  kubectl api-resources"),
                }),
                (None, Some(supplier)) => unserved(&all_kinds).fix(match &supplier.install {
                    Some(command) => format!("Install {} first:\n  {command}", supplier.product),
                    None => {
                        format!("It comes with {}. Install that first, or leave these objects out.", supplier.product)
                    }
                }),
                (None, None) => unserved(&all_kinds)
                    .fix(format!("Install the product that defines {group} first, or add its CRDs to this stack.")),
            };
        (kind, unless_doubted(finding, doubt.clone()))
    };
    by_kind
        .iter()
        .map(|(kind, item)| explain((kind, item)))
        .collect()
}

pub(super) async fn namespaces(inspection: &CheckContext<'_>) -> Outcome {
    let CheckContext { shipped, facts, .. } = inspection;
    let is_foreign = |name: &&str| {
        !shipped.is_new_namespace(name) && shipped.get(&Resource::NAMESPACES, None, name).is_none()
    };
    let names: Vec<_> = shipped
        .target_namespaces()
        .into_iter()
        .filter(is_foreign)
        .collect();
    let (mut findings, mut absent) = (Vec::new(), Vec::new());
    for (name, live) in names
        .iter()
        .zip(join_all(names.iter().map(|name| facts.namespace(name))).await)
    {
        match live {
            Ok(None) => absent.push(*name),
            Ok(Some(_)) => {}
            Err(reason) => findings.push(Check::NAMESPACES.not_run(reason)),
        }
    }
    findings.extend(missing_namespaces(inspection, |name| {
        absent.binary_search(&name).is_ok()
    }));
    Ok(findings)
}

/// A finding for each object that is bound for one of the namespaces which do not exist.
pub(super) fn missing_namespaces(
    inspection: &CheckContext<'_>,
    is_absent: impl Fn(&str) -> bool,
) -> Vec<Finding> {
    let makes_namespaces = inspection.shipped.may("create", "", "namespaces");
    let mut findings = Vec::new();
    for step in &inspection.plan.steps {
        let earlier = made_earlier(inspection, step, makes_namespaces);
        let namesakes: HashMap<_, _> = orders(step)
            .map(|item| (item.key.name.as_str(), &item.key))
            .collect();
        for item in &step.items {
            let Some(name) = item.key.namespace.as_deref().filter(|name| is_absent(name)) else {
                continue;
            };
            let cause =
                format!("The namespace {name} does not exist, and the stack does not create it.");
            let fix = format!(
                "Leave out what is meant for it, or create it:\n  kubectl create namespace {}",
                text::shell(name)
            );
            let finding = pinned(
                Finding::certain("namespace-missing", cause).fix(fix),
                item,
                "metadata.namespace",
            );
            let by_namesake = namesakes
                .get(name)
                .filter(|key| key.namespace.as_deref() != Some(name));
            let doubt = earlier
                .clone()
                .or(by_namesake.map(|key| format!("Whatever acts on {key} may make it.")));
            findings.push(unless_doubted(finding, doubt));
        }
    }
    findings
}
