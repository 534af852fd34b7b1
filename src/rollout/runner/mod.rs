//! The runner: hubwright in a pod on a managed cluster, which a hub has sent for one command.

mod address;
mod mailbox;
mod needs;
mod stored_key;

pub(crate) use address::Address;
pub(super) use mailbox::BEAT;
pub(crate) use mailbox::Mailbox;
pub(super) use needs::first_permissions;
pub(crate) use needs::{Needs, Use};
