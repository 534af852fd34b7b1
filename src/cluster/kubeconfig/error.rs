//! How a kubeconfig fails. No message quotes one, since it holds credentials.

use crate::failure::{Exit, Failure};
use crate::finding::{Finding, FindingId};

pub(super) const FETCH_AGAIN: &str = "Fetch the cluster's kubeconfig again.";

pub(super) fn invalid(cause: impl Into<String>, fix: impl Into<String>) -> Failure {
    let finding = Finding::certain(FindingId::KubeconfigInvalid, cause).fix(fix);
    Failure::from_finding(Exit::BadInput, finding)
}

pub(super) fn missing(cause: &str, looked_in: &str) -> Failure {
    let finding = Finding::certain(FindingId::KubeconfigMissing, cause)
        .evidence(format!("looked in {looked_in}"))
        .fix("Pass --kubeconfig FILE or set KUBECONFIG. k3s keeps its own in /etc/rancher/k3s/k3s.yaml.");
    Failure::from_finding(Exit::Unreachable, finding)
}

/// Why a context cannot be used, before it is known which context that is.
#[derive(Debug)]
pub(super) struct Problem {
    reason: String,
    fix: &'static str,
}

impl Problem {
    pub fn new(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            fix: FETCH_AGAIN,
        }
    }

    pub fn fix(self, fix: &'static str) -> Self {
        Self { fix, ..self }
    }

    pub fn in_context(self, context: &str) -> Failure {
        let cause = format!("Context {context} cannot be used: {}.", self.reason);
        invalid(cause, self.fix)
    }
}
