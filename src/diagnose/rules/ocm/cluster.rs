//! Where a ManagedCluster's join stands.

use super::agent::{accept_command, look_there, missed_heartbeat};
use crate::cluster::Resource;
use crate::diagnose::cause::{Cause, describe_condition};
use crate::diagnose::context::RuleContext;
use crate::finding::FindingId;
use crate::k8s::Condition;
use crate::k8s::ocm::{Csr, ManagedCluster};
use crate::text;

pub(super) fn explain(context: &RuleContext<'_>, cluster: ManagedCluster<'_>) -> Option<Cause> {
    let name = cluster.name();
    if cluster.is_denied() {
        let cause = Cause::new(
            FindingId::ClusterDenied,
            format!("The hub has withdrawn its acceptance of {name}."),
        );
        return Some(
            cause
                .fact("spec.hubAcceptsClient is false")
                .fix(accept_command(name)),
        );
    }
    if !cluster.is_accepted() {
        let sentence = format!("{name} has asked to join, and waits to be accepted.");
        return Some(
            Cause::new(FindingId::WaitingForAccept, sentence)
                .note()
                .fix(accept_command(name)),
        );
    }

    if !cluster.has_permissions() {
        None
    } else if cluster.has_joined() {
        silent(context, cluster)
    } else {
        not_joined(context, cluster)
    }
}

fn not_joined(context: &RuleContext<'_>, cluster: ManagedCluster<'_>) -> Option<Cause> {
    let name = cluster.name();
    let since = cluster.acceptance().and_then(Condition::last_transition);
    let requests = context.all(&Resource::CSRS, None).into_iter().map(Csr);
    let newest = requests
        .filter(|csr| csr.is_from_agent_of(name))
        .max_by_key(|csr| csr.created());

    let cause = match newest {
        Some(csr) if csr.is_pending() => {
            let sentence = format!("The certificate request of {name} waits for approval.");
            let cause = Cause::new(FindingId::WaitingForAccept, sentence).fix(accept_command(name));
            return context.is_overdue(since, 3).then(|| cause.note());
        }
        Some(csr) if csr.is_denied() => Cause::new(
            FindingId::ClusterDenied,
            format!("The certificate request of {name} was denied."),
        )
        .fix(format!(
            "Delete it, and accept the next one:\n  kubectl delete csr {}",
            text::shell(csr.name())
        )),
        Some(csr) if !csr.is_signed() => {
            let sentence = format!(
                "The hub has approved the certificate request of {name}, but has not signed it."
            );
            Cause::new(FindingId::ClusterSilent, sentence).fix(
                "The hub's controller manager must sign for kubernetes.io/kube-apiserver-client. \
                 EKS does not; use --registration-auth awsirsa or grpc there.",
            )
        }
        _ if cluster.is_rejoined() => {
            let sentence = format!("{name} is accepted, but its agent has not reported since.");
            Cause::new(FindingId::ClusterSilent, sentence).fix(look_there(name))
        }
        _ => {
            let sentence =
                format!("{name} is accepted, but its agent has not collected its certificate.");
            Cause::new(FindingId::ClusterSilent, sentence)
                .remark("The usual reason is a bootstrap token that expired first.")
                .fix(look_there(name))
        }
    };
    context.is_overdue(since, 45).then_some(cause)
}

fn silent(context: &RuleContext<'_>, cluster: ManagedCluster<'_>) -> Option<Cause> {
    let name = cluster.name();
    let available = cluster.availability()?;
    let stopped = format!("The agent of {name} has stopped reporting to the hub.");

    let cause = if available.is_true() {
        Cause::new(FindingId::ClusterSilent, stopped)
            .fact(missed_heartbeat(context, cluster)?)
            .remark("The hub calls a cluster available until it has missed five.")
    } else if available.is_false() {
        let sentence = format!("The agent of {name} reports that the API server there is down.");
        Cause::new(FindingId::ClusterSilent, sentence).fact(describe_condition(available.0))
    } else {
        Cause::new(FindingId::ClusterSilent, stopped).fact(describe_condition(available.0))
    };
    // A wait gives the agent a moment to report. The last look says what it sees, however new the entry is.
    let is_news = context.moment.last || context.is_overdue(context.awaited_since(cluster.0), 10);
    is_news.then(|| cause.fix(look_there(name)))
}
