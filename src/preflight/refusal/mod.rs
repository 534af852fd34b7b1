//! What the server's refusals in a dry run mean, and whether they would still stand during the install.

mod admission;
mod departures;
mod invalid;
mod policy;
mod tokens;

use std::collections::{BTreeMap, HashMap, HashSet};

use super::dry_run::{Answer, is_policy, lacks_namespace};
use super::workload::Workload;
use super::{Check, CheckContext, pinned, served, unless_doubted, webhooks};
use crate::cluster::ApiError;
use crate::finding::{Finding, FindingId};
use crate::manifest::ObjectKey;
use crate::plan::{Item, Plan};
use crate::text;
use departures::Departures;
use invalid::quote;
use policy::PolicyDoubts;

#[derive(Default)]
pub(super) struct Refused {
    pub findings: Vec<Finding>,
    /// Faults that another check words better, where it was able to run.
    pub unless_explained: Vec<Finding>,
}

/// `explained` are the objects whose faults the files already showed.
pub(super) async fn of_objects(
    context: &CheckContext<'_>,
    answers: &[(&Item, Answer)],
    explained: &HashSet<&ObjectKey>,
) -> Refused {
    let mut sorter = Sorter {
        context,
        explained,
        departures: Departures::read(context).await,
        outages: webhooks::Outages::new(context),
        doubts: PolicyDoubts::of(context),
        refused: Refused::default(),
        absent_namespaces: HashSet::new(),
        unanswered: BTreeMap::new(),
    };
    for (item, answer) in answers {
        sorter.sort(item, answer).await;
    }

    let mut refused = sorter.finish();
    refused
        .findings
        .extend(tokens::without_account(context).await);
    refused
}

/// Sorts the server's refusals by what they mean.
struct Sorter<'a> {
    context: &'a CheckContext<'a>,
    explained: &'a HashSet<&'a ObjectKey>,
    departures: Departures,
    outages: webhooks::Outages<'a>,
    doubts: PolicyDoubts<'a>,
    refused: Refused,
    absent_namespaces: HashSet<&'a str>,
    /// How many objects the server gave no verdict on, by the reason.
    unanswered: BTreeMap<String, usize>,
}

impl<'a> Sorter<'a> {
    async fn sort(&mut self, item: &'a Item, answer: &Answer) {
        let Some(error) = answer.error() else {
            return;
        };
        if self.departures.lift(error) {
            return;
        }
        let rehearsed = matches!(answer, Answer::RefusedInRehearsal(_));

        if error.is_webhook_down() {
            let finding = if rehearsed {
                self.outages.met_elsewhere(item, error).await
            } else {
                self.outages.met_in_place(item, error).await
            };
            self.refused
                .findings
                .extend(finding.map(|finding| pinned(finding, item, "")));
        } else if answer.is_invalid() {
            self.sort_invalid(item, answer, error).await;
        } else if error.is_transient()
            || error.code == 401
            || error.message.contains("does not support dry run")
        {
            self.count_unanswered(&error.message);
        } else if !rehearsed {
            self.sort_denied(item, error);
        } else if error.is_forbidden() {
            self.count_unanswered("you may not try them out in an existing namespace");
        }
    }

    async fn sort_invalid(&mut self, item: &Item, answer: &Answer, error: &ApiError) {
        let about_the_change = match answer {
            Answer::Refused(_) => item.explain_refusal(error),
            _ => None,
        };
        if let Some(finding) = about_the_change {
            self.refused.findings.push(finding);
        } else if departures::is_address_taken(error) {
            let finding = departures::address_taken(self.context, item, error).await;
            self.refused.findings.extend(finding);
        } else if !self.explained.contains(&item.key) {
            self.refused.findings.push(invalid::finding(item, error));
        }
    }

    fn sort_denied(&mut self, item: &'a Item, error: &ApiError) {
        if lacks_namespace(error) {
            self.absent_namespaces.extend(item.key.namespace.as_deref());
        } else if is_policy(error) {
            let doubt = self.doubts.about(item, error);
            let finding = unless_doubted(policy::denied(item, error, "it"), doubt);
            self.refused.findings.push(pinned(finding, item, ""));
        } else if error.is_conflict() && item.owner.is_none() {
            let finding = Finding::may_heal(
                FindingId::KeptByAnother,
                "Another manager holds fields that this would change.",
            )
            .evidence(quote(item, error))
            .fix("To take them, add --take-over.");
            self.refused.findings.push(pinned(finding, item, ""));
        } else if let Some(finding) = admission::finding(self.context, item, error) {
            self.refused
                .unless_explained
                .push(pinned(finding, item, ""));
        }
    }

    fn count_unanswered(&mut self, reason: &str) {
        *self.unanswered.entry(text::clip(reason, 160)).or_default() += 1;
    }

    fn finish(mut self) -> Refused {
        let absent = &self.absent_namespaces;
        let missing = served::missing_namespaces(self.context, |name| absent.contains(name));
        self.refused.unless_explained.extend(missing);
        for (reason, objects) in self.unanswered {
            let not_run = Check::DRY_RUN.not_run_for(text::count(objects, "object"), reason);
            self.refused.findings.push(not_run);
        }
        self.refused
    }
}

/// What stands in the way of the workloads' pods, which controllers create later.
pub(super) async fn of_pods(
    context: &CheckContext<'_>,
    workloads: &[Workload<'_>],
) -> Vec<Finding> {
    const AS_YOU: &str =
        "The pod was tried as you and with no owner; its controller may be let through.";
    let departures = Departures::read(context).await;
    let mut outages = webhooks::Outages::new(context);

    let mut findings = Vec::new();
    for workload in workloads
        .iter()
        .filter(|workload| !workload.item.key.is("", "Pod"))
    {
        let finding = match &workload.refusal {
            Some(error) if departures.lift(error) => None,
            Some(error) if error.is_webhook_down() => {
                let outage = outages.met_in_place(workload.item, error).await;
                outage.map(|finding| unless_doubted(finding, workload.doubt()))
            }
            Some(error) if is_policy(error) => {
                let denied = policy::denied(workload.item, error, "its pods");
                Some(unless_doubted(denied, Some(AS_YOU)))
            }
            _ => None,
        };
        findings.extend(finding.map(|finding| pinned(finding, workload.item, "")));
    }
    findings
}

/// The objects that someone else manages.
pub(super) fn of_keepers(plan: &Plan) -> Vec<Finding> {
    const FIX: &str = "Leave it out of this stack, or remove it from its owner. To replace it anyway, add --take-over;\n\
                       an owner that still runs may change it back.";
    let mut by_owner: HashMap<&str, Finding> = HashMap::new();
    let mut findings = Vec::new();
    for item in plan.items() {
        let Some(owner) = &item.owner else {
            continue;
        };
        // In the words of the first, so that all of one owner's objects make one finding.
        let finding = by_owner.entry(&owner.name).or_insert_with(|| {
            let cause = format!(
                "{} is already managed by {}.",
                item.key.located(),
                owner.name
            );
            Finding::certain(FindingId::KeptByAnother, cause)
                .evidence(format!("The sign of it: {}.", owner.sign))
                .fix(FIX)
        });
        findings.push(pinned(finding.clone(), item, ""));
    }
    findings
}
