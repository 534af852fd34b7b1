//! Tests that run the real binary, in one executable so that it is linked once and shares one cluster.

mod install_script;
mod shell_habits;
pub mod support;
mod testbed;
