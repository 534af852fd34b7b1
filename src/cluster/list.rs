//! Listing objects, page by page.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use serde_json::Value;

use super::error::ApiResult;
use super::handle::Cluster;
use super::query::{Filter, Query};
use super::resource::Resource;
use crate::manifest::Json;

impl Cluster {
    /// Every object, with `apiVersion` and `kind` but no `managedFields`. A kind that is not served is a 404.
    pub async fn list(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> ApiResult<Vec<Value>> {
        let query = Query::new(resource, namespace, filter);
        Ok(self.collect(&query).await?.0)
    }

    /// Like `list`, with only `apiVersion`, `kind` and `metadata`. kubectl's last-applied annotation is emptied.
    pub async fn list_metadata(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> ApiResult<Vec<Value>> {
        let query = Query::new(resource, namespace, filter).metadata_only();
        Ok(self.collect(&query).await?.0)
    }

    /// The names of all objects of a kind in a namespace. Only their metadata is read.
    pub async fn list_names(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
    ) -> ApiResult<BTreeSet<String>> {
        let query = Query::new(resource, namespace, &Filter::ALL).metadata_only();
        let mut names = BTreeSet::new();
        self.read_pages(&query, |object| {
            names.insert(object.name().to_owned());
        })
        .await?;
        Ok(names)
    }

    /// Hands over whole objects one at a time, for lists too large to keep. Returns the list's resource version.
    pub async fn visit(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        filter: &Filter,
        take: impl FnMut(Value),
    ) -> ApiResult<String> {
        let query = Query::new(resource, namespace, filter);
        self.read_pages(&query, take).await
    }

    /// The objects without their `managedFields`, and the list's resource version.
    pub(super) async fn collect(&self, query: &Query) -> ApiResult<(Vec<Value>, String)> {
        let mut objects = Vec::new();
        let version = self
            .read_pages(query, |mut object| {
                object.remove("metadata.managedFields");
                objects.push(object);
            })
            .await?;
        Ok((objects, version))
    }

    async fn read_pages(&self, query: &Query, mut take: impl FnMut(Value)) -> ApiResult<String> {
        let mut request = query.first_page();
        // A page may be read again, after a broken reply or an expired snapshot.
        let mut taken = HashSet::new();
        let mut take_once = |mut object: Value| {
            query.detail.shape(&mut object, &query.resource);
            let namespace = object.namespace().unwrap_or_default();
            if taken.insert(format!("{namespace}/{}", object.name())) {
                take(object);
            }
        };

        loop {
            let page = self.exchange(&request, |reply| reply.items(&mut take_once));
            let metadata = match page.await {
                Ok(metadata) => metadata,
                // The snapshot that the pages came from has expired.
                Err(error) if error.code == 410 => {
                    if !self.deadline.pause(Duration::from_millis(100)).await {
                        return Err(error);
                    }
                    request = query.first_page();
                    continue;
                }
                Err(error) => return Err(error),
            };

            match metadata.text("continue") {
                "" => return Ok(metadata.text("resourceVersion").to_owned()),
                token => request = query.first_page().query("continue", token),
            }
        }
    }
}
