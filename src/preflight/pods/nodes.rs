//! Whether each pod fits some node, and all replicas fit the cluster.

use std::collections::HashSet;

use serde_json::Value;

use super::node_doubts::{self, Doubt, NodeDoubts};
use super::workload::{Survivors, Workload};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::objects::Placement;
use crate::k8s::scheduling::{self, FilterFailure, Load, Loads, Needs, Unschedulable};
use crate::k8s::{Node, Pod};
use crate::preflight::check::{Check, Outcome};
use crate::preflight::cluster::autoscaler;
use crate::preflight::context::CheckContext;
use crate::preflight::facts::Fact;
use crate::text;

pub(super) const CHECK: Check =
    Check::new("nodes", &[FindingId::NoNodeFits, FindingId::TooFewNodes]);

/// Places the workloads one after another, as far as where they go is known.
struct Scheduler<'a> {
    context: &'a CheckContext<'a>,
    nodes: &'a [Value],
    /// Only what stays: the room of a pod that ends or is replaced will be free.
    loads: Loads,
    doubts: NodeDoubts<'a>,
}

/// A node, and what keeps one pod off it.
struct Candidate<'a> {
    node: Node<'a>,
    failures: Vec<FilterFailure>,
}

/// How many replicas one rule leaves room for.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ceiling {
    replicas: i128,
    why: String,
    fix: &'static str,
}

pub(super) async fn check(context: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Outcome {
    let mut starting: Vec<_> = workloads
        .iter()
        .filter(|workload| workload.starts_pods)
        .collect();
    if starting.is_empty() {
        return Ok(Vec::new());
    }
    let nodes = context.facts.nodes().await?;
    let mut scheduler = Scheduler {
        context,
        nodes: &nodes,
        loads: Loads::default(),
        doubts: NodeDoubts::new(context),
    };

    let mut findings = Vec::new();
    if starting.iter().any(|workload| takes_room(workload))
        && let Err(reason) = scheduler.count_running_pods(workloads).await
    {
        findings.push(CHECK.not_run_for("free resources and host ports", reason));
    }

    // Pods that end may be done before the rest come. Where a DaemonSet's go is known, so the rest
    // get what it leaves.
    starting.sort_by_key(|workload| (workload.is_lasting(), !workload.is_daemon_set()));
    for workload in starting {
        findings.extend(scheduler.place(workload).await);
    }
    Ok(findings)
}

fn takes_room(workload: &Workload<'_>) -> bool {
    !scheduling::requests(&workload.pod).is_empty()
        || !scheduling::host_ports(&workload.pod).is_empty()
}

impl Scheduler<'_> {
    /// `changed` has the workloads that only shrink too, since they free room.
    async fn count_running_pods(&mut self, changed: &[Workload<'_>]) -> Fact<()> {
        let replaced = changed.iter().map(|workload| &workload.item.key);
        let installs = self.context.plan.installs.iter();
        let deleted_first = installs.flat_map(|install| &install.removal.early);
        let survivors = Survivors::beside(replaced.chain(deleted_first.map(|target| target.key())));
        let mut loads = Loads::default();
        let mut lowest_priority = i64::MAX;

        let facts = &self.context.facts;
        let listed = facts
            .visit_pods(None, &mut |pod: Value| {
                if survivors.contain(Pod(&pod)) {
                    loads.count(&pod);
                    lowest_priority = lowest_priority.min(Placement(&pod).priority());
                }
            })
            .await;

        self.doubts.lowest_priority = lowest_priority;
        if listed.is_ok() {
            self.loads = loads;
        }
        listed
    }

    async fn place(&mut self, workload: &Workload<'_>) -> Option<Finding> {
        let needs = Needs::of(&workload.pod);
        let candidates: Vec<_> = self
            .nodes
            .iter()
            .map(|node| Candidate {
                node: Node(node),
                failures: needs.obstacles(node, self.loads.on(node.name())),
            })
            .collect();

        if workload.is_daemon_set() {
            self.place_everywhere(workload, candidates).await
        } else if candidates
            .iter()
            .any(|candidate| candidate.failures.is_empty())
        {
            self.place_replicas(workload, &needs, candidates).await
        } else {
            self.explain_no_node(workload, &candidates).await
        }
    }

    async fn explain_no_node(
        &self,
        workload: &Workload<'_>,
        candidates: &[Candidate<'_>],
    ) -> Option<Finding> {
        let unschedulable = scheduling::unschedulable(&workload.pod, self.nodes, &self.loads)?;
        let mut doubt = if candidates.is_empty() {
            Some("Nodes may yet join.")
        } else {
            candidates
                .iter()
                .find_map(|candidate| self.may_open(workload, candidate))
        };
        if doubt.is_none() {
            doubt = self.may_be_placed(workload, candidates).await;
        }
        if doubt.is_none() {
            doubt = autoscaler::may_grow(self.context, self.nodes).await;
        }
        Some(report(
            workload,
            "No node can take the pod",
            unschedulable,
            doubt,
        ))
    }

    /// For a workload of which one pod fits.
    async fn place_replicas(
        &mut self,
        workload: &Workload<'_>,
        needs: &Needs<'_>,
        mut open: Vec<Candidate<'_>>,
    ) -> Option<Finding> {
        open.retain(|candidate| {
            candidate.failures.is_empty() || self.may_open(workload, candidate).is_some()
        });
        // How much room a node will have is not known if it may gain some.
        let mut failures = open.iter().flat_map(|candidate| &candidate.failures);
        if !failures.all(FilterFailure::is_placement) {
            return None;
        }

        if let Some(finding) = self.too_few(workload, needs, &open) {
            let mut doubt = self.may_be_placed(workload, &open).await;
            if doubt.is_none() {
                doubt = autoscaler::may_grow(self.context, self.nodes).await;
            }
            return Some(workload.report(finding, "", doubt));
        }

        // With one node to go to, what it takes there is known.
        if let [only] = open.as_slice()
            && workload.is_lasting()
            && workload.doubt().is_none()
        {
            let load = Load::of(&workload.pod).times(workload.replicas);
            self.loads.add(only.node.name(), &load);
        }
        None
    }

    /// A DaemonSet need not match any node, but must fit each one that it matches.
    async fn place_everywhere(
        &mut self,
        workload: &Workload<'_>,
        candidates: Vec<Candidate<'_>>,
    ) -> Option<Finding> {
        let load = Load::of(&workload.pod);
        let mut full = Vec::new();
        for candidate in candidates {
            if candidate.failures.is_empty() {
                self.loads.add(candidate.node.name(), &load);
            } else if !candidate.failures.iter().any(FilterFailure::is_placement) {
                full.push(candidate);
            }
        }
        let first = full.first()?;

        let nodes: Vec<_> = full.iter().map(|full| full.node.0.clone()).collect();
        let mut unschedulable = scheduling::unschedulable(&workload.pod, &nodes, &self.loads)?;
        if nodes.len() < self.nodes.len() {
            let names = text::list(nodes.iter().map(Json::name), 3);
            unschedulable.evidence = vec![format!("That holds on {names}.")];
        }

        // More nodes would not help, so an autoscaler is no doubt here.
        let all_may_open = full
            .iter()
            .all(|candidate| self.may_open(workload, candidate).is_some());
        let doubt = if all_may_open {
            self.may_open(workload, first)
        } else {
            self.may_be_placed(workload, &full).await
        };
        let lead = "The pod does not fit a node that it must run on";
        Some(report(workload, lead, unschedulable, doubt))
    }

    fn too_few(
        &self,
        workload: &Workload<'_>,
        needs: &Needs<'_>,
        open: &[Candidate<'_>],
    ) -> Option<Finding> {
        let by_anti_affinity = Placement(&workload.pod)
            .exclusive_topology_keys()
            .filter_map(|key| anti_affinity_ceiling(key, open));
        let lowest = by_anti_affinity
            .chain(self.room_ceiling(needs, open))
            .min()?;
        if lowest.replicas >= workload.replicas {
            return None;
        }

        let cause = format!(
            "Only {} of its {} replicas can be placed.",
            lowest.replicas, workload.replicas
        );
        Some(
            Finding::certain(FindingId::TooFewNodes, cause)
                .evidence(lowest.why)
                .fix(lowest.fix),
        )
    }

    fn room_ceiling(&self, needs: &Needs<'_>, open: &[Candidate<'_>]) -> Option<Ceiling> {
        let mut per_node = open
            .iter()
            .map(|Candidate { node, .. }| needs.copies(node.0, self.loads.on(node.name())));
        let (on_first, scarce) = per_node.next()?;
        Some(Ceiling {
            replicas: per_node.fold(on_first, |sum, (copies, _)| sum.saturating_add(copies)),
            why: format!("The nodes that it may use run out of {scarce}."),
            fix: "Lower the replicas or what each asks for, or add nodes.",
        })
    }

    /// Why all that keeps the pod off this node may pass.
    fn may_open(&self, workload: &Workload<'_>, candidate: &Candidate<'_>) -> Doubt {
        let failures = candidate.failures.iter();
        let mut doubts =
            failures.map(|failure| self.doubts.about(workload, candidate.node, failure));
        let first = doubts.next()??;
        doubts.all(|doubt| doubt.is_some()).then_some(first)
    }

    /// Why the pod may go to one of these nodes though they stay as they are.
    async fn may_be_placed(&self, workload: &Workload<'_>, candidates: &[Candidate<'_>]) -> Doubt {
        if let Some(doubt) = node_doubts::about_scheduler(workload) {
            return Some(doubt);
        }
        if !candidates
            .iter()
            .any(|candidate| self.is_only_crowded(workload, candidate))
        {
            return None;
        }
        self.doubts.about_preemption(workload).await
    }

    fn is_only_crowded(&self, workload: &Workload<'_>, candidate: &Candidate<'_>) -> bool {
        candidate.failures.iter().all(|failure| {
            matches!(
                failure,
                FilterFailure::NoRoom { .. } | FilterFailure::HostPort { .. }
            ) || self
                .doubts
                .about(workload, candidate.node, failure)
                .is_some()
        })
    }
}

/// `None` if a node lacks the label: it is then in no domain, and takes any number.
fn anti_affinity_ceiling(topology_key: &str, open: &[Candidate<'_>]) -> Option<Ceiling> {
    let domains = open.iter().map(|open| open.node.0.label(topology_key));
    Some(Ceiling {
        replicas: domains.collect::<Option<HashSet<_>>>()?.len() as i128,
        why: format!("Its required pod anti-affinity allows one pod for each {topology_key}."),
        fix: "Lower the replicas, add nodes, or make the anti-affinity preferred.",
    })
}

fn report(
    workload: &Workload<'_>,
    lead: &str,
    unschedulable: Unschedulable,
    doubt: Doubt,
) -> Finding {
    let nearest = unschedulable.by_node.first();
    let telling =
        nearest.and_then(|(_, failures)| failures.iter().find(|failure| !failure.is_transient()));
    let field = match telling {
        Some(FilterFailure::NodeName(_)) => "nodeName",
        Some(FilterFailure::Selector { .. }) => "nodeSelector",
        Some(FilterFailure::Affinity { .. }) => "affinity.nodeAffinity",
        Some(FilterFailure::Taint { .. } | FilterFailure::Cordoned) | None => "tolerations",
        Some(_) => "containers",
    };

    let cause = format!("{lead}: {}.", unschedulable.reason);
    let mut finding = Finding::certain(FindingId::NoNodeFits, cause).fix(unschedulable.fix);
    finding.evidence = unschedulable.evidence;
    workload.report(finding, field, doubt)
}
