//! Opening watches on a real API server.

use std::sync::Arc;
use std::time::Duration;

use kube::client::Body;
use serde_json::Value;

use super::error::{ApiError, ApiResult};
use super::handle::Cluster;
use super::link::read_chunk;
use super::query::{Detail, Filter, Query};
use super::resource::Resource;
use super::watch::Watch;
use super::watcher::{Feed, Stream};
use crate::deadline::Deadline;
use crate::manifest::{Json, ObjectKey};

/// A watch outlives the deadline of whoever opened it, so each read has its own.
const READ_TIME: Duration = Duration::from_secs(120);

impl Cluster {
    /// Follows a kind, which need not be served yet: until it is, it has no objects.
    pub fn watch(&self, resource: &Resource, namespace: Option<&str>, filter: &Filter) -> Watch {
        self.watch_query(&Query::new(resource, namespace, filter))
    }

    pub fn watch_query(&self, query: &Query) -> Watch {
        self.shared.watches.find_or_open(query, || {
            Watch::over(ApiFeed {
                cluster: self.clone(),
                query: query.clone(),
            })
        })
    }

    /// Follows one object with `get` alone, for a user who may not list its kind.
    pub fn poll(&self, resource: &Resource, key: &ObjectKey, every: Duration) -> Watch {
        let cluster = self.clone();
        let resource = resource.clone();
        let key = key.clone();
        Watch::spawn(|cache| async move {
            loop {
                let read = cluster
                    .until(Deadline::grace(READ_TIME))
                    .get(&resource, key.namespace.as_deref(), &key.name)
                    .await;
                cache.send_if_modified(|cache| cache.replace(read.map(Vec::from_iter)));
                tokio::time::sleep(every).await;
            }
        })
    }

    /// Like `list`, but free when a watch with the same scope is open and current.
    pub async fn observed(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> ApiResult<Vec<Arc<Value>>> {
        let query = Query::new(resource, namespace, filter);
        if let Some(watch) = self.shared.watches.find(&query) {
            let seen = watch.seen();
            if seen.current {
                return Ok(seen.all().cloned().collect());
            }
        }
        let (objects, _) = self.collect(&query).await?;
        Ok(objects.into_iter().map(Arc::new).collect())
    }
}

struct ApiFeed {
    cluster: Cluster,
    query: Query,
}

impl Feed for ApiFeed {
    type Stream = EventLines;

    async fn list(&self) -> ApiResult<(Vec<Value>, String)> {
        let cluster = self.cluster.until(Deadline::grace(READ_TIME));
        cluster.collect(&self.query).await
    }

    async fn watch(&self, version: &str, span: Duration) -> ApiResult<EventLines> {
        let request = self.query.watch(version, span);
        let link = &self.cluster.shared.link;
        let response = link.open(&request, Duration::from_secs(5)).await?;
        Ok(EventLines {
            body: response.into_body(),
            buffer: Vec::new(),
            patience: span * 2,
            query: self.query.clone(),
        })
    }
}

/// The body of a watch: one JSON event on each line.
struct EventLines {
    body: Body,
    buffer: Vec<u8>,
    patience: Duration,
    query: Query,
}

impl EventLines {
    async fn next_line(&mut self) -> ApiResult<Option<Vec<u8>>> {
        let mut searched = 0;
        loop {
            let mut fresh = self.buffer.iter().skip(searched);
            if let Some(offset) = fresh.position(|byte| *byte == b'\n') {
                return Ok(Some(self.buffer.drain(..=searched + offset).collect()));
            }
            searched = self.buffer.len();
            let more = read_chunk(&mut self.body, self.patience, &mut self.buffer).await?;
            if more.is_none() {
                return Ok(None);
            }
        }
    }
}

impl Stream for EventLines {
    async fn next(&mut self) -> ApiResult<Option<Value>> {
        let Some(line) = self.next_line().await? else {
            return Ok(None);
        };
        let mut event: Value = serde_json::from_slice(&line)
            .map_err(|error| ApiError::unanswered(format!("unreadable event: {error}")))?;

        if self.query.detail == Detail::Metadata
            && event.text("type") != "ERROR"
            && let Some(object) = event.get_mut("object")
        {
            Detail::Metadata.shape(object, &self.query.resource);
        }
        Ok(Some(event))
    }
}
