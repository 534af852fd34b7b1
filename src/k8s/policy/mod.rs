//! Views of what admits an object or refuses it: quotas, limits, roles and security settings.

mod keys;
mod limit_range;
mod placement;
mod quota;
mod removed;
mod resources;
mod roles;
mod security;
mod storage;
mod template;
mod webhook;

pub(crate) use keys::{KeyUse, KeyedData, implied_key_uses, required_key_uses};
pub(crate) use limit_range::{LimitRange, LimitRule, apply_defaults};
pub(crate) use placement::{NodeInfo, PriorityClass, Taint};
pub(crate) use quota::{ResourceQuota, object_usage, pod_usage, pvc_usage};
pub(crate) use removed::removal_of;
pub(crate) use resources::{Amounts, ONE, PodResources, add_amounts, amounts, scale_amounts};
pub(crate) use security::{ENFORCE_LABEL, SecurityLevel, beyond_baseline, beyond_restricted};
pub(crate) use storage::{DEFAULT_CLASS_ANNOTATION, class_of_pvc};
pub(crate) use template::{Controller, owners_of, volume_uses};
