//! Views of the objects around a pod, and of the status of a custom resource.

mod endpoints;
mod event;
mod lease;
mod metadata;
mod placement;
mod rbac;
mod rollout;
pub(crate) mod status;
mod storage;
mod webhook;

pub(crate) use event::Event;
pub(crate) use lease::Lease;
pub(crate) use metadata::Metadata;
pub(crate) use placement::Placement;
pub(crate) use rbac::{Binding, PolicyRule, Role, Subject};
pub(crate) use rollout::Rollout;
pub(crate) use storage::{PersistentVolume, StorageClass};
pub(crate) use webhook::{ClientConfig, ServiceReference, Webhook};
