//! The one place that decides what is destroyed. Pure: from the record, the source and the cluster to a list with
//! reasons.
//!
//! Only this module can make a [`DeleteTarget`], and nothing is deleted without one.

pub(crate) mod blockers;
mod consumers;
mod contents;
mod decide;
mod facts;
pub(crate) mod names;
pub(crate) mod ocm;
mod owners;
mod removal;
pub(crate) mod replace;
pub(crate) mod rollback;
pub(crate) mod secrets;
pub(crate) mod source;
mod target;
#[cfg(test)]
mod tests;
mod volumes;

pub(crate) use consumers::Consumer;
pub(crate) use contents::{Contents, foreign_contents};
pub(crate) use decide::{decide, holds_data};
pub(crate) use facts::{Candidate, Facts, Intent};
pub(crate) use removal::{Detachment, KeepReason, Kept, Removal};
pub(crate) use target::{DeleteTarget, Propagation};
pub(crate) use volumes::detachments;
