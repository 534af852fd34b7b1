//! Whether the kinds of the objects are served, or will be.

use std::collections::{BTreeMap, BTreeSet};

use super::backend;
use super::makers::{made_earlier, served_custom_resources};
use crate::cluster::{Discovery, Resource};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::kinds;
use crate::k8s::policy::removal_of;
use crate::plan::{Item, Step};
use crate::preflight::check::{Check, Outcome, pinned, unless_doubted};
use crate::preflight::context::CheckContext;
use crate::text;

pub(in crate::preflight) const CHECK: Check = Check::new(
    "kinds",
    &[
        FindingId::ApiRemoved,
        FindingId::KindNotServed,
        FindingId::ApiServiceDown,
    ],
);

/// Custom kinds whose operators install other software, with its CRDs.
const INSTALLERS: &[&str] = &[
    "Subscription",
    "ClusterExtension",
    "HelmChart",
    "HelmRelease",
    "Kustomization",
    "Application",
    "ConstraintTemplate",
    "Provider",
];

/// The objects of one step and one API version whose kinds nothing serves.
struct Unserved<'a> {
    step: &'a Step,
    api_version: &'a str,
    group: &'a str,
    version: &'a str,
    items: Vec<&'a Item>,
}

pub(super) async fn check(context: &CheckContext<'_>) -> Outcome {
    let steps = context.plan.steps.iter();
    let all_unserved: Vec<_> = steps.flat_map(Unserved::in_step).collect();
    if all_unserved.is_empty() {
        return Ok(Vec::new());
    }
    let discovery = context.facts.discovery().await?;
    let known = known_resources(context, &discovery);

    let mut findings = Vec::new();
    for unserved in all_unserved {
        let api_service = format!("{}.{}", unserved.version, unserved.group);
        if context
            .shipped
            .get(&Resource::API_SERVICES, None, &api_service)
            .is_some()
        {
            continue;
        }

        if discovery
            .stale
            .iter()
            .any(|stale| stale == unserved.api_version)
        {
            let down = backend::api_service_down(context, &api_service).await;
            findings.extend(
                unserved
                    .items
                    .iter()
                    .map(|item| pinned(down.clone(), item, "")),
            );
        } else {
            findings.extend(unserved.findings(context, &known));
        }
    }
    Ok(findings)
}

/// `None` unless Kubernetes has removed this version of the kind.
pub(in crate::preflight) fn removed(api_version: &str, kind: &str) -> Option<Finding> {
    let removal = removal_of(api_version, kind)?;
    let cause = format!(
        "{kind} in {api_version} was removed in Kubernetes {}.",
        removal.release
    );
    let fix = match removal.successor {
        Some(successor) => {
            format!("Use apiVersion: {successor}, and check again: some fields differ.")
        }
        None => {
            "Leave it out. Pod Security admission, set by a namespace's labels, took its place."
                .into()
        }
    };
    Some(Finding::certain(FindingId::ApiRemoved, cause).fix(fix))
}

/// What the cluster serves, and what the stack's CRDs define.
fn known_resources(context: &CheckContext<'_>, discovery: &Discovery) -> Vec<Resource> {
    let served = discovery
        .served
        .iter()
        .map(|served| served.resource.clone());
    let crds = context.shipped.all(&Resource::CRDS).iter();
    let defined = crds.flat_map(|crd| Resource::defined_by(&crd.object.value));
    served.chain(defined).collect()
}

impl<'a> Unserved<'a> {
    fn in_step(step: &'a Step) -> impl Iterator<Item = Self> {
        let mut by_api_version: BTreeMap<&str, Vec<&Item>> = BTreeMap::new();
        for item in step.items.iter().filter(|item| item.resource.is_none()) {
            let api_version = item.object.value.api_version();
            by_api_version.entry(api_version).or_default().push(item);
        }

        by_api_version.into_iter().map(move |(api_version, items)| {
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            Self {
                step,
                api_version,
                group,
                version,
                items,
            }
        })
    }

    fn findings(&self, context: &CheckContext<'_>, known: &[Resource]) -> Vec<Finding> {
        let doubt = made_earlier(context, self.step, &Resource::CRDS)
            .or_else(|| self.defined_meanwhile(context));
        let kinds: BTreeSet<_> = self
            .items
            .iter()
            .map(|item| item.key.kind.as_str())
            .collect();
        let all_kinds = text::list(&kinds, 4);

        let mut by_kind = BTreeMap::new();
        let mut findings = Vec::new();
        for item in &self.items {
            let kind = item.key.kind.as_str();
            let finding = by_kind.entry(kind).or_insert_with(|| {
                removed(self.api_version, kind).unwrap_or_else(|| {
                    unless_doubted(self.explain(kind, &all_kinds, known), doubt.as_ref())
                })
            });
            findings.push(pinned(finding.clone(), item, ""));
        }
        findings
    }

    /// Why a kind may be defined while its own step runs. A well-known product's kinds need a
    /// clearer sign than others.
    fn defined_meanwhile(&self, context: &CheckContext<'_>) -> Option<String> {
        if kinds::is_built_in(self.group) {
            return None;
        }
        let is_well_known = kinds::supplier(self.group).is_some();
        if context.shipped.may_create(&Resource::CRDS)
            && (!is_well_known || context.shipped.names_group(self.group))
        {
            return Some("An operator in this stack may define it once it runs.".into());
        }

        let maker = served_custom_resources(self.step).find(|item| {
            INSTALLERS.contains(&&*item.key.kind)
                || (!is_well_known && item.key.group != self.group)
        })?;
        Some(format!("Whatever acts on {} may define it.", maker.key))
    }

    /// Where a whole product is missing, one finding names `all_kinds`.
    fn explain(&self, kind: &str, all_kinds: &str, known: &[Resource]) -> Finding {
        let Self {
            api_version, group, ..
        } = *self;
        if let Some(served) = self.served_elsewhere(kind, known) {
            let fix = format!("Use apiVersion: {}, which it serves.", served.api_version());
            return self.not_served(kind).fix(fix);
        }

        let in_group = known.iter().filter(|resource| resource.group == group);
        let siblings: Vec<_> = in_group.map(|resource| &*resource.kind).collect();
        if siblings.is_empty() && !kinds::is_built_in(group) {
            return self.not_served(all_kinds).fix(install_product(group));
        }

        self.not_served(kind)
            .fix(match text::closest(kind, siblings) {
                Some(likely) => {
                    format!("Did you mean {likely}? If not, upgrade what serves {api_version}.")
                }
                None => format!(
                    "Check the kind, or upgrade what serves {api_version}:\n  kubectl api-resources"
                ),
            })
    }

    /// The same kind in another version, or in another of Kubernetes' own groups.
    fn served_elsewhere<'k>(&self, kind: &str, known: &'k [Resource]) -> Option<&'k Resource> {
        let mut namesakes = known.iter().filter(|resource| resource.kind == kind);
        let other_version = namesakes
            .clone()
            .find(|resource| resource.group == self.group);
        if other_version.is_some() || self.group.contains('.') {
            return other_version;
        }
        namesakes.find(|resource| kinds::is_built_in(&resource.group))
    }

    fn not_served(&self, kinds: &str) -> Finding {
        let cause = format!(
            "The cluster does not serve {kinds} in {}.",
            self.api_version
        );
        Finding::certain(FindingId::KindNotServed, cause)
    }
}

fn install_product(group: &str) -> String {
    let Some(supplier) = kinds::supplier(group) else {
        return format!(
            "Install the product that defines {group} first, or add its CRDs to this stack."
        );
    };
    let product = &supplier.product;
    match &supplier.install {
        Some(command) => format!("Install {product} first:\n  {command}"),
        None => format!("It comes with {product}. Install that first, or leave these objects out."),
    }
}
