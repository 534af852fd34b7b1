//! Whether the stack stays within each namespace's quotas and limit ranges.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::storage::{self, Claim};
use super::workload::{Survivors, Workload};
use super::{AT_ONCE, Check, CheckContext, Outcome, limit_range, pinned, unless_doubted};
use crate::cluster::Resource;
use crate::finding::Finding;
use crate::k8s::scheduling::{self, Amounts, FilterFailure, Load, Needs};
use crate::k8s::selector;
use crate::k8s::{pod, quantity::show};
use crate::manifest::Json;
use crate::plan::{Action, Item};
use crate::text;

const ONE: i128 = 1000;

/// What the install does in one namespace.
#[derive(Default)]
struct Arrivals<'a> {
    workloads: Vec<&'a Workload<'a>>,
    created: Vec<&'a Item>,
}

/// What one object adds, under each name that a quota may have for it.
struct Demand<'a> {
    item: &'a Item,
    amounts: Amounts,
    /// It ends, so it need not fit beside others that do.
    is_brief: bool,
    doubt: Option<&'static str>,
}

pub(super) async fn check(inspection: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Outcome {
    let mut namespaces: BTreeMap<&str, Arrivals> = BTreeMap::new();
    for workload in workloads {
        namespaces
            .entry(workload.namespace)
            .or_default()
            .workloads
            .push(workload);
    }
    for item in inspection
        .shipped
        .changed()
        .filter(|item| item.action == Action::Create)
    {
        if let Some(namespace) = &item.key.namespace {
            namespaces.entry(namespace).or_default().created.push(item);
        }
    }
    let checks = namespaces.iter().map(async |(namespace, arrivals)| {
        in_namespace(inspection, namespace, arrivals)
            .await
            .unwrap_or_else(|reason| vec![Check::QUOTA.not_run(reason)])
    });
    Ok(stream::iter(checks).buffered(AT_ONCE).concat().await)
}

async fn in_namespace(
    inspection: &CheckContext<'_>,
    namespace: &str,
    arrivals: &Arrivals<'_>,
) -> Outcome {
    let starting: Vec<_> = arrivals
        .workloads
        .iter()
        .filter(|workload| workload.starts_pods)
        .collect();
    let mut findings = Vec::new();
    if starting.iter().any(|workload| !workload.is_admitted) {
        for range in inspection
            .after_install(&Resource::LIMIT_RANGES, Some(namespace))
            .await?
        {
            for workload in starting.iter().filter(|workload| !workload.is_admitted) {
                let finding = limit_range::check(&workload.pod, &range);
                findings.extend(
                    finding.map(|finding| workload.report(finding, "containers", doubt(workload))),
                );
            }
        }
    }
    if starting.is_empty() && arrivals.created.is_empty() {
        return Ok(findings);
    }
    for quota in inspection
        .after_install(&Resource::QUOTAS, Some(namespace))
        .await?
    {
        let quota = Quota {
            inspection,
            namespace,
            hard: scheduling::amounts(quota.at("spec.hard")),
            object: quota,
        };
        let covered: Vec<_> = arrivals
            .workloads
            .iter()
            .copied()
            .filter(|workload| quota.covers(&workload.pod, workload.written()))
            .collect();
        findings.extend(
            covered
                .iter()
                .filter(|workload| workload.starts_pods)
                .filter_map(|workload| quota.unstated(workload)),
        );
        findings.extend(quota.against_pods(&covered).await);
        findings.extend(quota.against_objects(&arrivals.created).await);
    }
    Ok(findings)
}

/// The server's own refusal has heard every webhook, so it leaves no doubt about them.
fn doubt(workload: &Workload<'_>) -> Option<&'static str> {
    let confirms = |words| {
        workload
            .refusal
            .as_ref()
            .is_some_and(|refusal| refusal.message.contains(words))
    };
    workload.mutation_doubt().filter(|_| {
        !confirms(" usage per ") && !confirms("failed quota") && !confirms("exceeded quota")
    })
}

struct Quota<'a> {
    inspection: &'a CheckContext<'a>,
    namespace: &'a str,
    object: Value,
    hard: Amounts,
}

impl Quota<'_> {
    fn scopes(&self) -> Vec<Value> {
        let plain = self
            .object
            .texts("spec.scopes")
            .map(|scope| json!({"scopeName": scope, "operator": "Exists"}));
        plain
            .chain(
                self.object
                    .items("spec.scopeSelector.matchExpressions")
                    .iter()
                    .cloned(),
            )
            .collect()
    }

    /// A scope that is not understood covers nothing. `spec` is where the priority class is named.
    fn covers(&self, pod: &Value, spec: &Value) -> bool {
        let is_best_effort = || {
            !scheduling::requests(pod)
                .keys()
                .any(|resource| resource == "cpu" || resource == "memory")
        };
        let has_deadline = pod.int("spec.activeDeadlineSeconds").is_some();
        self.scopes().iter().all(|scope| match scope.text("scopeName") {
            "BestEffort" => is_best_effort(),
            "NotBestEffort" => !is_best_effort(),
            "Terminating" => has_deadline,
            "NotTerminating" => !has_deadline,
            "PriorityClass" => {
                let term = json!({"key": "class", "operator": scope.at("operator"), "values": scope.at("values")});
                !spec.text("priorityClassName").is_empty()
                    && selector::term_holds(&term, &json!({"class": spec.at("priorityClassName")}))
            }
            _ => false,
        })
    }

    fn finding(&self, predicate: &str, fix: &str) -> Finding {
        let key = Resource::QUOTAS.key(Some(self.namespace), self.object.name());
        Finding::certain("quota-exceeded", format!("{} {predicate}.", key.located())).fix(format!(
            "{fix}, or have the quota changed:\n  kubectl edit {}",
            key.kubectl_words()
        ))
    }

    /// A quota on processor or memory admits no container that leaves it unstated.
    fn unstated(&self, workload: &Workload<'_>) -> Option<Finding> {
        let is_unstated = |name: &&String| {
            let (field, resource) = name.split_once('.').unwrap_or(("requests", name));
            let lacks =
                |container: &Value| container.at("resources").at(field).get(resource).is_none();
            matches!((field, resource), ("requests" | "limits", "cpu" | "memory"))
                && pod::containers(&workload.pod).any(lacks)
        };
        let unstated = text::list(self.hard.keys().filter(is_unstated), 4);
        if unstated.is_empty()
            || workload.is_admitted
            || !workload.pod.at("spec.resources").is_null()
        {
            return None;
        }
        let finding = self.finding(
            &format!("admits only pods whose every container sets {unstated}"),
            "Set that under resources",
        );
        Some(workload.report(finding, "containers", doubt(workload)))
    }

    async fn against_pods(&self, workloads: &[&Workload<'_>]) -> Option<Finding> {
        let mut demands = Vec::new();
        for workload in workloads {
            let copies = self.copies(workload).await;
            let amounts = pod_usage(&workload.pod)
                .into_iter()
                .map(|(name, each)| (name, each.saturating_mul(copies)))
                .collect();
            demands.push(Demand {
                item: workload.item,
                amounts,
                is_brief: !workload.is_lasting(),
                doubt: workload.doubt(),
            });
        }
        // What the quota reports includes the pods that will go, so it can only clear the install.
        let reported = self.exceeded(
            &scheduling::amounts(self.object.at("status.used")),
            &demands,
        );
        let is_counted = self.object.at("status.used").is_object() && !self.is_changed();
        if !workloads.iter().any(|workload| workload.starts_pods)
            || (reported.is_none() && is_counted)
        {
            return None;
        }
        let (survivors, mut used) = (Survivors::beside(workloads.iter().copied()), Amounts::new());
        let mut count = |pod: Value| {
            if survivors.contain(&pod) && self.covers(&pod, pod.at("spec")) {
                add(&mut used, &pod_usage(&pod));
            }
        };
        match self
            .inspection
            .facts
            .visit_pods(Some(self.namespace), &mut count)
            .await
        {
            Ok(()) => self.exceeded(&used, &demands),
            Err(_) => reported.map(|finding| {
                unless_doubted(finding, Some("Some of what is in use may be freed."))
            }),
        }
    }

    fn is_changed(&self) -> bool {
        self.inspection
            .shipped
            .changes(&Resource::QUOTAS, Some(self.namespace), self.object.name())
    }

    async fn copies(&self, workload: &Workload<'_>) -> i128 {
        if workload.kind() != "DaemonSet" {
            return workload.replicas;
        }
        let (needs, empty) = (Needs::of(&workload.pod), Load::default());
        let matches = |node: &&Value| {
            !needs
                .obstacles(node, &empty)
                .iter()
                .any(FilterFailure::is_placement)
        };
        self.inspection
            .facts
            .nodes()
            .await
            .map_or(0, |nodes| nodes.iter().filter(matches).count() as i128)
    }

    async fn against_objects(&self, created: &[&Item]) -> Option<Finding> {
        // A quota that arrives with the objects may or may not be counting by the time that they do.
        if !self.scopes().is_empty() || self.is_changed() {
            return None;
        }
        let demand = |item, amounts| Demand {
            item,
            amounts,
            is_brief: false,
            doubt: None,
        };
        let mut demands: Vec<_> = created
            .iter()
            .map(|item| demand(*item, object_usage(item)))
            .collect();
        let claims = storage::new_claims(self.inspection, created.iter().copied())
            .await
            .unwrap_or_default();
        demands.extend(
            claims
                .iter()
                .map(|claim| demand(claim.item, claim_usage(claim))),
        );
        self.exceeded(
            &scheduling::amounts(self.object.at("status.used")),
            &demands,
        )
    }

    fn exceeded(&self, used: &Amounts, demands: &[Demand<'_>]) -> Option<Finding> {
        let mut over = Vec::new();
        for (name, hard) in &self.hard {
            let amount = |demand: &Demand| demand.amounts.get(name).copied().unwrap_or_default();
            let lasting = demands
                .iter()
                .filter(|demand| !demand.is_brief)
                .map(amount)
                .fold(0, i128::saturating_add);
            // A Job may be done before the lasting pods come, so it needs room only for itself.
            let brief = demands
                .iter()
                .filter(|demand| demand.is_brief)
                .map(amount)
                .max()
                .unwrap_or_default();
            let (needed, used) = (
                lasting.max(brief),
                used.get(name).copied().unwrap_or_default(),
            );
            if needed > 0 && needed.saturating_add(used) > *hard {
                let largest = demands
                    .iter()
                    .filter(|demand| demand.is_brief == (brief > lasting))
                    .max_by_key(|demand| amount(demand))?;
                let [needed, used, hard] = [needed, used, *hard].map(|amount| show(name, amount));
                over.push((
                    name,
                    largest,
                    format!("{name}: the stack needs {needed}, others use {used}, and the quota is {hard}."),
                ));
            }
        }
        let (_, largest, _) = over.first()?;
        let names = text::list(over.iter().map(|(name, ..)| name), 3);
        let mut finding = self.finding(
            &format!("has too little {names} for the stack"),
            "Ask for less",
        );
        finding
            .evidence
            .extend(over.iter().take(4).map(|(.., line)| line.clone()));
        Some(pinned(
            unless_doubted(finding, largest.doubt),
            largest.item,
            "",
        ))
    }
}

fn add(total: &mut Amounts, more: &Amounts) {
    for (name, amount) in more {
        let sum = total.entry(name.clone()).or_default();
        *sum = sum.saturating_add(*amount);
    }
}

fn pod_usage(pod: &Value) -> Amounts {
    let mut usage = Amounts::from([("pods".into(), ONE), ("count/pods".into(), ONE)]);
    for (resource, amount) in scheduling::requests(pod) {
        usage.extend([(format!("requests.{resource}"), amount), (resource, amount)]);
    }
    let limits = scheduling::pod_total(pod, |container| {
        scheduling::amounts(container.at("resources.limits"))
    });
    usage.extend(
        limits
            .into_iter()
            .map(|(resource, amount)| (format!("limits.{resource}"), amount)),
    );
    usage
}

/// Pods and claims are counted apart.
fn object_usage(item: &Item) -> Amounts {
    let is_apart = item.key.is("", "Pod") || item.key.is("", "PersistentVolumeClaim");
    let Some(resource) = item.resource.as_ref().filter(|_| !is_apart) else {
        return Amounts::new();
    };
    let mut usage = Amounts::from([
        (format!("count/{}", resource.full_name()), ONE),
        (resource.full_name(), ONE),
    ]);
    let service = &item.object.value;
    if item.key.is("", "Service") {
        match service.text("spec.type") {
            "LoadBalancer" => usage.insert("services.loadbalancers".into(), ONE),
            "NodePort" => usage.insert(
                "services.nodeports".into(),
                ONE * service.items("spec.ports").len() as i128,
            ),
            _ => None,
        };
    }
    usage
}

fn claim_usage(claim: &Claim<'_>) -> Amounts {
    let (count, size) = (
        claim.count.saturating_mul(ONE),
        claim.count.saturating_mul(claim.size()),
    );
    let mut usage = Amounts::from([("count/persistentvolumeclaims".into(), count)]);
    let by_class = claim
        .class()
        .map(|class| format!("{class}.storageclass.storage.k8s.io/"));
    for prefix in [String::new()].into_iter().chain(by_class) {
        usage.extend([
            (format!("{prefix}persistentvolumeclaims"), count),
            (format!("{prefix}requests.storage"), size),
        ]);
    }
    usage
}
