//! Values as the user gives them, and as they are remembered from run to run.

mod flags;
mod helm_set;
mod layers;
mod origin;
mod record;
mod setting;
#[cfg(test)]
mod tests;

pub(super) use flags::Grammar;
pub(crate) use flags::ValueFlags;
pub(super) use layers::{Layers, RELEASES_KEY};
pub(crate) use layers::{Reuse, keep_generated, value_origins};
pub(super) use origin::Origin;
pub(crate) use setting::Given;
pub(super) use setting::{Setting, overlay, parse_values_file, read_values_file};
