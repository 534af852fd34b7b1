//! A managed cluster's life: `join`, `upgrade klusterlet` and `unjoin`.

pub(super) mod agent;
mod connect;
mod join;
pub(super) mod joining;
pub(super) mod klusterlet;
mod options;
pub(super) mod registration;
mod unjoin;
mod upgrade;

pub(super) use connect::HubAccess;
pub(crate) use join::{Admission, Joined, join};
pub(crate) use options::{JoinOptions, RegistrationOptions, RouteOptions};
pub(crate) use unjoin::{Unjoin, UnjoinOptions};
pub(crate) use upgrade::upgrade;
