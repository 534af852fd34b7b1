//! What `clean`, `unjoin` and the commands for works, sets and add-ons may delete.
//!
//! On a hub, deleting reaches other clusters, and offline ones when they return. So an entry is removed only for the
//! cluster that it belongs to, and a work only when it was named. An error from any function here is a refusal.

pub(crate) mod agent;
mod decision;
pub(crate) mod entry;
pub(crate) mod hub;
pub(crate) mod namespace;
pub(crate) mod operator;
pub(crate) mod sets;
#[cfg(test)]
mod tests;
pub(crate) mod uninstall;
pub(crate) mod works;

pub(crate) use decision::{Decision, by_kind};
