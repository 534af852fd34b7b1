//! Watches, shared by kind and namespace, and what they have seen.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use kube::client::Body;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::link::read_chunk;
use super::watcher::{self, Feed, Stream};
use super::{ApiError, ApiResult, Cluster, Filter, Request, Resource, lock};
use crate::deadline::Deadline;
use crate::manifest::Json;

/// The last known state of one kind in one namespace.
#[derive(Default)]
pub(crate) struct WatchCache {
    /// By namespace (empty if none) and name.
    pub(super) objects: BTreeMap<(String, String), Arc<Value>>,
    /// The last state of Jobs that have gone, by UID, since one may delete itself the moment it ends.
    pub(super) gone: HashMap<String, Arc<Value>>,
    /// Whether `objects` is believed to be up to date.
    pub current: bool,
    /// Why the last attempt to look failed.
    pub error: Option<ApiError>,
}

impl WatchCache {
    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<&Arc<Value>> {
        // The namespace of a kind that was unknown at first is a guess, and it may have none.
        let find = |namespace: &str| self.objects.get(&(namespace.to_owned(), name.to_owned()));
        namespace.and_then(find).or_else(|| find(""))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Value>> {
        self.objects.values()
    }

    pub fn gone(&self, uid: &str) -> Option<&Arc<Value>> {
        self.gone.get(uid)
    }

    pub(super) fn put(&mut self, mut object: Value) {
        object.remove("metadata.managedFields");
        self.objects.insert(Self::place(&object), Arc::new(object));
    }

    pub(super) fn bury(&mut self, object: Value) {
        self.objects.remove(&Self::place(&object));
        if object.kind() == "Job" {
            self.gone.insert(object.uid().to_owned(), Arc::new(object));
        }
    }

    fn place(object: &Value) -> (String, String) {
        (
            object.namespace().unwrap_or_default().to_owned(),
            object.name().to_owned(),
        )
    }
}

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
        let (sender, seen) = watch::channel(WatchCache::default());
        Self(Arc::new(Running {
            seen,
            task: tokio::spawn(watcher::follow(feed, sender)).abort_handle(),
        }))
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

type Scope = (Resource, Option<String>, Filter);

#[derive(Default)]
pub(super) struct Watches(Mutex<HashMap<Scope, Weak<Running>>>);

impl Cluster {
    /// Follows a kind, which need not be served yet: until it is, it has no objects.
    pub fn watch(&self, resource: &Resource, namespace: Option<&str>, filter: &Filter) -> Watch {
        let scope = scope(resource, namespace, filter);
        let mut watches = lock(&self.shared.watches.0);
        if let Some(running) = watches.get(&scope).and_then(Weak::upgrade) {
            return Watch(running);
        }
        let watch = Watch::over(ApiFeed {
            cluster: self.clone(),
            scope: scope.clone(),
            defined: OnceLock::new(),
        });
        watches.insert(scope, Arc::downgrade(&watch.0));
        watch
    }

    /// Like `list`, but free when a watch with the same scope is open and current.
    pub async fn observed(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> ApiResult<Vec<Arc<Value>>> {
        let open = lock(&self.shared.watches.0)
            .get(&scope(resource, namespace, filter))
            .and_then(Weak::upgrade);
        if let Some(running) = open {
            let seen = running.seen.borrow();
            if seen.current {
                return Ok(seen.all().cloned().collect());
            }
        }
        Ok(self
            .list(resource, namespace, filter)
            .await?
            .into_iter()
            .map(Arc::new)
            .collect())
    }
}

fn scope(resource: &Resource, namespace: Option<&str>, filter: &Filter) -> Scope {
    (
        resource.clone(),
        namespace.filter(|_| resource.namespaced).map(str::to_owned),
        filter.clone(),
    )
}

struct ApiFeed {
    cluster: Cluster,
    scope: Scope,
    /// What a kind that was unknown at first has turned out to be.
    defined: OnceLock<Resource>,
}

impl Feed for ApiFeed {
    type Stream = Lines;

    async fn list(&self) -> ApiResult<(Vec<Value>, String)> {
        let (resource, namespace, filter) = &self.scope;
        let mut objects = Vec::new();
        let cluster = self
            .cluster
            .until(Deadline::grace(Duration::from_secs(120)));
        if !resource.is_known() {
            let name = format!("{}.{}", resource.kind, resource.group);
            let served = cluster
                .rediscover()
                .await?
                .named(name.trim_end_matches('.'))
                .cloned();
            let _ = self
                .defined
                .set(served.ok_or_else(|| ApiError::not_served(&resource.group, &resource.kind))?);
        }
        let resource = self.defined.get().unwrap_or(resource);
        let keep = |mut object: Value| {
            object.remove("metadata.managedFields");
            objects.push(object);
        };
        let version = cluster
            .visit(resource, namespace.as_deref(), filter, keep)
            .await?;
        Ok((objects, version))
    }

    async fn watch(&self, version: &str, span: Duration) -> ApiResult<Lines> {
        let (resource, namespace, filter) = &self.scope;
        let resource = self.defined.get().unwrap_or(resource);
        let request = filter
            .narrow(Request::get(resource.path(namespace.as_deref())))
            .query("watch", "true")
            .query("allowWatchBookmarks", "true")
            .query("resourceVersion", version)
            .query("timeoutSeconds", &span.as_secs().to_string());
        let response = self
            .cluster
            .shared
            .link
            .open(&request, Duration::from_secs(5))
            .await?;
        Ok(Lines {
            body: response.into_body(),
            buffer: Vec::new(),
            patience: span * 2,
        })
    }
}

struct Lines {
    body: Body,
    buffer: Vec<u8>,
    patience: Duration,
}

impl Stream for Lines {
    async fn next(&mut self) -> ApiResult<Option<Value>> {
        let mut searched = 0;
        loop {
            if let Some(offset) = self
                .buffer
                .iter()
                .skip(searched)
                .position(|byte| *byte == b'\n')
            {
                let line: Vec<u8> = self.buffer.drain(..=searched + offset).collect();
                return serde_json::from_slice(&line)
                    .map_err(|error| ApiError::unanswered(format!("unreadable event: {error}")));
            }
            searched = self.buffer.len();
            if read_chunk(&mut self.body, self.patience, &mut self.buffer)
                .await?
                .is_none()
            {
                return Ok(None);
            }
        }
    }
}
