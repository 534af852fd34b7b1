//! What the checks read from the cluster: each thing once, only when asked for, and in bounded time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::OnceCell;

use crate::cluster::{ApiError, Cluster, Discovery, Filter, Resource};
use crate::json::Json;
use crate::text;

const ONE_OBJECT: Duration = Duration::from_secs(15);
const A_LIST: Duration = Duration::from_secs(30);

/// The error says why it could not be read, to follow "did not run: ".
pub(super) type Fact<T> = Result<T, String>;

/// Reads each key once, however many ask for it at a time.
struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    async fn get(&self, key: K, read: impl Future<Output = V>) -> V {
        let cell = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone();
        cell.get_or_init(|| read).await.clone()
    }
}

/// A kind, in one namespace or all.
type Collection = (Resource, Option<String>);

fn collection(resource: &Resource, namespace: Option<&str>) -> Collection {
    (resource.clone(), namespace.map(Into::into))
}

/// The cluster, with every answer remembered.
pub(super) struct Facts<'a> {
    cluster: &'a Cluster,
    lists: Memo<Collection, Fact<Arc<[Value]>>>,
    objects: Memo<(Collection, String), Fact<Option<Arc<Value>>>>,
    presence: Memo<(Collection, String), Fact<bool>>,
}

impl<'a> Facts<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            lists: Memo::new(),
            objects: Memo::new(),
            presence: Memo::new(),
        }
    }

    /// The connection, for one small request.
    pub fn hurried(&self) -> Cluster {
        self.cluster.within(ONE_OBJECT)
    }

    pub async fn discovery(&self) -> Fact<Arc<Discovery>> {
        self.hurried()
            .discovery()
            .await
            .map_err(|error| unread("list", "APIs", &error))
    }

    pub async fn get(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Fact<Option<Arc<Value>>> {
        let read = async {
            match self.hurried().get(resource, namespace, name).await {
                Ok(found) => Ok(found.map(slim).map(Arc::new)),
                Err(error) => Err(unread("get", &resource.plural, &error)),
            }
        };
        let key = (collection(resource, namespace), name.to_owned());
        self.objects.get(key, read).await
    }

    /// Asks only for the object's metadata, so that no one else's Secret is downloaded.
    pub async fn exists(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Fact<bool> {
        let read = async {
            match self.hurried().get_metadata(resource, namespace, name).await {
                Ok(found) => Ok(found.is_some()),
                Err(error) => Err(unread("get", &resource.plural, &error)),
            }
        };
        let key = (collection(resource, namespace), name.to_owned());
        self.presence.get(key, read).await
    }

    pub async fn list(&self, resource: &Resource, namespace: Option<&str>) -> Fact<Arc<[Value]>> {
        let read = async {
            let mut objects = Vec::new();
            self.visit(resource, namespace, &Filter::ALL, &mut |object| {
                objects.push(slim(object));
            })
            .await?;
            Ok(objects.into())
        };
        self.lists.get(collection(resource, namespace), read).await
    }

    /// For lists that may be too large to keep.
    pub async fn visit(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        filter: &Filter,
        take: &mut (dyn FnMut(Value) + Send),
    ) -> Fact<()> {
        let visited = self
            .cluster
            .within(A_LIST)
            .visit(resource, namespace, filter, take)
            .await;
        visited
            .map(drop)
            .map_err(|error| unread("list", &resource.plural, &error))
    }

    /// The pods that hold resources, in one namespace or all.
    pub async fn visit_pods(
        &self,
        namespace: Option<&str>,
        take: &mut (dyn FnMut(Value) + Send),
    ) -> Fact<()> {
        let unfinished = Filter::fields("status.phase!=Succeeded,status.phase!=Failed");
        self.visit(&Resource::PODS, namespace, &unfinished, take)
            .await
    }

    pub async fn nodes(&self) -> Fact<Arc<[Value]>> {
        self.list(&Resource::NODES, None).await
    }

    pub async fn namespace(&self, name: &str) -> Fact<Option<Arc<Value>>> {
        self.get(&Resource::NAMESPACES, None, name).await
    }
}

/// Drops the bulk that no check reads.
fn slim(mut object: Value) -> Value {
    object.remove("metadata.managedFields");
    object.remove("status.images");
    object
}

/// Why a request gave no answer, to follow "did not run: ".
pub(super) fn unread(verb: &str, what: &str, error: &ApiError) -> String {
    if error.is_forbidden() {
        format!("you may not {verb} {what}")
    } else {
        format!(
            "could not {verb} {what} ({})",
            text::clip(&error.message, 160)
        )
    }
}
