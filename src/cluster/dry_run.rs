//! Dry runs of writes other than an apply.

use http::Method;
use serde_json::Value;

use super::error::ApiResult;
use super::handle::Cluster;
use super::objects::{Applied, FIELD_MANAGER};
use super::request::Request;
use super::resource::Resource;
use crate::manifest::Json;

impl Cluster {
    /// What a merge patch would make of an object.
    pub async fn dry_run_merge_patch(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        patch: &Value,
    ) -> ApiResult<Applied> {
        let path = resource.object_path(namespace, name);
        let content_type = "application/merge-patch+json";
        self.dry_run(Request::with_body(Method::PATCH, path, content_type, patch))
            .await
    }

    /// What the server would store for a new object. A namesake is a conflict, found only after admission.
    pub async fn dry_run_create(&self, resource: &Resource, object: &Value) -> ApiResult<Applied> {
        let request = Request::post(resource.path(object.namespace()), object);
        self.dry_run(request.query("fieldValidation", "Strict"))
            .await
    }

    async fn dry_run(&self, request: Request) -> ApiResult<Applied> {
        let request = request.query("fieldManager", FIELD_MANAGER).dry_run();
        self.exchange(&request, |reply| {
            Ok(Applied {
                live: reply.json()?,
                warnings: reply.warnings,
            })
        })
        .await
    }
}
