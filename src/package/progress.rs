//! Counting the bytes of a step, for its progress bar.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::event::{Event, Events, StepState, Transfer};

const EVERY: Duration = Duration::from_millis(200);

/// Bytes, counted from any thread.
#[derive(Clone, Default)]
pub(super) struct Counter(Arc<AtomicU64>);

impl Counter {
    pub fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
pub(super) struct Progress {
    pub moved: Counter,
    /// What an earlier run had moved. It is done, but says nothing about the rate.
    pub kept: Counter,
    /// What was moved in vain, and must be moved again.
    pub lost: Counter,
}

impl Progress {
    /// Begins the step, and reports on it while the work lasts.
    pub async fn during<T>(
        &self,
        events: &Events,
        step: &str,
        total: u64,
        work: impl Future<Output = T>,
    ) -> T {
        events.step(step, StepState::Running, "");
        let began = Instant::now();
        let mut work = std::pin::pin!(work);
        loop {
            if let Ok(result) = tokio::time::timeout(EVERY, &mut work).await {
                return result;
            }
            let done = (self.moved.get() + self.kept.get()).saturating_sub(self.lost.get());
            events.emit(Event::Transfer(Transfer {
                step: step.to_owned(),
                done: done.min(total),
                total,
                per_second: (self.moved.get() as f64 / began.elapsed().as_secs_f64()) as u64,
            }));
        }
    }
}
