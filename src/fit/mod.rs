//! Whether a pod fits a node, and what a user's rights lack. Pure, and shared by preflight and diagnosis.

mod load;
mod obstacle;
mod rules;
mod wording;

pub(crate) use load::{Amounts, Load, Loads, amounts, host_ports, pod_total, requests};
pub(crate) use obstacle::{Needs, Obstacle};
pub(crate) use rules::{describe_access, narrowest_rules};
pub(crate) use wording::{Misfit, misfit};
