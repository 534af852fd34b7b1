//! Whether a pod fits a node. Shared by preflight and diagnosis.

mod filter;
mod load;
mod wording;

pub(crate) use filter::{FilterFailure, Needs};
pub(crate) use load::{Load, Loads, host_ports, requests};
pub(crate) use wording::{Unschedulable, unschedulable};
