//! Commands under a faulty network, killed half-way, and run twice at once.

mod campaign;
mod interruptions;
mod sample;
mod scenarios;
