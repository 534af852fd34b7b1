//! The `hubwright` command. Its interface is the command line; the library exists only to keep `main` small.

mod apply;
mod cli;
mod cluster;
mod deadline;
mod diagnose;
mod event;
mod failure;
mod finding;
mod identity;
mod install;
mod json;
mod k8s;
mod manifest;
mod ocm;
mod plan;
mod preflight;
mod redact;
mod release;
mod render;
mod report;
mod stack;
mod support;
mod text;
mod wait;

pub use cli::run;
