//! Pure knowledge of Kubernetes. Nothing here reads a cluster or a clock.
//!
//! Objects stay JSON on their way to the server. Rules read them through the small views here, so that a misspelt
//! path cannot compile.

mod condition;
mod container;
mod container_status;
mod crd;
mod field_manager;
pub(crate) mod kinds;
mod node;
pub(crate) mod objects;
pub(crate) mod ocm;
pub(crate) mod pod;
pub(crate) mod policy;
mod pvc;
pub(crate) mod quantity;
pub(crate) mod rbac;
pub(crate) mod readiness;
mod references;
pub(crate) mod runtime;
pub(crate) mod scheduling;
mod secret;
pub(crate) mod selector;
mod service;
mod stage;
mod webhook;
mod workload;

pub(crate) use condition::Condition;
pub(crate) use container::{Container, ContainerPort, EnvVar, VolumeMount};
pub(crate) use container_status::{ContainerStatus, Termination};
pub(crate) use crd::Crd;
pub(crate) use field_manager::FieldManager;
pub(crate) use node::Node;
pub(crate) use pod::Pod;
pub(crate) use pvc::{Pvc, bound_pvc};
pub(crate) use references::Reference;
pub(crate) use secret::Secret;
pub(crate) use service::{Service, ServicePort};
pub(crate) use stage::Stage;
pub(crate) use webhook::webhook_names;
pub(crate) use workload::Workload;
