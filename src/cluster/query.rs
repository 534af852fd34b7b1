//! Which objects a list or a watch is about, and how much of each.

use std::time::Duration;

use serde_json::Value;

use super::request::Request;
use super::resource::Resource;
use crate::manifest::Json;

const PAGE: usize = 500;
/// A Secret or ConfigMap may weigh a megabyte, and a page is held whole.
const PAGE_OF_BULKY: usize = 25;
/// Asks for an object's metadata alone, from a server that can do that.
pub(super) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
/// kubectl keeps a copy of the whole object in this annotation.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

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

    pub(super) fn narrow(&self, mut request: Request) -> Request {
        if let Some(labels) = &self.labels {
            request = request.query("labelSelector", labels);
        }
        if let Some(fields) = &self.fields {
            request = request.query("fieldSelector", fields);
        }
        request
    }
}

/// How much of each object is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Detail {
    Whole,
    Metadata,
}

impl Detail {
    /// Names the object's kind, which lists leave out, and drops what was not asked for.
    pub(super) fn shape(self, object: &mut Value, resource: &Resource) {
        object.set("apiVersion", resource.api_version());
        object.set("kind", resource.kind.as_ref());
        if self == Self::Whole {
            return;
        }

        // An aggregated API may send whole objects all the same.
        if let Some(fields) = object.as_object_mut() {
            fields.retain(|name, _| matches!(name.as_str(), "apiVersion" | "kind" | "metadata"));
        }
        let annotations = object.pointer_mut("/metadata/annotations");
        if let Some(copy) = annotations.and_then(|annotations| annotations.get_mut(LAST_APPLIED)) {
            *copy = "".into();
        }
    }
}

/// The objects of one kind that a list or a watch is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    pub resource: Resource,
    pub namespace: Option<String>,
    pub filter: Filter,
    pub detail: Detail,
}

impl Query {
    pub fn new(resource: &Resource, namespace: Option<&str>, filter: &Filter) -> Self {
        Self {
            resource: resource.clone(),
            namespace: resource.scoped(namespace).map(str::to_owned),
            filter: filter.clone(),
            detail: Detail::Whole,
        }
    }

    pub fn metadata_only(self) -> Self {
        Self {
            detail: Detail::Metadata,
            ..self
        }
    }

    /// The changes after `version`, for `span`.
    pub(super) fn watch(&self, version: &str, span: Duration) -> Request {
        let request = self
            .request()
            .query("watch", "true")
            .query("allowWatchBookmarks", "true")
            .query("resourceVersion", version)
            .query("timeoutSeconds", &span.as_secs().to_string());
        match self.detail {
            Detail::Whole => request,
            Detail::Metadata => request.accept(METADATA),
        }
    }

    fn request(&self) -> Request {
        let path = self.resource.path(self.namespace.as_deref());
        self.filter.narrow(Request::get(path))
    }

    pub(super) fn first_page(&self) -> Request {
        let size = match self.detail {
            Detail::Whole if self.resource.is_bulky() && self.filter == Filter::ALL => {
                PAGE_OF_BULKY
            }
            _ => PAGE,
        };
        let request = self.request().query("limit", &size.to_string());
        match self.detail {
            Detail::Whole => request,
            Detail::Metadata => request.accept(
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
            ),
        }
    }
}
