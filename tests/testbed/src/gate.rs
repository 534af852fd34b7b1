//! Bounds how many tests hold private clusters at once.
//!
//! It counts threads, not clusters: a test that holds one gets more at once, so no two can wait for each other.

use std::collections::HashMap;
use std::sync::{Condvar, LazyLock, Mutex};
use std::thread::{self, ThreadId};

use crate::wait::PATIENCE;

static HOLDERS: LazyLock<Mutex<HashMap<ThreadId, usize>>> = LazyLock::new(Mutex::default);
static RELEASED: Condvar = Condvar::new();

pub(crate) struct Pass(ThreadId);

impl Pass {
    pub(crate) fn take() -> Self {
        let limit = thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
        let me = thread::current().id();
        let full = |holders: &mut HashMap<ThreadId, usize>| {
            holders.len() >= limit && !holders.contains_key(&me)
        };
        // The time limit lets tests past a cluster that was leaked.
        let (mut holders, _) = RELEASED
            .wait_timeout_while(HOLDERS.lock().unwrap(), PATIENCE * 2, full)
            .unwrap();
        *holders.entry(me).or_default() += 1;
        Self(me)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut holders = HOLDERS.lock().unwrap();
        holders.entry(self.0).and_modify(|held| *held -= 1);
        holders.retain(|_, held| *held > 0);
        RELEASED.notify_all();
    }
}
