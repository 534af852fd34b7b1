//! Checks of what the cluster serves and allows.

pub(super) mod autoscaler;
mod backend;
pub(super) mod kinds;
mod makers;
pub(super) mod namespaces;
mod permissions;
pub(super) mod terminating;
pub(super) mod version;
pub(super) mod webhooks;

use super::context::PlanCheck;

/// In the order that their findings are shown.
pub(super) const CHECKS: &[PlanCheck] = &[
    PlanCheck {
        check: kinds::CHECK,
        run: |context| Box::pin(kinds::check(context)),
    },
    PlanCheck {
        check: namespaces::CHECK,
        run: |context| Box::pin(namespaces::check(context)),
    },
    PlanCheck {
        check: permissions::CHECK,
        run: |context| Box::pin(permissions::check(context)),
    },
];
