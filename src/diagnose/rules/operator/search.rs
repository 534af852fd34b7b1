//! Which workload serves a kind, judged by its permissions, its log and its name.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::Value;

use super::kind::{Kind, Permission};
use super::maker;
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::Log;
use crate::diagnose::log::contains_any;
use crate::diagnose::rules::container::Container;
use crate::diagnose::rules::{children, rbac, workload};
use crate::k8s::objects::{Role, Subject};
use crate::k8s::{Workload, kinds};
use crate::manifest::{Json, ObjectKey};

const MOST_NAMESPACES: usize = 6;
const MOST_CANDIDATES: usize = 5;
/// Any replica may be the leader.
const MOST_REPLICAS: usize = 3;
const MOST_CONTAINERS: usize = 3;

pub(in crate::diagnose::rules) struct Operator<'a> {
    pub workload: &'a Value,
    /// How it is known to be the one, in the words of a trail.
    pub link: &'static str,
    /// Whether its roles let it write objects of the kind.
    pub may_change: bool,
    /// It may have made the object, but acting on it takes another operator.
    pub serves_other_kinds: bool,
    pub(super) logs: Vec<(Container<'a>, &'a Log)>,
}

/// What speaks for a workload being the operator, the weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Signs {
    permission: Permission,
    is_called_operator: bool,
    is_namesake: bool,
    is_in_this_install: bool,
}

impl Signs {
    fn of(context: &RuleContext<'_>, kind: &Kind, workload: &Value) -> Self {
        let mut permission = Permission::None;
        if kind.is_custom() {
            for role in roles_of(context, workload) {
                permission = permission.max(kind.permission_in(role));
            }
        }

        Self {
            permission,
            is_called_operator: contains_any(
                workload.name(),
                &["operator", "controller", "manager"],
            ),
            is_namesake: kind.is_namesake_of(workload),
            is_in_this_install: context.scope.contains_key(&ObjectKey::of(workload)),
        }
    }

    fn has_telling_name(self) -> bool {
        self.is_called_operator || self.is_namesake
    }

    fn is_shipped_operator(self) -> bool {
        self.is_in_this_install && self.is_called_operator
    }

    fn suit_another_product(self) -> bool {
        match self.permission {
            Permission::None => false,
            Permission::Read | Permission::Change => self.is_namesake,
            Permission::WriteStatus => self.is_namesake || !self.is_in_this_install,
        }
    }

    fn are_conclusive(self) -> bool {
        self.permission == Permission::WriteStatus
            || (self.permission != Permission::None && self.has_telling_name())
    }
}

pub(super) fn roles_of<'a>(context: &RuleContext<'a>, workload: &Value) -> Vec<Role<'a>> {
    let account = Subject {
        namespace: workload.namespace().unwrap_or_default(),
        name: Workload(workload).template().service_account(),
    };
    rbac::roles_of(context, account)
}

/// Looks among this install's workloads and the object's neighbours first, and only then across the cluster.
pub(in crate::diagnose::rules) fn find<'a>(
    context: &RuleContext<'a>,
    object: &Value,
) -> Vec<Operator<'a>> {
    let kind = Kind::of(context, object);
    let own_workloads = context.scope.keys().filter(|key| key.group == "apps");
    let nearby = own_workloads
        .filter_map(|key| key.namespace.as_deref())
        .chain(object.namespace());
    let found = find_in(context, object, &kind, nearby.collect());
    if found.iter().any(|it| !it.serves_other_kinds) || !kind.is_custom() {
        return found;
    }
    if !object.is_terminating() && !context.is_overdue(context.awaited_since(object), 3) {
        return found;
    }

    let accounts = rbac::holders(context, |role| kind.permission_in(role) != Permission::None);
    let namespaces = accounts.into_iter().map(|account| account.namespace);
    let anywhere = find_in(context, object, &kind, namespaces.collect());
    if anywhere.is_empty() { found } else { anywhere }
}

fn find_in<'a>(
    context: &RuleContext<'a>,
    object: &Value,
    kind: &Kind,
    namespaces: BTreeSet<&str>,
) -> Vec<Operator<'a>> {
    let candidates = candidates(context, object, kind, namespaces);
    let shipped_operators = candidates
        .iter()
        .filter(|(signs, _)| signs.is_shipped_operator())
        .count();
    let ships_kind = context
        .scope
        .keys()
        .any(|key| key.is_crd() && key.name.ends_with(&kind.group));
    let is_shipped_one_likely = shipped_operators == 1 && (ships_kind || !kind.is_custom());

    // One operator may have every right on another's kinds, as KubeVirt's has on CDI's.
    let has_namesake = candidates
        .iter()
        .any(|(signs, _)| signs.are_conclusive() && signs.is_namesake);

    let mut operators = Vec::new();
    for (signs, workload) in candidates.into_iter().take(MOST_CANDIDATES) {
        let logs = logs_of(context, workload);
        let mut lines = logs.iter().flat_map(|(_, log)| &log.lines);

        let link = if signs.are_conclusive() && (signs.is_namesake || !has_namesake) {
            "served by"
        } else if lines.any(|line| {
            kind.is_named_in(line) && (kind.is_custom() || line.raw.contains(object.name()))
        }) {
            "named in the log of"
        } else if (signs.is_called_operator && signs.is_namesake)
            || (signs.is_shipped_operator() && is_shipped_one_likely)
        {
            "probably served by"
        } else {
            continue;
        };
        operators.push(Operator {
            workload,
            link,
            may_change: signs.permission >= Permission::Change,
            serves_other_kinds: maker::serves_other_kinds(context, object, kind, workload),
            logs,
        });
    }
    operators
}

/// The likeliest first.
fn candidates<'a>(
    context: &RuleContext<'a>,
    object: &Value,
    kind: &Kind,
    namespaces: BTreeSet<&str>,
) -> Vec<(Signs, &'a Value)> {
    let mut candidates: Vec<(Signs, &Value)> = namespaces
        .into_iter()
        .take(MOST_NAMESPACES)
        .flat_map(|namespace| children::workloads(context, Some(namespace)))
        .filter(|workload| !workload.is_owned_by(object.uid()))
        .map(|workload| (Signs::of(context, kind, workload), workload))
        .collect();

    // An operator with kinds of its own may well use another product's, as many do cert-manager's.
    if is_of_another_product(context, kind) {
        candidates.retain(|(signs, _)| signs.suit_another_product());
    }
    if candidates
        .iter()
        .any(|(signs, _)| signs.permission == Permission::WriteStatus)
    {
        candidates.retain(|(signs, _)| signs.permission == Permission::WriteStatus);
    }
    candidates.retain(|(signs, _)| {
        signs.permission != Permission::None
            || signs.is_in_this_install
            || (signs.has_telling_name() && kind.is_custom())
    });
    candidates.sort_by_key(|(signs, _)| Reverse(*signs));
    candidates
}

fn is_of_another_product(context: &RuleContext<'_>, kind: &Kind) -> bool {
    kinds::supplier(&kind.group).is_some_and(|supplier| {
        context.scope.keys().any(ObjectKey::is_crd) && !context.ships_crds_of(&supplier.product)
    })
}

fn logs_of<'a>(context: &RuleContext<'a>, workload: &'a Value) -> Vec<(Container<'a>, &'a Log)> {
    let pods = workload::pods_of(context, workload)
        .map(|pods| pods.current)
        .unwrap_or_default();
    let mut logs = Vec::new();
    for pod in pods
        .into_iter()
        .filter(|pod| !pod.is_terminating())
        .take(MOST_REPLICAS)
    {
        let mut containers = Container::all_of(pod);
        containers.retain(|container| {
            container.running_since().is_some() && !container.name().contains("proxy")
        });

        for container in containers.into_iter().take(MOST_CONTAINERS) {
            let log = if context.moment.last || context.age(container.running_since()) > 20 {
                container.long_running_log(context)
            } else {
                container.running_log(context)
            };
            logs.extend(log.map(|log| (container, log)));
        }
    }
    logs
}
