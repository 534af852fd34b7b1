//! The one place that decides what is destroyed. Pure: from the record, the source and the cluster to a list with
//! reasons.
//!
//! Only this module can make a [`DeleteTarget`], and nothing is deleted without one.

pub(crate) mod ocm;
mod target;

pub(crate) use target::DeleteTarget;
