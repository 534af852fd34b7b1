//! What Open Cluster Management needs beyond its manifests: settings, tokens, the hub's CA, CSRs and guards.

pub(crate) mod accept;
pub(crate) mod addon;
mod api;
mod chart;
pub(crate) mod clean;
pub(crate) mod clusterset;
mod csr;
mod deploy;
pub(crate) mod fleet;
mod gates;
pub(crate) mod hub;
mod hub_access;
mod images;
pub(crate) mod input;
pub(crate) mod join;
pub(crate) mod join_options;
mod klusterlet;
mod leftovers;
pub(crate) mod placement;
mod poller;
pub(crate) mod recruit;
mod settings;
pub(crate) mod token;
pub(crate) mod unjoin;
pub(crate) mod upgrade;
pub(crate) mod work;

pub(crate) use api::*;
pub(crate) use deploy::Run;
pub(crate) use images::DEFAULT_BUNDLE;
pub(crate) use settings::{HUB, KLUSTERLET, Side};
