//! What the stack needs of one ResourceQuota, beside what others use.

use serde_json::Value;

use crate::cluster::Resource;
use crate::finding::{Finding, FindingId};
use crate::k8s::Pod;
use crate::k8s::policy::{self, Amounts, ResourceQuota, add_amounts, scale_amounts};
use crate::k8s::quantity::show;
use crate::k8s::scheduling::{FilterFailure, Load, Needs};
use crate::plan::Item;
use crate::preflight::check::{pinned, unless_doubted};
use crate::preflight::context::CheckContext;
use crate::preflight::facts::Fact;
use crate::preflight::pods::pvcs;
use crate::preflight::pods::workload::{ONLY_NEXT_POD, Survivors, Workload};
use crate::text;

/// A ResourceQuota as it will be once the install is done.
pub(super) struct Quota<'a> {
    context: &'a CheckContext<'a>,
    namespace: &'a str,
    view: ResourceQuota<'a>,
}

/// What one object adds, under each name that a quota may have for it.
struct Demand<'a> {
    item: &'a Item,
    amounts: Amounts,
    /// It ends, so it need not fit beside others that do.
    is_brief: bool,
    doubt: Option<&'static str>,
}

impl<'a> Demand<'a> {
    fn lasting(item: &'a Item, amounts: Amounts) -> Self {
        Self {
            item,
            amounts,
            is_brief: false,
            doubt: None,
        }
    }

    fn of(&self, name: &str) -> i128 {
        self.amounts.get(name).copied().unwrap_or_default()
    }
}

/// One of the quota's limits that the stack would pass.
struct Excess<'a> {
    name: String,
    largest: &'a Demand<'a>,
    evidence: String,
}

impl<'a> Quota<'a> {
    pub fn new(context: &'a CheckContext<'a>, namespace: &'a str, view: ResourceQuota<'a>) -> Self {
        Self {
            context,
            namespace,
            view,
        }
    }

    /// A quota on CPU or memory admits no container that leaves it unstated.
    pub fn unstated(&self, workload: &Workload<'_>, doubt: Option<&str>) -> Option<Finding> {
        let unstated = self.view.unstated_by(Pod(&workload.pod));
        if unstated.is_empty() || !self.covers(workload) {
            return None;
        }

        let rule = format!(
            "admits only pods whose every container sets {}",
            text::list(unstated, 4)
        );
        let finding = self.finding(&rule, "Set that under resources");
        Some(workload.report(finding, "containers", doubt))
    }

    pub async fn against_starting_pods(&self, changed: &[&Workload<'_>]) -> Option<Finding> {
        let mut covered = changed.to_vec();
        covered.retain(|workload| self.covers(workload));
        if !covered.iter().any(|workload| workload.starts_pods) {
            return None;
        }
        let demands = self.pod_demands(&covered).await;

        // What the quota reports includes the pods that will go, so it can only clear the install.
        let reported = self.view.used();
        let is_counted = reported.is_some() && !self.is_changed();
        let by_report = self.exceeded(&reported.unwrap_or_default(), &demands);
        if is_counted && by_report.is_none() {
            return None;
        }

        match self.used_by_others(&covered).await {
            Ok(used) => self.exceeded(&used, &demands),
            Err(_) => Some(unless_doubted(
                by_report?,
                Some("Some of what is in use may be freed."),
            )),
        }
    }

    /// A quota that is lowered evicts nothing, and lets in no replacement.
    pub async fn against_steady_pods(&self, steady: &[Workload<'_>]) -> Fact<Option<Finding>> {
        let covered: Vec<_> = steady
            .iter()
            .filter(|workload| self.covers(workload))
            .collect();
        if covered.is_empty() || !self.is_changed() {
            return Ok(None);
        }

        let mut demands = self.pod_demands(&covered).await;
        for demand in &mut demands {
            demand.doubt = Some(ONLY_NEXT_POD);
        }
        Ok(self.exceeded(&self.used_by_others(&covered).await?, &demands))
    }

    pub async fn against_objects(&self, created: &[&Item]) -> Option<Finding> {
        // A quota that arrives with the objects may or may not be counting by the time that they do.
        if self.view.has_scopes() || self.is_changed() {
            return None;
        }

        let mut demands: Vec<_> = created
            .iter()
            .filter_map(|item| object_demand(item))
            .collect();
        let pvcs = pvcs::new_pvcs(self.context, created.iter().copied()).await;
        for pvc in pvcs.unwrap_or_default() {
            let each = policy::pvc_usage(pvc.class(), pvc.size());
            demands.push(Demand::lasting(
                pvc.item,
                scale_amounts(each, pvc.count as i128),
            ));
        }
        self.exceeded(&self.view.used().unwrap_or_default(), &demands)
    }

    fn covers(&self, workload: &Workload<'_>) -> bool {
        let priority_class = workload.template().priority_class();
        self.view.covers(Pod(&workload.pod), priority_class)
    }

    fn is_changed(&self) -> bool {
        self.context
            .shipped
            .changes(&Resource::QUOTAS, Some(self.namespace), self.view.name())
    }

    async fn pod_demands<'w>(&self, workloads: &[&Workload<'w>]) -> Vec<Demand<'w>> {
        let mut demands = Vec::new();
        for workload in workloads {
            let each = policy::pod_usage(Pod(&workload.pod));
            demands.push(Demand {
                item: workload.item,
                amounts: scale_amounts(each, self.pod_count(workload).await),
                is_brief: !workload.is_lasting(),
                doubt: workload.doubt(),
            });
        }
        demands
    }

    async fn pod_count(&self, workload: &Workload<'_>) -> i128 {
        if !workload.is_daemon_set() {
            return workload.replicas;
        }
        let Ok(nodes) = self.context.facts.nodes().await else {
            return 0;
        };

        let needs = Needs::of(&workload.pod);
        let matched = nodes.iter().filter(|node| {
            let failures = needs.obstacles(node, &Load::default());
            !failures.iter().any(FilterFailure::is_placement)
        });
        matched.count() as i128
    }

    /// What the pods use that stay, and that are not of these workloads.
    async fn used_by_others(&self, workloads: &[&Workload<'_>]) -> Fact<Amounts> {
        let survivors = Survivors::beside(workloads.iter().map(|workload| &workload.item.key));
        let quota = self.view;
        let mut used = Amounts::new();

        let facts = &self.context.facts;
        facts
            .visit_pods(Some(self.namespace), &mut |pod: Value| {
                let pod = Pod(&pod);
                if survivors.contain(pod) && quota.covers(pod, pod.priority_class()) {
                    add_amounts(&mut used, &policy::pod_usage(pod));
                }
            })
            .await?;
        Ok(used)
    }

    fn exceeded(&self, used: &Amounts, demands: &[Demand<'_>]) -> Option<Finding> {
        let limits = self.view.hard().into_iter();
        let excesses: Vec<_> = limits
            .filter_map(|(name, hard)| excess(name, hard, used, demands))
            .collect();
        let largest = excesses.first()?.largest;

        let names = text::list(excesses.iter().map(|excess| &excess.name), 3);
        let mut finding = self.finding(
            &format!("has too little {names} for the stack"),
            "Ask for less",
        );
        finding
            .evidence
            .extend(excesses.into_iter().take(4).map(|excess| excess.evidence));
        Some(pinned(
            unless_doubted(finding, largest.doubt),
            largest.item,
            "",
        ))
    }

    fn finding(&self, predicate: &str, fix: &str) -> Finding {
        let key = Resource::QUOTAS.key(Some(self.namespace), self.view.name());
        Finding::certain(
            FindingId::QuotaExceeded,
            format!("{} {predicate}.", key.located()),
        )
        .fix(format!(
            "{fix}, or have the quota changed:\n  kubectl edit {}",
            key.kubectl_words()
        ))
    }
}

/// `None` for pods and PVCs, which are counted apart.
fn object_demand(item: &Item) -> Option<Demand<'_>> {
    if item.key.is("", "Pod") || item.key.is("", "PersistentVolumeClaim") {
        return None;
    }
    let resource = item.resource.as_ref()?.full_name();
    Some(Demand::lasting(
        item,
        policy::object_usage(&item.object.value, &resource),
    ))
}

fn excess<'a>(
    name: String,
    hard: i128,
    used: &Amounts,
    demands: &'a [Demand<'a>],
) -> Option<Excess<'a>> {
    let (brief, lasting): (Vec<_>, Vec<_>) = demands.iter().partition(|demand| demand.is_brief);
    let for_lasting = lasting
        .iter()
        .map(|demand| demand.of(&name))
        .fold(0, i128::saturating_add);
    // A Job may be done before the lasting pods come, so it needs room only for itself.
    let for_brief = brief
        .iter()
        .map(|demand| demand.of(&name))
        .max()
        .unwrap_or_default();

    let needed = for_lasting.max(for_brief);
    let used = used.get(&name).copied().unwrap_or_default();
    if needed <= 0 || needed.saturating_add(used) <= hard {
        return None;
    }

    let deciding = if for_brief > for_lasting {
        brief
    } else {
        lasting
    };
    let largest = deciding.into_iter().max_by_key(|demand| demand.of(&name))?;
    let [needed, used, hard] = [needed, used, hard].map(|amount| show(&name, amount));
    let evidence =
        format!("{name}: the stack needs {needed}, others use {used}, and the quota is {hard}.");
    Some(Excess {
        name,
        largest,
        evidence,
    })
}
