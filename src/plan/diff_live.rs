//! Compares the plan with the cluster and the record, to learn what each item needs.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{Action, Item, Options, Owner, Plan, Stage, normalize, ownership};
use crate::cluster::{ApiError, ApiResult, ApplyOptions, Cluster, Filter, Resource};
use crate::failure::Result;
use crate::k8s::readiness::{self, Readiness};
use crate::manifest::{Json, ObjectKey};
use crate::release::{Entry, Record, State, marks, store};
use crate::stack::InstallId;

/// Up to this many objects of a kind in a namespace are read one by one; more are cheaper to list.
const READ_SINGLY: usize = 12;
/// The connection sets the real limit.
const SIDE_BY_SIDE: usize = 32;

/// Hands each wanted object to `take` with its live state: `None` if absent, an error if the server refuses to say.
/// Objects are handed over as they arrive, so that the caller need not hold them all.
pub(crate) async fn read_live<'a, T>(
    cluster: &Cluster,
    wanted: impl IntoIterator<Item = (Resource, ObjectKey, T)>,
    take: impl FnMut(T, ApiResult<Option<Value>>) + 'a,
) -> ApiResult<()> {
    let mut groups: BTreeMap<(Resource, Option<String>), BTreeMap<String, Vec<T>>> =
        BTreeMap::new();
    for (resource, key, token) in wanted {
        groups
            .entry((resource, key.namespace))
            .or_default()
            .entry(key.name)
            .or_default()
            .push(token);
    }
    let take = std::cell::RefCell::new(take);
    let hand_over = |mut tokens: Vec<T>, live: ApiResult<Option<Value>>| {
        let last = tokens.pop();
        tokens
            .into_iter()
            .for_each(|token| take.borrow_mut()(token, live.clone()));
        if let Some(token) = last {
            take.borrow_mut()(token, live);
        }
    };
    let is_fatal = |error: &ApiError| error.is_transient() || error.code == 401;
    let read_group = async |((resource, namespace), mut names): (
        (Resource, Option<String>),
        BTreeMap<String, Vec<T>>,
    )| {
        let namespace = namespace.as_deref();
        // Other people's CRDs are large, and would all come with the list.
        if names.len() > READ_SINGLY && resource != Resource::CRDS {
            let found = |live: Value| {
                hand_over(
                    names.remove(live.name()).unwrap_or_default(),
                    Ok(Some(live)),
                )
            };
            match cluster
                .visit(&resource, namespace, &Filter::ALL, found)
                .await
            {
                Err(error) if is_fatal(&error) => return Err(error),
                Err(error) if !error.is_not_found() => {}
                _ => std::mem::take(&mut names)
                    .into_values()
                    .for_each(|tokens| hand_over(tokens, Ok(None))),
            }
        }
        let read_one = async |(name, tokens): (String, Vec<T>)| match cluster
            .get(&resource, namespace, &name)
            .await
        {
            Err(error) if is_fatal(&error) => Err(error),
            live => {
                hand_over(tokens, live);
                Ok(())
            }
        };
        stream::iter(names)
            .map(read_one)
            .buffer_unordered(SIDE_BY_SIDE)
            .try_collect::<()>()
            .await
    };
    stream::iter(groups)
        .map(read_group)
        .buffer_unordered(SIDE_BY_SIDE)
        .try_collect()
        .await
}

impl Plan {
    /// May be called again, when the cluster has changed since.
    pub async fn diff_live(&mut self, cluster: &Cluster) -> Result<()> {
        let autoscaled = normalize::autoscaled(self.items());
        let options = self.options;
        for (index, install) in self.installs.iter_mut().enumerate() {
            let namespace = async {
                cluster
                    .get(&Resource::NAMESPACES, None, &install.id.namespace)
                    .await
            };
            let (previous, namespace) = tokio::join!(store::read(cluster, &install.id), namespace);
            install.previous = previous?;
            install.namespace_is_new = match namespace {
                Err(error) if error.is_forbidden() => false,
                namespace => namespace?.is_none(),
            };
            let recorded: HashMap<_, _> = install
                .previous
                .iter()
                .flat_map(|record| &record.objects)
                .map(|entry| (&entry.key, entry))
                .collect();
            let steps = self.steps.iter_mut().filter(|step| step.install == index);
            let mut items: Vec<&mut Item> = steps.flat_map(|step| &mut step.items).collect();
            let wanted = items
                .iter_mut()
                .filter_map(|item| Some((item.resource.clone()?, item.key.clone(), &mut **item)));
            read_live(cluster, wanted, |item, live| {
                let (before, has_autoscaler) = (
                    recorded.get(&item.key).copied(),
                    autoscaled.contains(&item.key),
                );
                compare(item, live, before, has_autoscaler);
            })
            .await?;
            let doubtful = items
                .into_iter()
                .filter(|item| item.action == Action::Update);
            let rehearsals =
                stream::iter(doubtful).map(|item| rehearse(cluster, item, &install.id, options));
            rehearsals
                .buffer_unordered(SIDE_BY_SIDE)
                .try_collect::<()>()
                .await?;
        }
        self.forgive_outdated_schemas();
        self.refusals.clear();
        self.check_same_stacks(cluster).await?;
        self.check_adoptions();
        self.plan_pruning(cluster).await?;
        self.decide_hooks();
        self.plan_replacements(cluster).await
    }

    /// A custom resource cannot be judged by a CRD that this plan replaces.
    fn forgive_outdated_schemas(&mut self) {
        let changing = self
            .items()
            .filter(|item| item.key.is_crd() && item.action != Action::Unchanged);
        let changing: HashSet<String> = changing.map(|item| item.key.name.clone()).collect();
        for item in self
            .steps
            .iter_mut()
            .flat_map(|step| &mut step.items)
            .filter(|item| item.stage == Stage::CustomResources)
        {
            if item
                .resource
                .as_ref()
                .is_some_and(|resource| changing.contains(&resource.full_name()))
            {
                item.refusal.take_if(|refusal| !refusal.is_forbidden());
            }
        }
    }

    /// Hooks run whenever their install changes, or did not finish last time.
    fn decide_hooks(&mut self) {
        for index in 0..self.installs.len() {
            let finished = |record: &Record| matches!(record.state, State::Ready | State::Applied);
            let mut ordinary = self
                .steps_of(index)
                .filter(|step| step.hook.is_none())
                .flat_map(|step| &step.items);
            let run = ordinary.any(|item| item.action != Action::Unchanged)
                || self
                    .installs
                    .get(index)
                    .is_some_and(|install| install.removal.targets().next().is_some())
                || !self
                    .installs
                    .get(index)
                    .and_then(|install| install.previous.as_ref())
                    .is_some_and(finished);
            drop(ordinary);
            for item in self
                .steps
                .iter_mut()
                .filter(|step| step.install == index && step.hook.is_some())
                .flat_map(|step| &mut step.items)
            {
                item.refusal.take_if(|refusal| refusal.is_immutable());
                item.action = match run {
                    false => Action::Unchanged,
                    true if item.entry.uid.is_some() && !crate::deletion::holds_data(&item.key) => {
                        Action::Recreate
                    }
                    true if item.entry.uid.is_some() => item.action,
                    true => Action::Create,
                };
            }
        }
    }
}

/// Decides what the digests alone can. Whatever is left as `Update` gets a dry run.
fn compare(
    item: &mut Item,
    live: ApiResult<Option<Value>>,
    before: Option<&Entry>,
    has_autoscaler: bool,
) {
    (item.merged, item.owner, item.refusal) = (None, None, live.as_ref().err().cloned());
    let live = live.ok().flatten();
    normalize::for_cluster(item, live.as_ref(), has_autoscaler);
    let sent = marks::digest(&item.object.value);
    let same_manifest = before.filter(|before| before.applied_hash == sent);
    let entry = &mut item.entry;
    entry.uid = live.as_ref().map(|live| live.uid().to_owned());
    entry.live_hash = live
        .as_ref()
        .map(|live| marks::digest(&marks::content(live)))
        .unwrap_or_default();
    entry.adopted = match (&live, before) {
        (None, _) => false,
        (Some(_), Some(before)) => before.adopted,
        (Some(live), None) => live
            .annotation(marks::OWNER)
            .is_none_or(|owner| Some(owner) != item.object.value.annotation(marks::OWNER)),
    };
    entry.completed = same_manifest.is_some_and(|before| before.completed);
    item.action = match &live {
        None if entry.completed => Action::Unchanged,
        None => Action::Create,
        Some(live) if live.is_terminating() && entry.completed => Action::Unchanged,
        Some(live) if live.is_terminating() && item.stage != Stage::Definitions => Action::Recreate,
        Some(live) if live.is_terminating() => Action::Update,
        Some(_) if item.object.is_create_only() => Action::Unchanged,
        Some(live)
            if same_manifest.is_some_and(|before| before.live_hash == entry.live_hash)
                && !has_failed(live) =>
        {
            Action::Unchanged
        }
        Some(_) => Action::Update,
    };
    entry.applied_hash = sent;
    item.live = live.filter(|_| item.action != Action::Unchanged);
    if let Some(live) = &item.live {
        // A diff, or an old pod's log, could show a Secret's earlier value.
        crate::redact::remember_from(live);
    }
}

fn has_failed(live: &Value) -> bool {
    matches!(live.kind(), "Job" | "Pod") && matches!(readiness::of(live), Readiness::Failed(_))
}

async fn rehearse(
    cluster: &Cluster,
    item: &mut Item,
    id: &InstallId,
    options: Options,
) -> Result<()> {
    let (Some(live), Some(resource)) = (
        item.live.as_ref().filter(|live| !live.is_terminating()),
        &item.resource,
    ) else {
        return Ok(());
    };
    let mut owner = if item.object.is_shared() {
        None
    } else {
        owner_of(cluster, live, &item.object.value, id).await
    };
    let manager = item.manager(id);
    let dry_run = |force| {
        cluster.apply(
            resource,
            &item.object.value,
            ApplyOptions {
                dry_run: true,
                force,
                manager: Some(&manager),
            },
        )
    };
    let mut rehearsal = dry_run(false).await;
    if let Some(conflict) = rehearsal.as_ref().err().filter(|error| error.is_conflict()) {
        owner = owner.or_else(|| ownership::by_conflict(conflict));
        rehearsal = dry_run(true).await;
    }
    let is_job = *resource == Resource::JOBS;
    match rehearsal.map(|applied| applied.live) {
        Err(error) if error.is_transient() || error.code == 401 => return Err(error.into()),
        Err(error)
            if error.is_immutable()
                && (is_job || options.recreate)
                && item.stage != Stage::Definitions =>
        {
            item.action = Action::Recreate
        }
        Err(error) => item.refusal = Some(error),
        Ok(merged)
            if has_failed(live)
                || (is_job
                    && merged.at("spec") != live.at("spec")
                    && readiness::of(live) == Readiness::Ready) =>
        {
            item.action = Action::Recreate;
        }
        Ok(merged) if marks::content(&merged) == marks::content(live) => {
            (item.action, item.live) = (Action::Unchanged, None)
        }
        Ok(merged) => item.merged = Some(marks::content(&merged)),
    }
    item.owner = owner.filter(|_| !options.take_over && item.action != Action::Unchanged);
    Ok(())
}

async fn owner_of(cluster: &Cluster, live: &Value, ours: &Value, us: &InstallId) -> Option<Owner> {
    let Some(other) = ownership::other_install(live, us) else {
        return ownership::by_marks(live, ours);
    };
    let key = ObjectKey::of(live);
    let keeps = |record: Record| {
        record.state != State::Uninstalled
            && record
                .objects
                .iter()
                .any(|entry| entry.key == key && !entry.orphaned)
    };
    // A record that cannot be read may still exist.
    let kept = store::read(cluster, &other)
        .await
        .map_or(true, |record| record.is_some_and(keeps));
    kept.then(|| Owner {
        name: format!("the hubwright install {other}"),
        sign: format!("{}={other}", marks::OWNER),
    })
}
