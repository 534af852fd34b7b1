//! How often a wait judges and diagnoses. Both take time in proportion to the objects, so both are spaced out in
//! the same proportion: a second of waiting then costs the same CPU for any number of objects.

use std::time::Duration;

use tokio::time::Instant;

/// Changes come in bursts, which are judged together.
const SHORTEST_REST: Duration = Duration::from_millis(15);
const REST_PER_TARGET: Duration = Duration::from_millis(1);
const DIAGNOSE_AT_MOST_EVERY: Duration = Duration::from_secs(1);
const DIAGNOSIS_PAUSE_PER_SYMPTOM: Duration = Duration::from_millis(20);
/// Logs change without any event, so a quiet wait still diagnoses now and then.
const FIRST_QUIET_DIAGNOSIS: Duration = Duration::from_secs(2);
const SLOWEST_DIAGNOSIS: Duration = Duration::from_secs(30);

/// How long to let changes gather, after a round of judging that `took` this long.
pub(super) fn rest(targets: usize, took: Duration) -> Duration {
    SHORTEST_REST
        .max(times(REST_PER_TARGET, targets))
        .max(took * 3)
}

fn times(each: Duration, count: usize) -> Duration {
    each.saturating_mul(u32::try_from(count).unwrap_or(u32::MAX))
}

/// When the next diagnosis is due.
pub(super) struct DiagnosisTimer {
    last: Instant,
    pause: Duration,
    next_quiet_pause: Duration,
}

impl DiagnosisTimer {
    pub fn start() -> Self {
        Self {
            last: Instant::now(),
            pause: DIAGNOSE_AT_MOST_EVERY,
            next_quiet_pause: FIRST_QUIET_DIAGNOSIS,
        }
    }

    pub fn due(&self, symptoms: usize) -> Instant {
        let for_size = times(DIAGNOSIS_PAUSE_PER_SYMPTOM, symptoms).min(SLOWEST_DIAGNOSIS);
        self.last + self.pause.max(for_size)
    }

    /// Each pause is longer than the last, for as long as nothing happens.
    pub fn restart(&mut self) {
        self.last = Instant::now();
        self.pause = self.next_quiet_pause;
        self.next_quiet_pause = (self.pause * 2).min(SLOWEST_DIAGNOSIS);
    }

    pub fn hurry(&mut self) {
        self.pause = DIAGNOSE_AT_MOST_EVERY;
    }

    pub fn saw_change(&mut self) {
        self.hurry();
        self.next_quiet_pause = FIRST_QUIET_DIAGNOSIS;
    }
}
