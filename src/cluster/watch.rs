//! Running watches, shared by all who ask for the same objects.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::cache::WatchCache;
use super::query::Query;
use super::sync::lock;
use super::watcher::{self, Feed};

/// Keeps a watch alive until the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Watch(Arc<Running>);

struct Running {
    seen: watch::Receiver<WatchCache>,
    task: AbortHandle,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Watch {
    pub(crate) fn over(feed: impl Feed) -> Self {
        Self::spawn(|cache| watcher::follow(feed, cache))
    }

    /// Runs a task that keeps the cache up to date.
    pub(super) fn spawn<F>(task: impl FnOnce(watch::Sender<WatchCache>) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (sender, seen) = watch::channel(WatchCache::default());
        let task = tokio::spawn(task(sender)).abort_handle();
        Self(Arc::new(Running { seen, task }))
    }

    /// The watch cannot advance while this is held, so never hold it across an `await`.
    pub fn seen(&self) -> watch::Ref<'_, WatchCache> {
        self.0.seen.borrow()
    }

    /// A receiver whose `changed` and `wait_for` follow this watch, for as long as the `Watch` is kept.
    pub fn subscribe(&self) -> watch::Receiver<WatchCache> {
        self.0.seen.clone()
    }
}

/// The watches of one connection.
#[derive(Default)]
pub(super) struct Watches(Mutex<HashMap<Query, Weak<Running>>>);

impl Watches {
    pub fn find(&self, query: &Query) -> Option<Watch> {
        lock(&self.0).get(query)?.upgrade().map(Watch)
    }

    pub fn find_or_open(&self, query: &Query, open: impl FnOnce() -> Watch) -> Watch {
        let mut watches = lock(&self.0);
        if let Some(running) = watches.get(query).and_then(Weak::upgrade) {
            return Watch(running);
        }
        let watch = open();
        watches.insert(query.clone(), Arc::downgrade(&watch.0));
        watch
    }
}
