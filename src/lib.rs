//! The `hubwright` command. Its interface is the command line; the library exists only to keep `main` small.

// No panic on any input, and only `report` prints.
#![warn(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stderr,
    clippy::print_stdout,
    clippy::todo,
    clippy::unimplemented,
    clippy::unreachable,
    clippy::unwrap_used
)]
// Code that reads as plain steps.
#![warn(
    clippy::explicit_iter_loop,
    clippy::manual_let_else,
    clippy::match_bool,
    clippy::needless_continue,
    clippy::needless_for_each,
    clippy::semicolon_if_nothing_returned,
    clippy::uninlined_format_args,
    clippy::unnested_or_patterns,
    clippy::unused_async
)]
#![cfg_attr(
    not(test),
    warn(clippy::fn_params_excessive_bools, clippy::too_many_lines)
)]

mod apply;
mod cli;
mod cluster;
mod deadline;
mod deletion;
mod diagnose;
mod event;
mod failure;
mod finding;
mod identity;
mod image;
mod install;
mod json;
mod k8s;
mod loopback;
mod manifest;
mod ocm;
mod package;
mod plan;
mod preflight;
mod redact;
mod release;
mod render;
mod report;
mod rollout;
mod source;
mod stack;
mod support;
mod text;
mod wait;

pub use cli::run;
