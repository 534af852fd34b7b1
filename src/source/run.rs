//! What slow work needs to know of the run that it is part of.

use std::time::Duration;

use crate::deadline::Deadline;
use crate::event::Events;

/// The defaults describe a run that nobody watches.
pub(crate) trait RunContext {
    /// Asked anew each time, since time at a prompt moves it.
    fn deadline(&self) -> Deadline {
        Deadline::grace(Duration::from_secs(300))
    }

    fn events(&self) -> Events {
        Events::unheard()
    }
}
