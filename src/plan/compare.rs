//! What the record's digests can tell about an object, with no dry run.

use serde_json::Value;

use super::item::{Action, Item};
use super::update::Update;
use super::{helm, ownership};
use crate::cluster::ApiResult;
use crate::k8s::readiness::{self, Readiness};
use crate::k8s::{FieldManager, Stage, Workload};
use crate::manifest::Json;
use crate::redact;
use crate::release::{Entry, marks};

/// Sets the item's entry and a first action. Whatever is left as `Update` needs a closer look.
pub(super) fn compare(item: &mut Item, live: ApiResult<Option<Value>>, recorded: Option<&Entry>) {
    item.merged = None;
    item.owner = None;
    item.update = Update::default();
    item.warnings.clear();
    item.refusal = live.as_ref().err().cloned();
    let live = live.ok().flatten();

    if item.key.is_namespace() {
        mark_if_made_by_us(item, live.as_ref());
    }
    fill_in_entry(item, live.as_ref(), recorded);
    item.action = first_action(item, live.as_ref(), recorded);

    item.live = None;
    if let Some(live) = live
        && item.action != Action::Unchanged
    {
        // A diff, or an old pod's log, could show a Secret's earlier value.
        redact::remember_from(&live);
        item.live = Some(live);
    }
}

fn mark_if_made_by_us(namespace: &mut Item, live: Option<&Value>) {
    let is_ours = live.is_none_or(|live| live.annotation(marks::MADE_BY_US).is_some());
    let annotations = namespace.object.value.map_mut("metadata.annotations");
    annotations.remove(marks::MADE_BY_US);
    if is_ours && namespace.refusal.is_none() {
        annotations.insert(marks::MADE_BY_US.into(), "true".into());
    }
}

fn fill_in_entry(item: &mut Item, live: Option<&Value>, recorded: Option<&Entry>) {
    let (entry, manifest) = (&mut item.entry, &item.object.value);
    entry.uid = live.map(|live| live.uid().to_owned());
    entry.applied_hash = marks::digest(manifest);
    entry.live_hash = live
        .map(|live| marks::digest(&marks::content(live)))
        .unwrap_or_default();
    entry.completed = recorded.is_some_and(|old| {
        let earlier = Some(&old.applied_hash);
        old.completed
            && (old.applied_hash == entry.applied_hash
                || earlier == item.digest_before_release.as_ref())
    });
    entry.adopted = live.is_some_and(|live| {
        let mark = live.annotation(marks::OWNER);
        let is_marked = (mark.is_some() && mark == manifest.annotation(marks::OWNER))
            || helm::is_same_release(live, manifest);
        match recorded {
            // Someone may have put a namesake in the place of ours.
            Some(old) => {
                old.adopted || (!is_marked && old.uid.as_ref().is_some_and(|uid| uid != live.uid()))
            }
            None => !is_marked,
        }
    });
}

fn first_action(item: &Item, live: Option<&Value>, recorded: Option<&Entry>) -> Action {
    let is_gone = live.is_none_or(Json::is_terminating);
    match live {
        _ if is_gone && item.entry.completed => Action::Unchanged,
        None => Action::Create,
        Some(_) if is_gone && item.stage != Stage::Definitions => Action::Recreate,
        Some(_) if is_gone => Action::Update,
        Some(_) if item.object.is_create_only() => Action::Unchanged,
        Some(live) if is_as_recorded(item, live, recorded) && is_ours_alone(item, live) => {
            Action::Unchanged
        }
        Some(_) => Action::Update,
    }
}

/// Whether the manifest is the one that the last run applied.
pub(super) fn has_same_manifest(item: &Item, recorded: Option<&Entry>) -> bool {
    recorded.is_some_and(|recorded| recorded.applied_hash == item.entry.applied_hash)
}

/// Whether both the manifest and the live object are as the last run left them.
pub(super) fn is_as_recorded(item: &Item, live: &Value, recorded: Option<&Entry>) -> bool {
    has_same_manifest(item, recorded)
        && recorded.is_some_and(|recorded| recorded.live_hash == item.entry.live_hash)
        && !has_failed(live)
}

/// If not, the last run may have left something to others that is now to be named, or taken back.
fn is_ours_alone(item: &Item, live: &Value) -> bool {
    let replicas = Workload(&item.object.value).replicas();
    (replicas.is_none() || replicas == Workload(live).replicas())
        && FieldManager::all(live).all(|manager| {
            manager.is_hubwright()
                || (item.is_in_release && ownership::is_apply_by(manager, helm::FIELD_MANAGER))
                || ownership::subresource(manager) == "status"
        })
}

pub(super) fn has_failed(live: &Value) -> bool {
    matches!(live.kind(), "Job" | "Pod") && matches!(readiness::of(live), Readiness::Failed(_))
}
