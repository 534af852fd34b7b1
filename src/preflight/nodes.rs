//! Whether each pod fits some node, and all replicas fit the cluster.

use std::collections::HashSet;

use serde_json::Value;

use super::workload::{Survivors, Workload};
use super::{Check, CheckContext, Outcome};
use crate::cluster::Resource;
use crate::finding::Finding;
use crate::k8s::scheduling::{self, FilterFailure, Load, Loads, Needs};
use crate::k8s::selector;
use crate::manifest::Json;
use crate::text;

const ANTI_AFFINITY: &str =
    "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution";
const GROWS: &str = "The cluster has an autoscaler, which may add a node that fits.";

struct Fleet<'a> {
    inspection: &'a CheckContext<'a>,
    nodes: &'a [Value],
    /// Only what stays: the room of a pod that ends or is replaced will be free.
    loads: Loads,
    lowest_priority: i64,
    stack_edits_nodes: bool,
}

pub(super) async fn check(inspection: &CheckContext<'_>, workloads: &[Workload<'_>]) -> Outcome {
    let mut starting: Vec<_> = workloads
        .iter()
        .filter(|workload| workload.starts_pods)
        .collect();
    if starting.is_empty() {
        return Ok(Vec::new());
    }
    let nodes = inspection.facts.nodes().await?;
    let shipped = &inspection.shipped;
    let stack_edits_nodes = ["patch", "update"]
        .iter()
        .any(|verb| shipped.may(verb, "", "nodes"));
    let mut fleet = Fleet {
        inspection,
        nodes: &nodes,
        loads: Loads::default(),
        lowest_priority: 0,
        stack_edits_nodes,
    };
    let mut findings = Vec::new();
    let takes_room = |workload: &&Workload| {
        !scheduling::requests(&workload.pod).is_empty()
            || !scheduling::host_ports(&workload.pod).is_empty()
    };
    if starting.iter().any(takes_room)
        && let Err(reason) = fleet.count_pods(workloads).await
    {
        fleet.loads = Loads::default();
        findings.push(Check::NODES.not_run_for("free resources and host ports", reason));
    }
    // Pods that end may be done before the rest come. Where a DaemonSet's go is known, so the rest get what it leaves.
    starting.sort_by_key(|workload| (workload.is_lasting(), workload.kind() != "DaemonSet"));
    for workload in starting {
        findings.extend(fleet.place(workload).await);
    }
    Ok(findings)
}

impl Fleet<'_> {
    async fn count_pods(&mut self, workloads: &[Workload<'_>]) -> Result<(), String> {
        // A workload that only shrinks frees room too.
        let survivors = Survivors::beside(workloads);
        let (loads, lowest) = (&mut self.loads, &mut self.lowest_priority);
        *lowest = i64::MAX;
        let mut count = |pod: Value| {
            if survivors.contain(&pod) {
                loads.count(&pod);
                *lowest = pod.int("spec.priority").unwrap_or_default().min(*lowest);
            }
        };
        self.inspection.facts.visit_pods(None, &mut count).await
    }

    async fn place(&mut self, workload: &Workload<'_>) -> Option<Finding> {
        let needs = Needs::of(&workload.pod);
        let judged: Vec<_> = self
            .nodes
            .iter()
            .map(|node| (node, needs.obstacles(node, self.loads.on(node.name()))))
            .collect();
        if workload.kind() == "DaemonSet" {
            return self.place_everywhere(workload, &judged).await;
        }
        let is_open = |(node, obstacles): &&(&Value, Vec<FilterFailure>)| {
            obstacles
                .iter()
                .all(|obstacle| self.doubt(workload, node, obstacle).is_some())
        };
        let open: Vec<_> = judged.iter().filter(is_open).collect();
        if let Some(unschedulable) =
            scheduling::unschedulable(&workload.pod, self.nodes, &self.loads)
        {
            let passing = open
                .first()
                .and_then(|(node, obstacles)| self.doubt(workload, node, obstacles.first()?));
            let doubt = match passing {
                None if self.nodes.is_empty() => Some("Nodes may yet join."),
                None => self.general_doubt(workload, &judged).await,
                doubt => doubt,
            };
            return Some(report(
                workload,
                "No node can take the pod",
                unschedulable,
                doubt,
            ));
        }
        let is_exact = open
            .iter()
            .all(|(_, obstacles)| obstacles.iter().all(FilterFailure::is_placement));
        let open: Vec<_> = open.into_iter().map(|(node, _)| *node).collect();
        if let Some(finding) = self.too_few(workload, &needs, &open).filter(|_| is_exact) {
            let doubt = self.general_doubt(workload, &[]).await;
            return Some(workload.report(finding, "", doubt));
        }
        // With one node to go to, what it takes there is known.
        if let ([node], true) = (
            open.as_slice(),
            is_exact && workload.is_lasting() && workload.doubt().is_none(),
        ) {
            let load = Load::of(&workload.pod);
            (0..workload.replicas.min(1000)).for_each(|_| self.loads.add(node.name(), &load));
        }
        None
    }

    /// A DaemonSet need not match any node, but must fit each one that it matches.
    async fn place_everywhere(
        &mut self,
        workload: &Workload<'_>,
        judged: &[(&Value, Vec<FilterFailure>)],
    ) -> Option<Finding> {
        let matched = judged
            .iter()
            .filter(|(_, obstacles)| !obstacles.iter().any(FilterFailure::is_placement));
        let (free, full): (Vec<_>, Vec<_>) = matched
            .cloned()
            .partition(|(_, obstacles)| obstacles.is_empty());
        let load = Load::of(&workload.pod);
        free.iter()
            .for_each(|(node, _)| self.loads.add(node.name(), &load));
        if full.is_empty() {
            return None;
        }
        let nodes: Vec<_> = full.iter().map(|(node, _)| (*node).clone()).collect();
        let mut unschedulable = scheduling::unschedulable(&workload.pod, &nodes, &self.loads)?;
        if nodes.len() < self.nodes.len() {
            unschedulable.evidence = vec![format!(
                "That holds on {}.",
                text::list(nodes.iter().map(Json::name), 3)
            )];
        }
        let mut doubts = full.iter().map(|(node, all)| {
            all.iter()
                .map(|one| self.doubt(workload, node, one))
                .min()
                .flatten()
        });
        let doubt = match doubts.by_ref().min().flatten() {
            None => self
                .general_doubt(workload, &full)
                .await
                .filter(|doubt| *doubt != GROWS),
            doubt => doubt,
        };
        Some(report(
            workload,
            "The pod does not fit a node that it must run on",
            unschedulable,
            doubt,
        ))
    }

    fn too_few(
        &self,
        workload: &Workload<'_>,
        needs: &Needs<'_>,
        open: &[&Value],
    ) -> Option<Finding> {
        let mut limits = Vec::new();
        let copies: Vec<_> = open
            .iter()
            .map(|node| needs.copies(node, self.loads.on(node.name())))
            .collect();
        let room = copies
            .iter()
            .fold(0i128, |sum, (copies, _)| sum.saturating_add(*copies));
        if let Some((_, scarce)) = copies.first() {
            let fix = "Lower the replicas or what each asks for, or add nodes.";
            limits.push((
                room,
                format!("The nodes that it may use run out of {scarce}."),
                fix,
            ));
        }
        let labels = workload.pod.at("metadata.labels");
        for term in workload
            .pod
            .items(ANTI_AFFINITY)
            .iter()
            .filter(|term| repels_itself(term, labels))
        {
            let key = term.text("topologyKey");
            // A node without the label is in no domain, and takes any number.
            if let Some(domains) = open
                .iter()
                .map(|node| node.label(key))
                .collect::<Option<HashSet<_>>>()
            {
                let why = format!("Its required pod anti-affinity allows one pod for each {key}.");
                limits.push((
                    domains.len() as i128,
                    why,
                    "Lower the replicas, add nodes, or make the anti-affinity preferred.",
                ));
            }
        }
        let (room, why, fix) = limits
            .into_iter()
            .min()
            .filter(|(room, ..)| *room < workload.replicas)?;
        let cause = format!(
            "Only {room} of its {} replicas can be placed.",
            workload.replicas
        );
        Some(
            Finding::certain("too-few-nodes", cause)
                .evidence(why)
                .fix(fix),
        )
    }

    /// Why this obstacle may be gone by the time that the pod is scheduled.
    fn doubt(
        &self,
        workload: &Workload<'_>,
        node: &Value,
        obstacle: &FilterFailure,
    ) -> Option<&'static str> {
        const EDITED: &str = "The stack may change nodes once it runs.";
        let shipped = &self.inspection.shipped;
        let is_starting = || {
            let is_marked = |taint: &Value| taint.text("key").ends_with("/uninitialized");
            node.items("spec.taints")
                .iter()
                .any(is_marked)
                .then_some("The node is still being set up.")
        };
        let is_fixed = |key: &str| {
            [
                "kubernetes.io/arch",
                "kubernetes.io/os",
                "kubernetes.io/hostname",
            ]
            .iter()
            .any(|known| key.ends_with(known))
        };
        match obstacle {
            _ if obstacle.is_transient() => Some("Nodes usually leave that state by themselves."),
            FilterFailure::Selector { key, .. } | FilterFailure::Affinity { key, .. }
                if !is_fixed(key) =>
            {
                // An operator's resource may bring in feature discovery, whose labels have a domain of their own.
                let is_discovered = key.contains('/')
                    && !key.starts_with("node-role.")
                    && shipped.has_custom_resources();
                is_starting().or((self.stack_edits_nodes || is_discovered).then_some(EDITED))
            }
            FilterFailure::Taint { key, .. } => {
                let is_granted = !workload.is_admitted
                    && (!workload.pod.text("spec.runtimeClassName").is_empty()
                        || scheduling::requests(&workload.pod).contains_key(key));
                let edited =
                    (self.stack_edits_nodes && !key.starts_with("node-role.")).then_some(EDITED);
                edited
                    .or(is_granted.then_some("The cluster may add the toleration."))
                    .or(workload.mutation_doubt())
            }
            FilterFailure::TooLarge { resource, .. } | FilterFailure::NoRoom { resource, .. }
                if resource.contains('/') =>
            {
                let brings_plugin = !shipped.all(&Resource::DAEMON_SETS).is_empty()
                    || shipped.has_custom_resources();
                is_starting().or((brings_plugin || self.stack_edits_nodes)
                    .then_some("The stack may bring the plugin that offers it."))
            }
            _ => None,
        }
    }

    /// Why the pod may be placed whatever the nodes look like now.
    async fn general_doubt(
        &self,
        workload: &Workload<'_>,
        judged: &[(&Value, Vec<FilterFailure>)],
    ) -> Option<&'static str> {
        let is_crowding = |obstacle: &FilterFailure| {
            matches!(
                obstacle,
                FilterFailure::NoRoom { .. } | FilterFailure::HostPort { .. }
            )
        };
        let is_only_crowded = |(node, obstacles): &(&Value, Vec<FilterFailure>)| {
            obstacles.iter().all(|obstacle| {
                is_crowding(obstacle) || self.doubt(workload, node, obstacle).is_some()
            })
        };
        if !matches!(
            workload.pod.text("spec.schedulerName"),
            "" | "default-scheduler"
        ) {
            Some("It has a scheduler of its own, whose rules may differ.")
        } else if !workload.pod.items("spec.schedulingGates").is_empty() {
            Some("Whatever lifts its scheduling gate may provide a node.")
        } else if (judged.is_empty() || judged.iter().any(is_only_crowded))
            && self.may_preempt(workload).await
        {
            Some("Its priority may push other pods out.")
        } else {
            may_grow(self.inspection, self.nodes).await
        }
    }

    async fn may_preempt(&self, workload: &Workload<'_>) -> bool {
        let Ok(classes) = self
            .inspection
            .after_install(&Resource::PRIORITY_CLASSES, None)
            .await
        else {
            return true;
        };
        let priority = match workload.written().text("priorityClassName") {
            "" => classes
                .iter()
                .find(|class| class.is_true("globalDefault"))
                .map_or(Some(0), |class| class.int("value")),
            name => classes
                .iter()
                .find(|class| class.name() == name)
                .and_then(|class| class.int("value")),
        };
        priority.is_none_or(|priority| priority > self.lowest_priority)
    }
}

/// Why the cluster may get other nodes than it has.
pub(super) async fn may_grow(
    inspection: &CheckContext<'_>,
    nodes: &[Value],
) -> Option<&'static str> {
    *inspection
        .growth
        .get_or_init(|| find_autoscaler(inspection, nodes))
        .await
}

async fn find_autoscaler(inspection: &CheckContext<'_>, nodes: &[Value]) -> Option<&'static str> {
    const GROUPS: [&str; 5] = [
        "karpenter.sh",
        "eks.amazonaws.com",
        "auto.gke.io",
        "autoscaling.x-k8s.io",
        "autoscaling.cast.ai",
    ];
    let CheckContext { facts, plan, .. } = inspection;
    let is_sign =
        |key: &String| key.contains("cluster-autoscaler") || key.starts_with("karpenter.");
    let is_marked = |node: &Value| {
        node.entries("metadata.labels")
            .chain(node.entries("metadata.annotations"))
            .any(|(key, _)| is_sign(key))
    };
    let is_scaler = |name: &str| name.contains("cluster-autoscaler") || name.contains("karpenter");
    let has_api = facts.discovery().await.is_ok_and(|all| {
        all.served
            .iter()
            .any(|served| GROUPS.contains(&&*served.resource.group))
    });
    if has_api
        || nodes.iter().any(is_marked)
        || plan
            .items()
            .any(|item| is_scaler(&item.key.name) || is_scaler(&item.key.group))
    {
        return Some(GROWS);
    }
    let status = facts
        .get(
            &Resource::CONFIG_MAPS,
            Some("kube-system"),
            "cluster-autoscaler-status",
        )
        .await;
    let deployments = facts
        .list(&Resource::DEPLOYMENTS, Some("kube-system"))
        .await;
    match status {
        Ok(None) => deployments
            .is_ok_and(|all| all.iter().any(|deployment| is_scaler(deployment.name())))
            .then_some(GROWS),
        Ok(Some(_)) => Some(GROWS),
        Err(_) => Some("Whether the cluster has an autoscaler could not be read."),
    }
}

fn repels_itself(term: &Value, labels: &Value) -> bool {
    let narrowed = ["namespaces", "mismatchLabelKeys"]
        .iter()
        .any(|field| !term.items(field).is_empty());
    term.at("labelSelector").is_object()
        && term.at("namespaceSelector").is_null()
        && !narrowed
        && selector::selects(term.at("labelSelector"), labels)
}

fn report(
    workload: &Workload<'_>,
    lead: &str,
    unschedulable: scheduling::Unschedulable,
    doubt: Option<&str>,
) -> Finding {
    let nearest = unschedulable
        .by_node
        .first()
        .and_then(|(_, obstacles)| obstacles.iter().find(|obstacle| !obstacle.is_transient()));
    let field = match nearest {
        Some(FilterFailure::NodeName(_)) => "nodeName",
        Some(FilterFailure::Selector { .. }) => "nodeSelector",
        Some(FilterFailure::Affinity { .. }) => "affinity.nodeAffinity",
        Some(FilterFailure::Taint { .. } | FilterFailure::Cordoned) | None => "tolerations",
        Some(_) => "containers",
    };
    let mut finding =
        Finding::certain("no-node-fits", format!("{lead}: {}.", unschedulable.reason))
            .fix(unschedulable.fix);
    finding.evidence = unschedulable.evidence;
    workload.report(finding, field, doubt)
}
