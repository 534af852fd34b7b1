//! Checks of what a stack says that it needs.

mod bundle;
pub(super) mod troubleshoot;

use super::context::PlanCheck;

/// In the order that their findings are shown.
pub(super) const CHECKS: &[PlanCheck] = &[
    PlanCheck {
        check: bundle::CHECK,
        run: |context| Box::pin(bundle::check(context)),
    },
    PlanCheck {
        check: troubleshoot::CHECK,
        run: |context| Box::pin(troubleshoot::check(context)),
    },
];
