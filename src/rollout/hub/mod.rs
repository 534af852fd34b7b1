//! Reaching clusters through a hub: a ManifestWork starts a runner on each, and its status brings the answer back.
//!
//! No work holds an object of the stack, so no deleted work and no changed Placement can uninstall anything.

mod courier;
mod exchange;
mod note;
mod select;
mod status;
mod works;

pub(crate) use courier::{Courier, Errand, MAX_PARCEL_BYTES, Pending};
pub(crate) use note::Notes;
pub(crate) use select::{Choice, select};
pub(crate) use works::RunnerOptions;
