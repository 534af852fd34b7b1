//! Which kinds the cluster serves. A dead API group costs only its own kinds.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join};
use serde_json::Value;

use super::{ApiResult, Cluster, Request, Resource};
use crate::manifest::Json;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

#[derive(Clone, Debug)]
pub(crate) struct Served {
    pub resource: Resource,
    pub verbs: Vec<String>,
    pub short_names: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Discovery {
    /// Every served version of every kind, the preferred one first.
    pub served: Vec<Served>,
    /// Registered but not answering, as `group/version`.
    pub stale: Vec<String>,
}

impl Discovery {
    fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.served.iter().map(|served| &served.resource)
    }

    pub fn exact(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.resources()
            .find(|resource| resource.serves(api_version, kind))
    }

    pub fn preferred(&self, group: &str, kind: &str) -> Option<&Resource> {
        self.resources()
            .find(|resource| resource.group == group && resource.kind == kind)
    }

    /// What a person means by `deploy`, `Deployment`, `deployments` or `deployments.apps`.
    pub fn named(&self, word: &str) -> Option<&Resource> {
        let (name, group) = word
            .split_once('.')
            .map_or((word, None), |(name, group)| (name, Some(group)));
        let found = self.served.iter().find(
            |Served {
                 resource,
                 short_names,
                 ..
             }| {
                let mut names = [&*resource.kind, &*resource.plural]
                    .into_iter()
                    .chain(short_names.iter().map(String::as_str));
                group.is_none_or(|group| resource.group == group)
                    && names.any(|known| known.eq_ignore_ascii_case(name))
            },
        );
        found.map(|served| &served.resource)
    }

    /// The preferred version of each kind that can be listed.
    pub fn listable(&self) -> impl Iterator<Item = &Resource> {
        let listable = self
            .served
            .iter()
            .filter(|served| served.verbs.iter().any(|verb| verb == "list"));
        listable
            .map(|served| &served.resource)
            .filter(|resource| self.preferred(&resource.group, &resource.kind) == Some(resource))
    }

    fn add(&mut self, resource: Resource, entry: &Value) {
        let words = |path| entry.texts(path).map(str::to_owned).collect();
        self.served.push(Served {
            resource,
            verbs: words("verbs"),
            short_names: words("shortNames"),
        });
    }

    fn add_aggregated(&mut self, document: &Value) {
        for group in document.items("items") {
            for version in group.items("versions") {
                if version.text("freshness") == "Stale" {
                    self.stale
                        .push(format!("{}/{}", group.name(), version.text("version")));
                }
                for entry in version.items("resources") {
                    let (kind, plural) = (entry.text("responseKind.kind"), entry.text("resource"));
                    let namespaced = entry.text("scope") == "Namespaced";
                    self.add(
                        Resource::new(
                            group.name(),
                            version.text("version"),
                            kind,
                            plural,
                            namespaced,
                        ),
                        entry,
                    );
                }
            }
        }
    }
}

impl Cluster {
    /// Read once for each run.
    pub async fn discovery(&self) -> ApiResult<Arc<Discovery>> {
        let mut cached = self.shared.discovery.lock().await;
        match &*cached {
            Some(discovery) => Ok(discovery.clone()),
            None => Ok(cached.insert(Arc::new(self.discover().await?)).clone()),
        }
    }

    /// Read anew, for when kinds may have come or gone.
    pub async fn rediscover(&self) -> ApiResult<Arc<Discovery>> {
        let discovery = Arc::new(self.discover().await?);
        *self.shared.discovery.lock().await = Some(discovery.clone());
        Ok(discovery)
    }

    async fn discover(&self) -> ApiResult<Discovery> {
        let [core, groups] = ["/api", "/apis"].map(|path| Request {
            accept: AGGREGATED,
            ..Request::get(path.into())
        });
        let (core, groups) = try_join(self.send(&core), self.send(&groups)).await?;
        if core.kind() != "APIGroupDiscoveryList" {
            return Ok(self.discover_group_by_group(&groups).await);
        }
        let mut discovery = Discovery::default();
        discovery.add_aggregated(&core);
        discovery.add_aggregated(&groups);
        Ok(discovery)
    }

    /// For servers before Kubernetes 1.27.
    async fn discover_group_by_group(&self, groups: &Value) -> Discovery {
        let mut versions = vec![("", "v1")];
        for group in groups.items("groups") {
            versions.extend(
                group
                    .items("versions")
                    .iter()
                    .map(|version| (group.text("name"), version.text("version"))),
            );
        }
        let hurried = self.within(Duration::from_secs(10));
        let requests: Vec<_> = versions
            .iter()
            .map(|(group, version)| {
                Request::get(Resource::new(group, version, "", "", false).group_path())
            })
            .collect();
        let mut discovery = Discovery::default();
        for ((group, version), list) in versions
            .iter()
            .zip(join_all(requests.iter().map(|request| hurried.send(request))).await)
        {
            let Ok(list) = list else {
                discovery.stale.push(format!("{group}/{version}"));
                continue;
            };
            for entry in list
                .items("resources")
                .iter()
                .filter(|entry| !entry.text("name").contains('/'))
            {
                discovery.add(
                    Resource::new(
                        group,
                        version,
                        entry.kind(),
                        entry.text("name"),
                        entry.is_true("namespaced"),
                    ),
                    entry,
                );
            }
        }
        discovery
    }
}
