//! Reading and writing objects.

use http::Method;
use serde_json::{Value, json};

use super::{ApiResult, Cluster, Request, Resource};
use crate::manifest::Json;

pub(crate) const FIELD_MANAGER: &str = "hubwright";
const PAGE: &str = "500";

/// Label and field selectors, as kubectl spells them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Filter {
    pub labels: Option<String>,
    pub fields: Option<String>,
}

impl Filter {
    pub const ALL: Self = Self {
        labels: None,
        fields: None,
    };

    pub fn labels(selector: impl Into<String>) -> Self {
        Self {
            labels: Some(selector.into()),
            fields: None,
        }
    }

    pub fn fields(selector: impl Into<String>) -> Self {
        Self {
            labels: None,
            fields: Some(selector.into()),
        }
    }

    pub(super) fn narrow(&self, request: Request) -> Request {
        let selectors = [
            ("labelSelector", &self.labels),
            ("fieldSelector", &self.fields),
        ];
        selectors
            .into_iter()
            .fold(request, |request, (key, selector)| match selector {
                Some(selector) => request.query(key, selector),
                None => request,
            })
    }
}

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

    /// Every object, with `apiVersion` and `kind` but no `managedFields`. A kind that is not served is a 404.
    pub async fn list(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        filter: &Filter,
    ) -> ApiResult<Vec<Value>> {
        let mut objects = Vec::new();
        self.visit(resource, namespace, filter, |mut object| {
            object.remove("metadata.managedFields");
            objects.push(object);
        })
        .await?;
        Ok(objects)
    }

    /// Hands over whole objects one at a time, for lists too large to keep. Returns the list's resource version.
    pub async fn visit(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        filter: &Filter,
        mut take: impl FnMut(Value),
    ) -> ApiResult<String> {
        let first = filter
            .narrow(Request::get(resource.path(namespace)))
            .query("limit", PAGE);
        let mut request = first.clone();
        let mut taken = std::collections::HashSet::new();
        loop {
            let mut page = match self.send(&request).await {
                // The snapshot that the pages came from has expired.
                Err(error)
                    if error.code == 410
                        && self
                            .deadline
                            .pause(std::time::Duration::from_millis(100))
                            .await =>
                {
                    request = first.clone();
                    continue;
                }
                page => page?,
            };
            for mut object in page
                .get_mut("items")
                .and_then(Value::as_array_mut)
                .map(std::mem::take)
                .unwrap_or_default()
            {
                object.set("apiVersion", resource.api_version());
                object.set("kind", resource.kind.as_ref());
                if taken.insert(format!(
                    "{}/{}",
                    object.namespace().unwrap_or_default(),
                    object.name()
                )) {
                    take(object);
                }
            }
            match page.text("metadata.continue") {
                "" => return Ok(page.text("metadata.resourceVersion").to_owned()),
                token => request = first.clone().query("continue", token),
            }
        }
    }

    /// Server-side apply with strict field validation.
    pub async fn apply(
        &self,
        resource: &Resource,
        object: &Value,
        options: ApplyOptions<'_>,
    ) -> ApiResult<Applied> {
        let path = resource.object_path(object.namespace(), object.name());
        let request =
            Request::with_body(Method::PATCH, path, "application/apply-patch+yaml", object)
                .query("fieldManager", options.manager.unwrap_or(FIELD_MANAGER))
                .query("fieldValidation", "Strict")
                .query("force", if options.force { "true" } else { "false" })
                .dry_run(options.dry_run);
        self.exchange(&request, |reply| {
            Ok(Applied {
                live: reply.json()?,
                warnings: reply.warnings,
            })
        })
        .await
    }

    pub async fn create(
        &self,
        resource: &Resource,
        object: &Value,
        dry_run: bool,
    ) -> ApiResult<Value> {
        let request = Request::post(resource.path(object.namespace()), object);
        self.send(
            &request
                .query("fieldManager", FIELD_MANAGER)
                .dry_run(dry_run),
        )
        .await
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
        self.exchange(&request, |reply| {
            Ok(String::from_utf8_lossy(&reply.body).into_owned())
        })
        .await
    }
}
