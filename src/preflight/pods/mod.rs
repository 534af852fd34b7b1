//! Checks of the pods that the workloads will make.

pub(super) mod admission;
mod keys;
mod node_doubts;
mod nodes;
mod pvcs;
mod quota;
mod references;
mod security;
mod storage;
pub(super) mod workload;

use futures::future::LocalBoxFuture;

use super::check::{Check, Outcome};
use super::context::CheckContext;
use workload::Workload;

/// A check that is given the new and changed workloads.
pub(super) struct PodCheck {
    pub check: Check,
    pub run: for<'a> fn(&'a CheckContext<'a>, &'a [Workload<'a>]) -> LocalBoxFuture<'a, Outcome>,
}

/// In the order that their findings are shown.
pub(super) const CHECKS: &[PodCheck] = &[
    PodCheck {
        check: security::CHECK,
        run: |context, workloads| Box::pin(security::check(context, workloads)),
    },
    PodCheck {
        check: quota::CHECK,
        run: |context, workloads| Box::pin(quota::check(context, workloads)),
    },
    PodCheck {
        check: nodes::CHECK,
        run: |context, workloads| Box::pin(nodes::check(context, workloads)),
    },
    PodCheck {
        check: storage::CHECK,
        run: |context, _| Box::pin(storage::check(context)),
    },
    PodCheck {
        check: references::CHECK,
        run: |context, workloads| Box::pin(references::check(context, workloads)),
    },
];
