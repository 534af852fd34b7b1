//! The commands that can run on many clusters at once.

mod cargo;
mod going_back;
mod members;
mod rollback;
mod run;
pub(super) mod runner;
mod summary;
mod tally;
mod task;

pub(super) use task::Task;

use super::Session;
use crate::failure::Result;
use crate::report::Output;

/// On the fleet that its flags name, or else on the one cluster.
pub(super) async fn run(task: Task, session: &Session) -> Result<Output> {
    match task.fleet() {
        Some(flags) => Box::pin(run::run(&task, flags, session)).await,
        None => task.run(session).await,
    }
}
