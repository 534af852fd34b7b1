//! What the hub's operator and the klusterlet's have in common: settings, installing and removing.

pub(super) mod chart;
pub(super) mod deploy;
mod downgrade;
pub(crate) mod gates;
mod images;
pub(crate) mod options;
pub(super) mod purge;
pub(super) mod settings;
mod side;

pub(crate) use deploy::Run;
pub(crate) use images::{DEFAULT_BUNDLE, ImageOptions, bundle_tag};
pub(crate) use purge::Extent;
pub(crate) use side::{HUB, KLUSTERLET, Side};
