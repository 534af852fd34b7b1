//! Reads many objects at a cost that follows their number, and not that of their neighbours.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::cluster::{ApiError, ApiResult, Cluster, Filter, Resource};
use crate::manifest::{Json, ObjectKey};

/// Up to this many objects of a kind in a namespace are read one by one; more are cheaper to list.
const READ_SINGLY: usize = 12;
/// The most neighbours that a list leaves out by name, which keeps its URL short.
const MOST_EXCLUDED: usize = 24;
/// The connection sets the real limit.
pub(super) const SIDE_BY_SIDE: usize = 32;

/// The callers' tokens for each wanted name.
type Wanted<T> = BTreeMap<String, Vec<T>>;

/// Hands each wanted object to `take` with its live state: `None` if absent, an error if the server refuses to say.
/// Objects are handed over as they arrive, so that the caller need not hold them all.
pub(crate) async fn read_live<'a, T>(
    cluster: &Cluster,
    wanted: impl IntoIterator<Item = (Resource, ObjectKey, T)>,
    take: impl FnMut(T, ApiResult<Option<Value>>) + 'a,
) -> ApiResult<()> {
    let mut groups: BTreeMap<(Resource, Option<String>), Wanted<T>> = BTreeMap::new();
    for (resource, key, token) in wanted {
        let group = groups.entry((resource, key.namespace)).or_default();
        group.entry(key.name).or_default().push(token);
    }

    let take = RefCell::new(take);
    let reads = stream::iter(groups).map(async |((resource, namespace), wanted)| {
        let reader = Reader {
            cluster,
            resource: &resource,
            namespace: namespace.as_deref(),
            take: &take,
        };
        reader.read(wanted).await
    });
    reads.buffer_unordered(SIDE_BY_SIDE).try_collect().await
}

/// Whether an error ends the run, rather than being the answer about one object.
pub(super) fn is_fatal(error: &ApiError) -> bool {
    error.is_transient() || error.code == 401
}

/// Reads objects of one kind in one namespace.
struct Reader<'a, F> {
    cluster: &'a Cluster,
    resource: &'a Resource,
    namespace: Option<&'a str>,
    take: &'a RefCell<F>,
}

impl<F> Reader<'_, F> {
    async fn read<T>(&self, mut wanted: Wanted<T>) -> ApiResult<()>
    where
        F: FnMut(T, ApiResult<Option<Value>>),
    {
        // Other people's CRDs are large, and would all come with the list.
        if wanted.len() > READ_SINGLY && *self.resource != Resource::CRDS {
            match self.list(&mut wanted).await {
                Err(error) if is_fatal(&error) => return Err(error),
                Err(error) if error.is_not_found() => {
                    self.settle_absent(&mut wanted, &BTreeSet::new());
                }
                // A user who may not list may still get.
                _ => {}
            }
        }

        let gets = stream::iter(wanted).map(async |(name, tokens)| {
            match self.cluster.get(self.resource, self.namespace, &name).await {
                Err(error) if is_fatal(&error) => return Err(error),
                live => self.hand_over(tokens, live),
            }
            Ok(())
        });
        gets.buffer_unordered(SIDE_BY_SIDE).try_collect().await
    }

    /// Takes out of `wanted` what listing can settle.
    async fn list<T>(&self, wanted: &mut Wanted<T>) -> ApiResult<()>
    where
        F: FnMut(T, ApiResult<Option<Value>>),
    {
        let mut filter = Filter::ALL;
        if self.resource.is_bulky() {
            let existing = self
                .cluster
                .list_names(self.resource, self.namespace)
                .await?;
            self.settle_absent(wanted, &existing);

            let neighbours = existing.iter().filter(|name| !wanted.contains_key(*name));
            let exclusions: Vec<String> = neighbours
                .map(|name| format!("metadata.name!={name}"))
                .collect();
            if wanted.len() <= READ_SINGLY || exclusions.len() > MOST_EXCLUDED {
                return Ok(());
            }
            if !exclusions.is_empty() {
                filter = Filter::fields(exclusions.join(","));
            }
        }

        self.cluster
            .visit(self.resource, self.namespace, &filter, |live| {
                let tokens = wanted.remove(live.name()).unwrap_or_default();
                self.hand_over(tokens, Ok(Some(live)));
            })
            .await?;
        self.settle_absent(wanted, &BTreeSet::new());
        Ok(())
    }

    fn settle_absent<T>(&self, wanted: &mut Wanted<T>, existing: &BTreeSet<String>)
    where
        F: FnMut(T, ApiResult<Option<Value>>),
    {
        wanted.retain(|name, tokens| {
            let exists = existing.contains(name);
            if !exists {
                self.hand_over(std::mem::take(tokens), Ok(None));
            }
            exists
        });
    }

    fn hand_over<T>(&self, mut tokens: Vec<T>, live: ApiResult<Option<Value>>)
    where
        F: FnMut(T, ApiResult<Option<Value>>),
    {
        let mut take = self.take.borrow_mut();
        let Some(last) = tokens.pop() else {
            return;
        };
        for token in tokens {
            take(token, live.clone());
        }
        take(last, live);
    }
}
