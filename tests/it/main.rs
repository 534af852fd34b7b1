//! Tests that run the real binary, in one executable so that it is linked once and shares one cluster.

mod catalog;
mod charts;
mod connecting;
mod deleting;
mod diagnosis;
mod edges;
mod faults;
mod fleets;
mod help;
mod history;
mod install;
mod install_script;
mod layers;
mod ocm;
mod owning;
mod package;
mod preflight;
mod ready;
mod secrets;
mod shell_habits;
mod sources;
pub mod support;
mod testbed;
mod tutorial;
mod upgrades;
mod upstream;
mod wiring;
