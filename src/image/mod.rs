//! Container images: their names, moving them to another registry, logins, and asking a registry about them.

mod login;
mod packaged;
mod reference;
mod registry;
mod rewrite;

pub(crate) use login::{Login, login_entry, logins_for, pull_secret_data};
pub(crate) use packaged::{PackagedImages, full_name, in_registry};
pub(crate) use reference::{Image, named_registry, split};
pub(crate) use registry::{Answer, Platform, Registries};
pub(crate) use rewrite::{ImageRules, rewrite};
