//! Bundles: a `bundle.yaml` that says what to install, from where, and in which order.

mod assemble;
mod charts;
mod declared;
mod edit;
mod files;
mod namespaces;
mod pack;
mod parse;
mod presence;
mod scope;
mod spec;
mod stack;
mod template;
mod validate;
mod values;

pub(super) use assemble::load;
pub(super) use pack::pack;
pub(super) use parse::{FILE, is_ours, read};
#[cfg(test)]
pub(super) use spec::BundleSpec;
pub(super) use spec::ComponentSpec;
pub(super) use template::Templates;
