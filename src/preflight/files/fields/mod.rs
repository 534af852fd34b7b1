//! Fields that do not fit a schema, and what was meant by them.

mod constraints;
mod intent;
pub(super) mod schema;
mod walk;
mod wording;

pub(super) use intent::{Intent, guess_intent};
pub(super) use walk::{Fault, Problem, faults};
pub(super) use wording::finding;
