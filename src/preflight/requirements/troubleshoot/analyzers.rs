//! Each analyzer that hubwright can run.

use std::collections::BTreeSet;

use super::spec::{Analyzer, Verdict};
use super::{conditions, distributions, nodes};
use crate::cluster::Resource;
use crate::finding::Severity;
use crate::k8s::objects::StorageClass;
use crate::k8s::policy::{Controller, NodeInfo};
use crate::k8s::{Node, Workload};
use crate::preflight::cluster::version;
use crate::preflight::context::CheckContext;
use crate::preflight::facts::Fact;
use crate::text;

/// The outcome that holds, if any, and a sentence on what was seen.
pub(super) struct Analysis<'a> {
    pub verdict: Option<Verdict<'a>>,
    pub seen: String,
}

impl<'a> Analysis<'a> {
    fn passed() -> Self {
        Self {
            verdict: None,
            seen: String::new(),
        }
    }

    /// For analyzers that ask only whether something exists: any `when` is ignored.
    fn absent(analyzer: Analyzer<'a>, seen: String) -> Self {
        let verdict = analyzer
            .outcomes()
            .find(|outcome| outcome.severity.is_some());
        Self { verdict, seen }
    }
}

/// `None` for an analyzer that is not supported.
pub(super) async fn analyze<'a>(
    context: &CheckContext<'_>,
    analyzer: Analyzer<'a>,
) -> Option<Fact<Analysis<'a>>> {
    Some(match analyzer.kind {
        "clusterVersion" => cluster_version(context, analyzer),
        "nodeResources" => node_resources(context, analyzer).await,
        "distribution" => distribution(context, analyzer).await,
        "containerRuntime" => container_runtime(context, analyzer).await,
        "storageClass" => storage_class(context, analyzer).await,
        "customResourceDefinition" => crd(context, analyzer).await,
        "deploymentStatus" => deployment_status(context, analyzer).await,
        _ => return None,
    })
}

fn cluster_version<'a>(context: &CheckContext<'_>, analyzer: Analyzer<'a>) -> Fact<Analysis<'a>> {
    let reported = context.cluster.version();
    let actual = version::of_server(reported)?;
    Ok(Analysis {
        verdict: analyzer.first_that_holds(|when| conditions::version(when, &actual))?,
        seen: format!("The cluster runs {reported}."),
    })
}

async fn node_resources<'a>(
    context: &CheckContext<'_>,
    analyzer: Analyzer<'a>,
) -> Fact<Analysis<'a>> {
    let all = context.facts.nodes().await?;
    let matching =
        nodes::Matching::of(&all, analyzer.node_filters()).ok_or("a filter is not understood")?;
    let verdict = analyzer.first_that_holds(|when| Some(matching.measure(when)?.holds))?;

    let seen = match verdict.and_then(|verdict| matching.measure(verdict.when)) {
        Some(measured) => measured.seen,
        None => format!(
            "{} of {} match.",
            matching.count(),
            text::count(all.len(), "node")
        ),
    };
    Ok(Analysis { verdict, seen })
}

async fn distribution<'a>(
    context: &CheckContext<'_>,
    analyzer: Analyzer<'a>,
) -> Fact<Analysis<'a>> {
    let discovery = context.facts.discovery().await?;
    let groups = discovery
        .served
        .iter()
        .map(|served| &*served.resource.group);
    let found = distributions::detect(&context.facts.nodes().await?, &groups.collect());

    let names = if found.is_empty() {
        "not one that is known".into()
    } else {
        text::list(&found, 3)
    };
    Ok(Analysis {
        verdict: analyzer.first_that_holds(|when| conditions::named(when, &found))?,
        seen: format!("The distribution is {names}."),
    })
}

async fn container_runtime<'a>(
    context: &CheckContext<'_>,
    analyzer: Analyzer<'a>,
) -> Fact<Analysis<'a>> {
    let nodes = context.facts.nodes().await?;
    let found: BTreeSet<_> = nodes
        .iter()
        .filter_map(|node| NodeInfo(Node(node)).container_runtime())
        .collect();
    if found.is_empty() {
        return Err("no node tells its container runtime".into());
    }

    Ok(Analysis {
        verdict: analyzer.first_that_holds(|when| conditions::named(when, &found))?,
        seen: format!("The nodes run {}.", text::list(&found, 3)),
    })
}

async fn storage_class<'a>(
    context: &CheckContext<'_>,
    analyzer: Analyzer<'a>,
) -> Fact<Analysis<'a>> {
    let classes = context
        .after_install(&Resource::STORAGE_CLASSES, None)
        .await?;
    let mut classes = classes.iter().map(StorageClass);

    let seen = match analyzer.storage_class() {
        "" if classes.any(StorageClass::is_default) => return Ok(Analysis::passed()),
        "" => "There is no default storage class.".into(),
        name if classes.any(|class| class.name() == name) => return Ok(Analysis::passed()),
        name => format!("There is no storage class named {name}."),
    };
    Ok(Analysis::absent(analyzer, seen))
}

async fn crd<'a>(context: &CheckContext<'_>, analyzer: Analyzer<'a>) -> Fact<Analysis<'a>> {
    let name = analyzer.crd();
    if context.has_api(name).await? {
        return Ok(Analysis::passed());
    }
    Ok(Analysis::absent(
        analyzer,
        format!("The cluster does not serve {name}."),
    ))
}

async fn deployment_status<'a>(
    context: &CheckContext<'_>,
    analyzer: Analyzer<'a>,
) -> Fact<Analysis<'a>> {
    let resource = Resource::DEPLOYMENTS;
    let namespace = analyzer.namespace();
    let name = analyzer.name();
    if namespace.is_empty() || name.is_empty() {
        return Err("it names no single Deployment".into());
    }
    if context
        .shipped
        .get(&resource, Some(namespace), name)
        .is_some()
    {
        return Err("the stack brings that Deployment itself".into());
    }

    let key = resource.key(Some(namespace), name).located();
    let Some(live) = context.facts.get(&resource, Some(namespace), name).await? else {
        let when_absent = analyzer.outcomes().find(|outcome| outcome.when == "absent");
        let failure = analyzer
            .outcomes()
            .find(|outcome| outcome.severity == Some(Severity::Certain));
        return Ok(Analysis {
            verdict: when_absent.or(failure),
            seen: format!("{key} does not exist."),
        });
    };

    let ready = Controller(Workload(&live)).ready_replicas();
    let verdict = analyzer.first_that_holds(|when| match when {
        "absent" => Some(false),
        _ => conditions::number(when, ready),
    })?;
    Ok(Analysis {
        verdict,
        seen: format!("{key} has {ready} ready."),
    })
}
