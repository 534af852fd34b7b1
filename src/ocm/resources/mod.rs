//! Changing a running hub: cluster sets, placements, works and add-ons. Each command returns what it did, in lines.

pub(crate) mod addon;
pub(crate) mod clusterset;
pub(crate) mod placement;
pub(crate) mod sample_app;
pub(crate) mod selectors;
pub(crate) mod template;
pub(crate) mod withdraw;
pub(crate) mod work;
