//! Which workload serves a kind, and what its log says about why it does not.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::Value;

use super::container::Container;
use super::{between, children, clue, crash, dependency, rbac, workload};

use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, kubectl, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Level, Line, Log, LogSignature, has_any};
use crate::k8s::kinds;
use crate::manifest::{Json, ObjectKey};

const MOST_CANDIDATES: usize = 5;
/// Any replica may be the leader.
const MOST_REPLICAS: usize = 3;

struct Kind {
    group: String,
    /// In lower case, as are log lines.
    name: String,
    plural: String,
}

impl Kind {
    fn of(inquiry: &RuleContext<'_>, object: &Value) -> Self {
        let resource = inquiry
            .kinds()
            .and_then(|kinds| kinds.preferred(object.group(), object.kind()));
        let name = object.kind().to_lowercase();
        Self {
            group: object.group().into(),
            plural: resource.map_or_else(
                || format!("{name}s"),
                |resource| resource.plural.to_string(),
            ),
            name,
        }
    }

    /// 2 if the role may write the kind's status, as only its operator does; 1 if it names the kind at all.
    fn grip_of(&self, role: &Value) -> u8 {
        let of_rule = |rule: &Value| {
            let resources = || {
                rule.texts("resources")
                    .filter(|_| rule.texts("apiGroups").any(|group| group == self.group))
            };
            let writes = rule
                .texts("verbs")
                .any(|verb| matches!(verb, "*" | "update" | "patch"));
            let is_status = |resource: &str| {
                resource == "*" || resource.strip_suffix("/status") == Some(&self.plural)
            };
            u8::from(resources().any(|resource| resource == self.plural || is_status(resource)))
                + u8::from(writes && resources().any(is_status))
        };
        role.items("rules").iter().map(of_rule).max().unwrap_or(0)
    }

    fn is_named_in(&self, line: &Line) -> bool {
        let mut words = line.raw.split(|letter: char| !letter.is_alphanumeric());
        (!kinds::is_built_in(&self.group) && line.raw.contains(&self.group))
            || words.any(|word| word == self.name || word == self.plural)
    }
}

pub(super) struct Operator<'a> {
    pub workload: &'a Value,
    /// How it is known to be the one.
    pub link: &'static str,
    logs: Vec<(Container<'a>, &'a Log)>,
}

fn account_of(workload: &Value) -> &str {
    Some(workload.text("spec.template.spec.serviceAccountName"))
        .filter(|name| !name.is_empty())
        .unwrap_or("default")
}

fn logs_of<'a>(inquiry: &RuleContext<'a>, workload: &'a Value) -> Vec<(Container<'a>, &'a Log)> {
    let pods = workload::pods_of(inquiry, workload)
        .map(|pods| pods.current)
        .unwrap_or_default();
    let containers = pods
        .into_iter()
        .filter(|pod| !pod.is_terminating())
        .take(MOST_REPLICAS)
        .flat_map(|pod| {
            Container::all_of(pod)
                .into_iter()
                .filter(|container| {
                    container.running_since().is_some() && !container.name().contains("proxy")
                })
                .take(3)
        });
    let is_late = |container: &Container<'_>| {
        inquiry.moment.last || inquiry.age(container.running_since()) > 20
    };
    let read = |container: Container<'a>| {
        Some((
            container,
            if is_late(&container) {
                container.long_running_log(inquiry)
            } else {
                container.running_log(inquiry)
            }?,
        ))
    };
    containers.filter_map(read).collect()
}

/// Among this install's workloads and the object's neighbours first, and only then across the cluster.
pub(super) fn find<'a>(inquiry: &RuleContext<'a>, object: &Value) -> Vec<Operator<'a>> {
    let kind = Kind::of(inquiry, object);
    let is_workload = |key: &&ObjectKey| key.group == "apps";
    let own = inquiry
        .scope
        .keys()
        .filter(is_workload)
        .filter_map(|key| key.namespace.as_deref());
    let near = among(
        inquiry,
        object,
        &kind,
        own.chain(object.namespace()).collect(),
    );
    if !near.is_empty()
        || kinds::is_built_in(&kind.group)
        || !(object.is_terminating() || inquiry.is_overdue(inquiry.awaited_since(object), 3))
    {
        return near;
    }
    let holders = rbac::holders(inquiry, |role| kind.grip_of(role) > 0);
    among(
        inquiry,
        object,
        &kind,
        holders
            .into_iter()
            .map(|(namespace, _)| namespace)
            .collect(),
    )
}

fn among<'a>(
    inquiry: &RuleContext<'a>,
    object: &Value,
    kind: &Kind,
    namespaces: BTreeSet<&str>,
) -> Vec<Operator<'a>> {
    let is_custom = !kinds::is_built_in(&kind.group);
    let project = kind
        .group
        .split('.')
        .find(|label| {
            !matches!(
                *label,
                "operator" | "operators" | "config" | "core" | "apps"
            )
        })
        .unwrap_or_default();
    let workloads = namespaces
        .into_iter()
        .take(6)
        .flat_map(|namespace| children::workloads(inquiry, Some(namespace)));
    let mut ranked: Vec<((u8, u8, bool), &Value)> = workloads
        .filter(|workload| !workload.is_owned_by(object.uid()))
        .map(|workload| {
            let roles = rbac::roles_of(
                inquiry,
                workload.namespace().unwrap_or_default(),
                account_of(workload),
            );
            let grip = roles
                .into_iter()
                .map(|role| kind.grip_of(role))
                .max()
                .filter(|_| is_custom)
                .unwrap_or(0);
            let name = workload.name().replace('-', "");
            let is_namesake = is_custom
                && (name.contains(&kind.name) || name.contains(&project.replace('-', "")));
            let likeness =
                2 * u8::from(has_any(&name, "operator|controller|manager")) + u8::from(is_namesake);
            (
                (
                    grip,
                    likeness,
                    inquiry.scope.contains_key(&ObjectKey::of(workload)),
                ),
                workload,
            )
        })
        .filter(|((grip, likeness, is_own), _)| {
            *grip > 0 || *is_own || (*likeness > 0 && is_custom)
        })
        .collect();
    ranked.sort_by_key(|(rank, _)| Reverse(*rank));
    let best_grip = ranked.first().map_or(0, |((grip, ..), _)| *grip);
    let own_operators = ranked
        .iter()
        .filter(|((_, likeness, is_own), _)| *is_own && *likeness >= 2)
        .count();
    let ships_kind = inquiry
        .scope
        .keys()
        .any(|key| key.is_crd() && key.name.ends_with(&kind.group));
    let operator = |((grip, likeness, is_own), workload): ((u8, u8, bool), &'a Value)| {
        if best_grip == 2 && grip < 2 {
            return None;
        }
        let logs = logs_of(inquiry, workload);
        let is_telling =
            |line: &Line| kind.is_named_in(line) && (is_custom || line.raw.contains(object.name()));
        let link = match () {
            () if grip == 2 || (grip == 1 && likeness > 0) => "served by",
            () if logs.iter().any(|(_, log)| log.lines.iter().any(is_telling)) => {
                "named in the log of"
            }
            () if likeness == 3
                || (is_own
                    && likeness >= 2
                    && own_operators == 1
                    && (ships_kind || !is_custom)) =>
            {
                "probably served by"
            }
            () => return None,
        };
        Some(Operator {
            workload,
            link,
            logs,
        })
    };
    ranked
        .into_iter()
        .take(MOST_CANDIDATES)
        .filter_map(operator)
        .collect()
}

/// While `is_busy`, the operator is visibly at work, and only a right that it lacks on this very kind is held against it.
pub(super) fn explain(inquiry: &RuleContext<'_>, object: &Value, is_busy: bool) -> Vec<Cause> {
    let kind = Kind::of(inquiry, object);
    let (operators, could_look) = inquiry.search(|| find(inquiry, object));
    let has_status = object.entries("status").next().is_some();
    for operator in &operators {
        let key = ObjectKey::of(operator.workload);
        let is_down = children::is_unready(operator.workload)
            || operator
                .logs
                .iter()
                .any(|(container, _)| container.last_run().is_some());
        let causes = if is_down {
            super::explain(inquiry, operator.workload)
        } else {
            Vec::new()
        };
        if !causes.is_empty() {
            return causes
                .into_iter()
                .map(|cause| cause.holding_up(format!("waits for its operator, {key}")))
                .collect();
        }
        let causes = of_logs(inquiry, object, &kind, operator, is_busy)
            .or_else(|| scaled_down(operator.workload))
            .unwrap_or_default();
        if !causes.is_empty() {
            return causes
                .into_iter()
                .map(|cause| cause.of(operator.workload).linked(operator.link))
                .collect();
        }
    }

    let is_orphan = operators.is_empty()
        && !has_status
        && !is_busy
        && could_look
        && inquiry.is_overdue(inquiry.awaited_since(object), 30);
    Vec::from_iter(is_orphan.then(|| {
        let supplier = kinds::supplier(&kind.group);
        let install = supplier
            .and_then(|supplier| supplier.install.as_ref())
            .map(|command| format!("\n  {command}"));
        Cause::new(
            "operator-missing",
            format!(
                "Nothing has acted on {}, and no operator for its kind was found.",
                ObjectKey::of(object)
            ),
        )
        .fact("it has no status")
        .remark(format!(
            "No workload's rights or log name {}.{}.",
            kind.plural, kind.group
        ))
        .fix(format!(
            "Install or start {}.{}",
            supplier.map_or("its operator", |supplier| &supplier.product),
            install.unwrap_or_default()
        ))
    }))
}

fn scaled_down(workload: &Value) -> Option<Vec<Cause>> {
    let scale = kubectl(
        workload.namespace(),
        &[
            "scale",
            &workload.kind().to_lowercase(),
            workload.name(),
            "--replicas=1",
        ],
    );
    let cause = Cause::new(
        "operator-stopped",
        format!("The operator {} is scaled to 0.", ObjectKey::of(workload)),
    )
    .fix(format!("Start it:{scale}"));
    (workload.int("spec.replicas") == Some(0)).then(|| vec![cause])
}

fn of_logs(
    inquiry: &RuleContext<'_>,
    object: &Value,
    kind: &Kind,
    operator: &Operator<'_>,
    is_busy: bool,
) -> Option<Vec<Cause>> {
    let since =
        |container: &Container<'_>| inquiry.awaited_since(object).max(container.running_since());
    let is_about_it = |line: &Line| {
        kind.is_named_in(line) || super::names_in(&line.raw).any(|word| word == object.name())
    };
    let of_claims = |(container, log): &(Container<'_>, &Log)| {
        let is_denial = |line: &Line| matches!(line.clue, Some(LogSignature::Denied(_)));
        let has_own_error = log
            .complaints()
            .any(|line| line.times > 1 && line.level >= Level::Error && is_about_it(line));
        // An operator's first tries fail all the time, for things that it is about to make.
        let counts = |line: &&Line| match (is_denial(line), is_about_it(line)) {
            (true, true) if kind.is_named_in(line) => true,
            _ if is_busy || line.is_tolerated() => false,
            (true, false) if line.level == Level::Info || (line.times == 1 && has_own_error) => {
                false
            }
            (true, _) => inquiry.is_overdue(since(container), 2),
            (false, is_about_it) => inquiry.is_overdue(
                since(container),
                if is_about_it && line.times > 1 { 3 } else { 8 },
            ),
        };
        let mut lines: Vec<&Line> = log.complaints().filter(counts).collect();
        lines.sort_by_key(|line| (!is_about_it(line), Reverse(line.level)));
        let variable = lines.iter().find_map(|line| match &line.clue {
            Some(LogSignature::MissingVariable(name)) if line.level >= Level::Suspect => {
                Some(vec![
                    crash::missing_variable(container, name)
                        .quoting(&line.with_times(), &line.text),
                ])
            }
            _ => None,
        });
        clue::first_confirmed(inquiry, lines.into_iter(), Some(container.pod)).or(variable)
    };
    if let Some(causes) = operator.logs.iter().find_map(of_claims) {
        return Some(causes);
    }
    if is_busy {
        return None;
    }
    let of_error = |(container, log): &(Container<'_>, &Log)| {
        let is_recent = |line: &&Line| {
            log.lines
                .iter()
                .rev()
                .take(12)
                .any(|recent| recent.text == line.text)
        };
        let errors = log
            .complaints()
            .filter(|line| line.level >= Level::Suspect && !line.is_tolerated());
        // A claim that was checked above and is no longer true is over.
        let errors = errors
            .filter(|line| line.clue.is_none())
            .filter(is_recent)
            .filter(|line| is_about_it(line) || line.times > 1);
        let line = errors.min_by_key(|line| (!is_about_it(line), line.times < 2))?;
        inquiry
            .is_overdue(
                since(container),
                if is_about_it(line) && line.times > 1 {
                    5
                } else {
                    20
                },
            )
            .then(|| {
                let cause = Cause::new(
                    "operator-error",
                    format!("The operator logs an error: {}", summary(&line.text)),
                )
                .quoting(&line.with_times(), &line.text)
                .fix(format!(
                    "Correct what that line names. The whole log:{}",
                    container.log_command(false)
                ));
                dependency::behind(inquiry, container, &line.text, cause)
            })
    };
    operator
        .logs
        .iter()
        .find_map(of_error)
        .or_else(|| Some(vec![not_leader(inquiry, operator)?]))
}

fn not_leader(inquiry: &RuleContext<'_>, operator: &Operator<'_>) -> Option<Cause> {
    let lines = || operator.logs.iter().flat_map(|(_, log)| &log.lines);
    let asking = lines().find(|line| line.raw.contains("attempting to acquire leader lease"))?;
    let lease =
        between(&asking.raw, "lock=\"", "\"").or(between(&asking.raw, "leader lease ", "..."))?;
    let (namespace, name) = lease.split_once('/')?;
    let (first, _) = operator.logs.first()?;
    if lines().any(|line| line.raw.contains("successfully acquired lease"))
        || !inquiry.is_overdue(first.running_since(), 10)
    {
        return None;
    }
    let lease = inquiry
        .object(&Resource::LEASES, Some(namespace), name)
        .found()?;
    let holder = lease
        .text("spec.holderIdentity")
        .split('_')
        .next()
        .filter(|holder| !holder.is_empty())?;
    let pods = workload::pods_of(inquiry, operator.workload)?.current;
    pods.iter().all(|pod| pod.name() != holder).then(|| {
        let seconds = lease.int("spec.leaseDurationSeconds").unwrap_or(0);
        Cause::new("operator-not-leader", format!("The operator waits to become leader: {holder} holds Lease/{name}."))
            .quoting("log", &asking.text)
            .fix(format!("If that pod is gone, the lease passes on within {seconds}s. If it is another copy of the operator, stop one."))
    })
}
