//! Many clusters in one command, with the hub's credentials at hand.

mod join;
mod members;
mod run;

pub(crate) use join::FleetJoiner;
pub(crate) use members::{Member, Selection, name_for};
pub(crate) use run::{Fleet, MemberResult};
