//! What Open Cluster Management needs beyond its manifests: settings, tokens, the hub's CA, CSRs and guards.
//!
//! `fleet` builds on `worker`, that on `hub`, and both on `operator`. `resources` changes a running hub. The files
//! here, apart from `guard`, serve them all.

mod address;
mod api;
pub(crate) mod fleet;
mod guard;
pub(crate) mod hub;
pub(crate) mod input;
pub(crate) mod operator;
mod poller;
pub(crate) mod proxy;
mod removal;
pub(crate) mod resources;
pub(crate) mod worker;

pub(crate) use address::certificates;
pub(crate) use api::{RunMode, all, not_a_hub, require, require_clusters, require_hub};
pub(crate) use guard::guard_uninstall;
pub(crate) use operator::DEFAULT_BUNDLE;
