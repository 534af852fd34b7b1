//! The requests behind each question.

use std::sync::Arc;

use serde_json::Value;

use super::measure;
use crate::cluster::{ApiResult, Cluster, Filter, LogOptions, Resource};
use crate::diagnose::evidence::{Answer, Listing, LogSource, Question};
use crate::diagnose::log::Log;
use crate::k8s::scheduling::Loads;
use crate::manifest::Json;
use crate::redact;

const LOG_BYTES: usize = 1 << 20;

pub(super) async fn answer(
    cluster: &Cluster,
    question: &Question,
    earlier: Option<&Answer>,
) -> ApiResult<Answer> {
    Ok(match question {
        Question::Kinds if earlier.is_some() => Answer::Kinds(cluster.rediscover().await?),
        Question::Kinds => Answer::Kinds(cluster.discovery().await?),
        Question::Object {
            resource,
            namespace,
            name,
        } => {
            let mut object = cluster.get(resource, namespace.as_deref(), name).await?;
            if let Some(object) = &mut object {
                object.remove("metadata.managedFields");
                redact::remember_from(object);
            }
            Answer::Object(object)
        }
        Question::Objects {
            resource,
            namespace,
            filter,
        } => Answer::Objects(list(cluster, resource, namespace.as_deref(), filter).await?),
        Question::Log(source) => Answer::Log(read_log(cluster, source).await?),
        Question::MayAccount {
            namespace,
            account,
            access,
        } => Answer::Allowed(cluster.may_account(namespace, account, access).await?),
        Question::Loads(nodes) => Answer::Loads(loads(cluster, nodes).await?),
        Question::MemoryKills(node) => {
            Answer::MemoryKills(measure::memory_kills(cluster, node).await?)
        }
        Question::Listens(port) => Answer::Listens(measure::listens(cluster, port).await?),
        Question::ManifestLine(line) => Answer::ManifestLine(measure::manifest_line(line).await),
    })
}

/// Of Secrets only the names are kept.
async fn list(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
    filter: &Filter,
) -> ApiResult<Listing> {
    if *resource != Resource::SECRETS {
        let objects = cluster.observed(resource, namespace, filter).await?;
        return Ok(Listing::new(objects));
    }

    let mut names = Vec::new();
    cluster
        .visit(resource, namespace, filter, |mut secret: Value| {
            secret.remove("data");
            names.push(Arc::new(secret));
        })
        .await?;
    Ok(Listing::new(names))
}

async fn loads(cluster: &Cluster, nodes: &[String]) -> ApiResult<Loads> {
    let mut loads = Loads::default();
    for node in nodes {
        let filter = Filter::fields(format!("spec.nodeName={node}"));
        cluster
            .visit(&Resource::PODS, None, &filter, |pod| loads.count(&pod))
            .await?;
    }
    Ok(loads)
}

async fn read_log(cluster: &Cluster, source: &LogSource) -> ApiResult<Log> {
    let mut source = source.clone();
    let mut text = log_text(cluster, &source).await?;

    // The container has been started again since its status was written, and the kubelet keeps only one dead run.
    if source.ended && text.is_none() {
        source.previous = !source.previous;
        text = log_text(cluster, &source).await?;
    }
    // The byte limit cuts off the end, which is the part that matters.
    if text.as_ref().is_some_and(|text| text.len() >= LOG_BYTES) {
        source.lines /= 10;
        text = log_text(cluster, &source).await?;
    }
    Ok(Log::parse(&text.unwrap_or_default()))
}

/// `None` if the kubelet no longer has that run.
async fn log_text(cluster: &Cluster, source: &LogSource) -> ApiResult<Option<String>> {
    const GONE: [&str; 2] = [
        "unable to retrieve container logs",
        "failed to try resolving symlinks",
    ];
    let options = LogOptions {
        container: &source.container,
        previous: source.previous,
        tail_lines: source.lines,
        limit_bytes: LOG_BYTES,
    };
    match cluster.log(&source.namespace, &source.pod, options).await {
        Ok(text) if GONE.iter().any(|words| text.starts_with(words)) => Ok(None),
        Ok(text) => Ok(Some(text)),
        Err(error) if error.code == 400 => Ok(None),
        Err(error) => Err(error),
    }
}
