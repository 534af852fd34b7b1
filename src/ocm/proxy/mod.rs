//! The cluster-proxy add-on: reaching a managed cluster's API server through the tunnel that its agent holds open.

mod account;
mod packet;
mod server;
mod tunnel;

pub(crate) use account::Account;
pub(crate) use server::{Credentials, ProxyServer, Route};
