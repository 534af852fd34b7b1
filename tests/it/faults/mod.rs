//! Commands under a faulty network, killed half-way, and run twice at once.

mod campaign;
mod interruptions;
mod sample;
mod scenarios;

pub use campaign::side_by_side;
