//! Reading and writing objects.

use http::Method;
use serde_json::{Value, json};

use super::error::ApiResult;
use super::handle::Cluster;
use super::query::{Detail, METADATA};
use super::request::Request;
use super::resource::Resource;
use crate::manifest::Json;

pub(crate) const FIELD_MANAGER: &str = "hubwright";
/// No stored object has this resource version: a store's first revision is its empty state.
const NO_VERSION: &str = "1";

#[derive(Clone, Copy, Default)]
pub(crate) struct ApplyOptions<'a> {
    pub dry_run: bool,
    /// Take over fields that another manager holds.
    pub force: bool,
    /// `hubwright` if none.
    pub manager: Option<&'a str>,
}

pub(crate) struct Applied {
    pub live: Value,
    /// The server's `Warning` headers.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct LogOptions<'a> {
    pub container: &'a str,
    pub previous: bool,
    pub tail_lines: usize,
    pub limit_bytes: usize,
}

fn creation(resource: &Resource, object: &Value) -> Request {
    Request::post(resource.path(object.namespace()), object).query("fieldManager", FIELD_MANAGER)
}

impl Cluster {
    /// `None` if the object, its namespace or its kind does not exist.
    pub async fn get(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> ApiResult<Option<Value>> {
        match self
            .send(&Request::get(resource.object_path(namespace, name)))
            .await
        {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Like `get`, with only `apiVersion`, `kind` and `metadata`. It takes the same permission.
    pub async fn get_metadata(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> ApiResult<Option<Value>> {
        let request = Request::get(resource.object_path(namespace, name)).accept(METADATA);
        match self.send(&request).await {
            Ok(mut object) => {
                Detail::Metadata.shape(&mut object, resource);
                Ok(Some(object))
            }
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A reply that is not JSON, such as a kubelet's metrics. A kubelet that is down is retried, so use a short deadline.
    pub async fn get_text(&self, path: &str) -> ApiResult<String> {
        self.fetch_text(&Request::get(path.to_owned())).await
    }

    async fn fetch_text(&self, request: &Request) -> ApiResult<String> {
        self.exchange(request, |reply| {
            Ok(String::from_utf8_lossy(&reply.body).into_owned())
        })
        .await
    }

    /// Server-side apply with strict field validation.
    pub async fn apply(
        &self,
        resource: &Resource,
        object: &Value,
        options: ApplyOptions<'_>,
    ) -> ApiResult<Applied> {
        let path = resource.object_path(object.namespace(), object.name());
        let request = Request::apply(path, object)
            .query("fieldManager", options.manager.unwrap_or(FIELD_MANAGER))
            .query("fieldValidation", "Strict")
            .query("force", if options.force { "true" } else { "false" });
        let request = if options.dry_run {
            request.dry_run()
        } else {
            request
        };
        self.exchange(&request, |reply| {
            Ok(Applied {
                live: reply.json()?,
                warnings: reply.warnings,
            })
        })
        .await
    }

    /// Like `apply`, but only creates: if the object exists, nothing is written and the error `is_conflict`.
    /// That is also the answer to a retry whose first reply was lost, so look at whose the object is.
    pub async fn apply_new(
        &self,
        resource: &Resource,
        object: &Value,
        options: ApplyOptions<'_>,
    ) -> ApiResult<Applied> {
        // The server ignores the version when it creates, and holds an update to it.
        let mut versioned = object.clone();
        versioned.set("metadata.resourceVersion", NO_VERSION);
        match self.apply(resource, &versioned, options).await {
            // The refusal itself shows that the object does not exist.
            Err(error) if error.is_version_on_create() => {
                self.apply(resource, object, options).await
            }
            answer => answer,
        }
    }

    pub async fn create(&self, resource: &Resource, object: &Value) -> ApiResult<Value> {
        self.send(&creation(resource, object)).await
    }

    /// A dry run of `create`.
    pub async fn try_create(&self, resource: &Resource, object: &Value) -> ApiResult<Value> {
        self.send(&creation(resource, object).dry_run()).await
    }

    pub async fn merge_patch(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        patch: &Value,
    ) -> ApiResult<Value> {
        let path = resource.object_path(namespace, name);
        let request =
            Request::with_body(Method::PATCH, path, "application/merge-patch+json", patch);
        self.send(&request.query("fieldManager", FIELD_MANAGER))
            .await
    }

    /// Asks for deletion, and says whether there was anything to delete. With a `uid`, a namesake is left alone.
    pub async fn delete(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        uid: Option<&str>,
    ) -> ApiResult<bool> {
        // A workload is not gone while its pods still run.
        let policy = if matches!(&*resource.group, "apps" | "batch") {
            "Foreground"
        } else {
            "Background"
        };
        self.delete_with(policy, resource, namespace, name, uid)
            .await
    }

    /// Deletes what has finished its work. It is gone at once, and its pods follow.
    pub async fn discard(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        uid: &str,
    ) -> ApiResult<bool> {
        self.delete_with("Background", resource, namespace, name, Some(uid))
            .await
    }

    async fn delete_with(
        &self,
        policy: &str,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        uid: Option<&str>,
    ) -> ApiResult<bool> {
        let options = json!({"propagationPolicy": policy, "preconditions": {"uid": uid}});
        let request = Request::with_body(
            Method::DELETE,
            resource.object_path(namespace, name),
            "application/json",
            &options,
        );
        match self.send(&request).await {
            Ok(_) => Ok(true),
            Err(error) if error.is_not_found() => Ok(false),
            // Either the UID is another's, or a namespace is being emptied already.
            Err(error) if error.is_conflict() => Ok(!error.message.contains("Precondition failed")),
            Err(error) => Err(error),
        }
    }

    /// The end of a container's log. A kubelet that is down answers 500, so give this a short deadline.
    pub async fn log(
        &self,
        namespace: &str,
        pod: &str,
        options: LogOptions<'_>,
    ) -> ApiResult<String> {
        let request = Request::get(format!(
            "{}/log",
            Resource::PODS.object_path(Some(namespace), pod)
        ))
        .query("container", options.container)
        .query("previous", if options.previous { "true" } else { "false" })
        .query("tailLines", &options.tail_lines.to_string())
        .query("limitBytes", &options.limit_bytes.to_string());
        self.fetch_text(&request).await
    }
}
