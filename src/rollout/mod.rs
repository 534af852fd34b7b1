//! One command on many clusters: in waves, with one finding for each cause.
//!
//! A cluster is reached by its own context, or through a hub. Either way it runs the ordinary command, and gives an
//! [`Outcome`]. `hub` sends a runner to a cluster, and `runner` is that program's side of the exchange.

mod causes;
pub(crate) mod hub;
mod member;
pub(crate) mod message;
mod outcome;
mod progress;
mod run;
pub(crate) mod runner;
mod waves;

pub(crate) use causes::Causes;
pub(crate) use member::Member;
pub(crate) use outcome::{ChangedObject, Listener, Outcome, State};
pub(crate) use run::{Detail, Pass, Visit};
pub(crate) use waves::{Amount, wave_ends};
