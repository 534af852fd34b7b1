//! The `hubwright` command. Its interface is the command line; the library exists only to keep `main` small.

mod bundle;
mod cli;
mod cluster;
mod deadline;
mod diagnose;
mod engine;
mod event;
mod failure;
mod finding;
mod fit;
mod identity;
mod install;
mod json;
mod kinds;
mod manifest;
mod ocm;
mod plan;
mod preflight;
mod readiness;
mod record;
mod redact;
mod report;
mod stack;
mod support;
mod text;
mod wait;

pub use cli::run;
