//! How many requests may be in flight: fewer when the server slows or pushes back, more again as it recovers.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::sync::lock;

const MOST: usize = 32;
/// Enough that a request which hangs does not stop all the others.
const FEWEST: usize = 4;
/// A large object, such as a CRD, takes a core of the server to itself.
const LARGE_BYTES: usize = 100_000;
const MOST_LARGE: usize = 3;
const SLOW: Duration = Duration::from_secs(2);

pub(super) struct Throttle {
    turns: Semaphore,
    large_turns: Semaphore,
    limit: Mutex<Limit>,
}

struct Limit {
    now: usize,
    most: usize,
}

pub(super) struct Turn<'a> {
    throttle: &'a Throttle,
    permit: Option<SemaphorePermit<'a>>,
    _large: Option<SemaphorePermit<'a>>,
    began: Instant,
}

impl Throttle {
    pub fn new() -> Self {
        Self {
            turns: Semaphore::new(MOST),
            large_turns: Semaphore::new(MOST_LARGE),
            limit: Mutex::new(Limit {
                now: MOST,
                most: MOST,
            }),
        }
    }

    pub fn cap(&self, most: usize) {
        let mut limit = lock(&self.limit);
        limit.most = most.clamp(1, MOST);
        limit.now -= self
            .turns
            .forget_permits(limit.now.saturating_sub(limit.most));
    }

    pub async fn enter(&self, bytes: usize) -> Turn<'_> {
        let _large = if bytes > LARGE_BYTES {
            self.large_turns.acquire().await.ok()
        } else {
            None
        };
        Turn {
            throttle: self,
            permit: self.turns.acquire().await.ok(),
            _large,
            began: Instant::now(),
        }
    }
}

/// How the server took a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reception {
    Served,
    /// With a 429.
    PushedBack,
}

impl Turn<'_> {
    pub fn leave(self, reception: Reception) {
        let mut limit = lock(&self.throttle.limit);
        if reception == Reception::PushedBack || self.began.elapsed() > SLOW {
            if limit.now > FEWEST
                && let Some(permit) = self.permit
            {
                permit.forget();
                limit.now -= 1;
            }
        } else if limit.now < limit.most && fastrand::usize(..limit.now) == 0 {
            // About one more for each round of good answers, so recovery is slower than retreat.
            self.throttle.turns.add_permits(1);
            limit.now += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn retreats_under_pressure_and_recovers() {
        let throttle = Throttle::new();
        let slow = throttle.enter(0).await;
        tokio::time::sleep(SLOW * 2).await;
        slow.leave(Reception::Served);
        assert_eq!(throttle.turns.available_permits(), MOST - 1);
        for _ in 0..100 {
            throttle.enter(0).await.leave(Reception::PushedBack);
        }
        assert_eq!(throttle.turns.available_permits(), FEWEST);
        for _ in 0..10_000 {
            throttle.enter(0).await.leave(Reception::Served);
        }
        assert_eq!(throttle.turns.available_permits(), MOST);
    }
}
