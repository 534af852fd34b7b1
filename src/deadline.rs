//! The one deadline of a run, which a signal brings forward to now.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

/// Set once, by a signal. Every deadline made from it then passes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interrupt(watch::Sender<bool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Deadline {
    at: Instant,
    /// The time that was allowed in all, for messages.
    pub allowed: Duration,
    interrupt: Interrupt,
}

impl Deadline {
    pub fn after(allowed: Duration, interrupt: &Interrupt) -> Self {
        Self {
            at: Instant::now() + allowed,
            allowed,
            interrupt: interrupt.clone(),
        }
    }

    /// A deadline that no signal shortens, for last words and clean-up.
    pub fn grace(allowed: Duration) -> Self {
        Self::after(allowed, &Interrupt::default())
    }

    /// This deadline, or `limit` from now if that comes first.
    pub fn within(&self, limit: Duration) -> Self {
        Self {
            at: self.at.min(Instant::now() + limit),
            ..self.clone()
        }
    }

    /// This deadline, later by time that does not count, such as a prompt's.
    pub fn extended(&self, by: Duration) -> Self {
        Self {
            at: self.at + by,
            ..self.clone()
        }
    }

    /// A deadline this long from now, which the same signal ends.
    pub fn renewed(&self, allowed: Duration) -> Self {
        Self::after(allowed, &self.interrupt)
    }

    pub fn is_interrupted(&self) -> bool {
        *self.interrupt.0.borrow()
    }

    pub fn remaining(&self) -> Duration {
        if self.is_interrupted() {
            Duration::ZERO
        } else {
            self.at.saturating_duration_since(Instant::now())
        }
    }

    pub async fn passed(&self) {
        let mut raised = self.interrupt.0.subscribe();
        tokio::select! {
            () = tokio::time::sleep_until(self.at) => {}
            _ = raised.wait_for(|raised| *raised) => {}
        }
    }

    /// The work's result, or `None` if the deadline passes first.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.passed() => None,
            result = work => Some(result),
        }
    }

    /// Sleeps, and says whether there is still time afterwards.
    pub async fn pause(&self, span: Duration) -> bool {
        self.run(tokio::time::sleep(span)).await.is_some()
    }
}

/// Pauses that double, with jitter, up to a ceiling.
pub(crate) struct Backoff {
    next: Duration,
    ceiling: Duration,
}

impl Backoff {
    pub fn up_to(ceiling: Duration) -> Self {
        Self {
            next: Duration::from_millis(50),
            ceiling,
        }
    }

    pub fn next_pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.next = (self.next * 2).min(self.ceiling);
        pause
    }
}
