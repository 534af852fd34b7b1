//! Container images: their names, moving them to another registry, logins, and asking a registry about them.

mod login;
mod reference;
mod registry;
mod rewrite;

pub(crate) use login::{Login, logins_for, pull_secret_data};
pub(crate) use reference::{Image, named_registry, split};
pub(crate) use registry::{Answer, Platform, Registries};
pub(crate) use rewrite::{ImageRules, rewrite};
