//! The cluster as helm sees it while it renders: read-only, on loopback, and with the chart's own CRDs as served.
//!
//! `lookup` thus goes through our connection, as the same user and with the same retries.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::cluster::{ApiError, ApiResult, Cluster, Request, Resource};
use crate::failure::{Exit, Failure, Result};

const MAX_REQUEST: u64 = 64 << 10;

pub(super) struct ApiView {
    cluster: Cluster,
    listener: TcpListener,
    port: u16,
    /// Every path begins with it, so that no other user of this machine can read the cluster.
    secret_prefix: String,
    /// The documents of API discovery, by path.
    discovery: BTreeMap<String, Value>,
}

impl ApiView {
    pub async fn open(cluster: Cluster, coming: &BTreeSet<Resource>) -> Result<Self> {
        let known = cluster.discovery().await?;
        let served = known.served.iter().map(|served| &served.resource);
        let discovery = discovery_documents(served.chain(coming));

        let listener = TcpListener::bind("127.0.0.1:0")
            .await
            .map_err(cannot_listen)?;
        let port = listener.local_addr().map_err(cannot_listen)?.port();
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(cannot_listen)?;
        let secret_prefix = format!("/{:032x}", u128::from_le_bytes(secret));
        Ok(Self {
            cluster,
            listener,
            port,
            secret_prefix,
            discovery,
        })
    }

    pub fn kubeconfig(&self) -> String {
        let server = format!("http://127.0.0.1:{}{}", self.port, self.secret_prefix);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "view",
            "contexts": [{"name": "view", "context": {"cluster": "view"}}],
            "clusters": [{"name": "view", "cluster": {"server": server}}],
        });
        config.to_string()
    }

    /// Answers requests until `work` ends.
    pub async fn serve_during<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        let mut conversations = FuturesUnordered::new();
        loop {
            tokio::select! {
                result = &mut work => return result,
                Some(_) = conversations.next() => {}
                accepted = self.listener.accept() => {
                    conversations.extend(accepted.map(|(stream, _)| self.converse(stream)));
                }
            }
        }
    }

    /// One request and its reply.
    async fn converse(&self, mut stream: TcpStream) -> Option<()> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST)).lines();
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}

        let target = first.strip_prefix("GET ")?.split(' ').next()?;
        let (code, body) = match self.answer(target.strip_prefix(&self.secret_prefix)?).await {
            Ok(body) => (200, body),
            Err(error) => refusal(&error),
        };
        let body = body.to_string();
        let head = format!(
            "HTTP/1.1 {code} \r\nContent-Type: application/json\r\n\
            Content-Length: {}\r\nConnection: close\r\n\r\n",
            body.len()
        );
        stream.write_all((head + &body).as_bytes()).await.ok()
    }

    async fn answer(&self, target: &str) -> ApiResult<Value> {
        let path = target.split('?').next().unwrap_or_default();
        match self.discovery.get(path) {
            Some(document) => Ok(document.clone()),
            None => self.cluster.send(&Request::get(target.to_owned())).await,
        }
    }
}

fn cannot_listen(error: impl std::fmt::Display) -> Failure {
    Failure::new(
        Exit::Failed,
        format!("Cannot open a port on loopback for helm: {error}."),
    )
}

/// The HTTP status and the Status object for an error.
fn refusal(error: &ApiError) -> (u16, Value) {
    let code = if error.code >= 400 { error.code } else { 502 };
    let status = json!({
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code,
        "reason": if code == 404 { "NotFound" } else { error.reason.as_str() },
        "message": error.message,
    });
    (code, status)
}

fn discovery_documents<'a>(
    resources: impl Iterator<Item = &'a Resource>,
) -> BTreeMap<String, Value> {
    let mut groups: BTreeMap<&str, BTreeMap<&str, Vec<&Resource>>> = BTreeMap::new();
    for resource in resources {
        let versions = groups.entry(&resource.group).or_default();
        versions
            .entry(&resource.version)
            .or_default()
            .push(resource);
    }

    let mut documents = BTreeMap::new();
    let mut listed = Vec::new();
    for (group, versions) in groups {
        let mut named = Vec::new();
        for kinds in versions.values() {
            let Some(first) = kinds.first() else { continue };
            named.push(json!({"groupVersion": first.api_version(), "version": first.version}));
            documents.insert(
                first.group_path(),
                resource_list(&first.api_version(), kinds),
            );
        }
        if !group.is_empty() {
            listed
                .push(json!({"name": group, "preferredVersion": named.first(), "versions": named}));
        }
    }

    documents.insert(
        "/api".into(),
        json!({"kind": "APIVersions", "versions": ["v1"]}),
    );
    let group_list = json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": listed});
    documents.insert("/apis".into(), group_list);
    documents
}

fn resource_list(api_version: &str, kinds: &[&Resource]) -> Value {
    let resources: Vec<Value> = kinds
        .iter()
        .map(|resource| {
            json!({
                "name": resource.plural,
                "singularName": resource.kind.to_lowercase(),
                "kind": resource.kind,
                "namespaced": resource.namespaced,
                "verbs": ["get", "list"],
            })
        })
        .collect();
    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": resources})
}
