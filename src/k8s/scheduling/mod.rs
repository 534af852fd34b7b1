//! Whether a pod fits a node. Shared by preflight and diagnosis.

mod filter;
mod load;
mod wording;

pub(crate) use filter::{FilterFailure, Needs};
pub(crate) use load::{Amounts, Load, Loads, amounts, host_ports, pod_total, requests};
pub(crate) use wording::{Unschedulable, unschedulable};
