//! Finding what an operator's install consists of, by name, and removing it. No record is needed, and every step
//! can be repeated, so an interrupted run is finished by the next.

use futures::{StreamExt, stream};
use serde_json::Value;

use super::{HUB, KLUSTERLET, NAMESPACE, Side, all};
use crate::cluster::{Cluster, Filter, Resource};
use crate::deletion::DeleteTarget;
use crate::diagnose::Scope;
use crate::event::{Change, Event, StepState};
use crate::failure::Result;
use crate::finding::Finding;
use crate::manifest::{Json, ObjectKey};
use crate::{apply, release, text, wait};

const PULL_SECRET: &str = "open-cluster-management-image-pull-credentials";

pub(super) fn doom(resource: &Resource, object: &Value) -> DeleteTarget {
    DeleteTarget::new(resource, object, "")
}

/// Collects those of the named objects that exist.
pub(super) struct Leftovers<'a> {
    cluster: &'a Cluster,
    pub objects: Vec<DeleteTarget>,
}

impl<'a> Leftovers<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            objects: Vec::new(),
        }
    }

    pub async fn add(
        &mut self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<()> {
        let found = self.cluster.get(resource, namespace, name).await?;
        self.add_all(resource, found);
        Ok(())
    }

    pub fn add_all(&mut self, resource: &Resource, objects: impl IntoIterator<Item = Value>) {
        self.objects
            .extend(objects.into_iter().map(|object| doom(resource, &object)));
    }
}

/// Deletes the objects and waits until they are gone.
pub(super) async fn remove(
    cluster: &Cluster,
    step: &str,
    doomed: Vec<DeleteTarget>,
    dry_run: bool,
) -> Result<()> {
    if doomed.is_empty() {
        return Ok(());
    }
    let events = cluster.events();
    let names = match doomed.as_slice() {
        [only] => only.key().to_string(),
        several => text::count(several.len(), "object"),
    };
    if dry_run {
        doomed
            .iter()
            .map(|target| target.key().clone())
            .for_each(|key| {
                events.emit(Event::Object {
                    key,
                    change: Change::Deleted,
                })
            });
        events.step(step, StepState::Skipped, format!("would delete {names}"));
        return Ok(());
    }
    let scope: Scope = doomed
        .iter()
        .map(|doomed| (doomed.key().clone(), None))
        .collect();
    apply::remove(cluster, step, &[doomed], &scope, wait::Options::default()).await?;
    events.step(step, StepState::Done, format!("deleted {names}"));
    Ok(())
}

pub(super) async fn forget(cluster: &Cluster, install_name: &str, dry_run: bool) -> Result<()> {
    if !dry_run {
        cluster
            .delete(
                &Resource::SECRETS,
                Some(NAMESPACE),
                &release::secret_name(install_name),
                None,
            )
            .await?;
    }
    Ok(())
}

/// Removes an operator whose resources are gone, with `extras`, and says whether there was anything to remove.
pub(super) async fn purge(
    cluster: &Cluster,
    side: &Side,
    extras: Vec<DeleteTarget>,
    dry_run: bool,
) -> Result<bool> {
    let mut running = Leftovers::new(cluster);
    running
        .add(&Resource::DEPLOYMENTS, Some(NAMESPACE), side.operator)
        .await?;
    let own = Filter::labels(format!("app={}", side.operator));
    for resource in [Resource::REPLICA_SETS, Resource::PODS] {
        running.add_all(
            &resource,
            all(cluster, &resource, Some(NAMESPACE), &own).await?,
        );
    }
    let mut rest = Leftovers {
        cluster,
        objects: extras,
    };
    rest.add(&Resource::SERVICE_ACCOUNTS, Some(NAMESPACE), side.operator)
        .await?;
    rest.add(&Resource::CLUSTER_ROLE_BINDINGS, None, side.operator)
        .await?;
    rest.add(&Resource::CLUSTER_ROLES, None, side.operator)
        .await?;
    // A lease that stays would keep the next operator idle for over two minutes.
    rest.add(&Resource::LEASES, Some(NAMESPACE), side.lease)
        .await?;
    let mut definition = Leftovers::new(cluster);
    definition
        .add(&Resource::CRDS, None, &side.resource.full_name())
        .await?;
    let known = [&running, &rest, &definition]
        .into_iter()
        .flat_map(|found| &found.objects);
    let mut going: Vec<ObjectKey> = known.map(|doomed| doomed.key().clone()).collect();
    if going.is_empty() {
        return Ok(false);
    }
    let other = if side.operator == HUB.operator {
        &KLUSTERLET
    } else {
        &HUB
    };
    let is_shared = other.deployment(cluster).await?.is_some();
    if !is_shared {
        rest.add(&Resource::SECRETS, Some(NAMESPACE), PULL_SECRET)
            .await?;
        going.push(Resource::SECRETS.key(Some(NAMESPACE), PULL_SECRET));
    }
    remove(cluster, "operator", running.objects, dry_run).await?;
    remove(cluster, "rights", rest.objects, dry_run).await?;
    forget(cluster, side.bundle, dry_run).await?;
    if !is_shared {
        remove_namespace(cluster, &going, dry_run).await?;
    }
    // The CRD goes last: while it is there, the next run knows that there is more to do.
    remove(cluster, "definition", definition.objects, dry_run).await?;
    Ok(true)
}

/// The operators' namespace goes only if an installer made it and nothing else lives in it.
async fn remove_namespace(cluster: &Cluster, going: &[ObjectKey], dry_run: bool) -> Result<()> {
    let Some(namespace) = cluster.get(&Resource::NAMESPACES, None, NAMESPACE).await? else {
        return Ok(());
    };
    let by_hand = |entry: &Value| entry.text("manager").starts_with("kubectl");
    let reason = if namespace.is_terminating() {
        None
    } else if namespace
        .items("metadata.managedFields")
        .iter()
        .any(by_hand)
    {
        Some("it was set up with kubectl".to_owned())
    } else {
        let mut others = contents(cluster).await?;
        others.retain(|key| !going.contains(key));
        (!others.is_empty()).then(|| format!("it also holds {}", text::list(others, 3)))
    };
    let Some(reason) = reason else {
        return remove(
            cluster,
            "namespace",
            vec![doom(&Resource::NAMESPACES, &namespace)],
            dry_run,
        )
        .await;
    };
    let finding = Finding::note(
        "ocm-namespace-kept",
        format!("The namespace {NAMESPACE} stays, because {reason}."),
    );
    cluster.events().notice(finding.fix(format!(
        "To delete it with all that it holds:\n  kubectl delete namespace {NAMESPACE}"
    )));
    Ok(())
}

/// What someone put in the operators' namespace. A kind that cannot be listed counts as holding something.
async fn contents(cluster: &Cluster) -> Result<Vec<ObjectKey>> {
    let is_automatic = |object: &Value| {
        let name = object.name();
        !object.items("metadata.ownerReferences").is_empty()
            || object.is_terminating()
            || (object.kind() == "ServiceAccount" && name == "default")
            || (object.kind() == "ConfigMap" && name.ends_with("-ca.crt"))
            || [HUB.bundle, KLUSTERLET.bundle]
                .iter()
                .any(|install| name == release::secret_name(install))
    };
    let discovery = cluster.rediscover().await?;
    let kinds = discovery
        .listable()
        .filter(|kind| kind.namespaced && kind.kind != "Event" && kind.group != "metrics.k8s.io");
    let look = async |kind: &Resource| match all(
        &cluster.within(std::time::Duration::from_secs(20)),
        kind,
        Some(NAMESPACE),
        &Filter::ALL,
    )
    .await
    {
        Ok(objects) => objects
            .iter()
            .filter(|object| !is_automatic(object))
            .map(ObjectKey::of)
            .collect(),
        Err(_) => vec![kind.key(Some(NAMESPACE), "(could not be listed)")],
    };
    Ok(stream::iter(kinds).map(look).buffered(8).concat().await)
}
