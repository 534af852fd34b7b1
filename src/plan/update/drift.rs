//! What people and controllers have done to an object since we applied it.

use serde_json::Value;

use super::draft::{Draft, Role};
use crate::k8s::{kinds, quantity};
use crate::manifest::Json;
use crate::plan::fields::{self, FieldPath, FieldSet};

/// The annotation with which `kubectl rollout restart` replaces a workload's pods.
pub(super) const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

const HANDLERS: &[&str] = &["exec", "grpc", "httpGet", "sleep", "tcpSocket"];
/// In the built-in kinds, a struct may have only one field of each group.
const ALTERNATIVES: [&[&str]; 6] = [
    HANDLERS,
    &["value", "valueFrom"],
    &[
        "configMapKeyRef",
        "fieldRef",
        "resourceFieldRef",
        "secretKeyRef",
    ],
    &["maxUnavailable", "minAvailable"],
    &["resource", "service", "url"],
    &[
        "configMap",
        "csi",
        "downwardAPI",
        "emptyDir",
        "ephemeral",
        "hostPath",
        "nfs",
        "persistentVolumeClaim",
        "projected",
        "secret",
    ],
];
/// Maps whose keys are the user's own words.
const FREE_FORM: [&str; 4] = ["annotations", "binaryData", "data", "labels"];
/// Fields of webhooks and APIServices that their own controllers are known to set, whatever the manifest says.
const SET_BY_CONTROLLERS: [&str; 3] = ["caBundle", "failurePolicy", "namespaceSelector"];

/// A field that a person added, and that the manifest lacks.
#[derive(Clone, Debug)]
pub(in crate::plan) struct Addition {
    pub path: FieldPath,
    pub manager: String,
}

/// A field that the manifest sets, and that stays as a controller has changed it.
#[derive(Clone, Debug)]
pub(in crate::plan) struct Ceded {
    pub path: FieldPath,
    pub manager: String,
    /// Controllers are known to set this field.
    pub is_usual: bool,
}

/// Drops what a person put in the place of something that the manifest has. It looks like an addition, but is a change.
pub(super) fn drop_substitutes(draft: &mut Draft<'_>) {
    let by_hand = draft.held_by(&[Role::Person, Role::Incidental]);
    for (path, held) in by_hand.nodes() {
        let substitutes = match (path.get(draft.live), draft.wanted(&path)) {
            (Some(Value::Array(live)), Some(wanted)) => {
                substitute_items(draft, &path, held, live, wanted)
            }
            _ if FREE_FORM.contains(&path.name()) || !kinds::is_built_in(draft.live.group()) => {
                continue;
            }
            (Some(_), Some(wanted)) => other_alternatives(&path, held, wanted),
            // A probe whose handler goes cannot stay for the sake of an edited timeout.
            (Some(_), None)
                if HANDLERS
                    .iter()
                    .any(|name| draft.was_ours(&path.field(name))) =>
            {
                vec![path]
            }
            _ => continue,
        };
        for substitute in substitutes {
            draft.drop_field(substitute);
        }
    }
}

/// The items of a list that stand for one of the manifest's, with another key: a port whose number was edited.
fn substitute_items(
    draft: &Draft<'_>,
    list: &FieldPath,
    by_hand: &FieldSet,
    live: &[Value],
    wanted: &Value,
) -> Vec<FieldPath> {
    let wanted = wanted.items("");
    let holders = draft.holders.iter();
    let present: Vec<usize> = holders
        .filter_map(|holder| holder.fields.at(list))
        .flat_map(|held| held.children.keys())
        .filter_map(|segment| fields::position(wanted, segment))
        .collect();

    let mut substitutes = Vec::new();
    for (segment, held) in &by_hand.children {
        let Some(place) = fields::position(live, segment) else {
            continue;
        };
        let name = live.get(place).map(|item| item.text("name"));
        let mut missing = wanted
            .iter()
            .enumerate()
            .filter(|(index, _)| !present.contains(index));
        let stands_in = missing.any(|(index, item)| {
            let is_namesake = Some(item.text("name")) == name
                && (!item.text("name").is_empty() || draft.is("", "Service"));
            is_namesake || (draft.circumstances.same_manifest && index == place)
        });
        if held.is_member && stands_in {
            substitutes.push(list.join(segment));
        }
    }
    substitutes
}

/// The fields of a struct that rule out one that the manifest has: `valueFrom` in the place of `value`.
fn other_alternatives(path: &FieldPath, by_hand: &FieldSet, wanted: &Value) -> Vec<FieldPath> {
    ALTERNATIVES
        .into_iter()
        .filter(|group| group.iter().any(|name| !wanted.at(name).is_null()))
        .flatten()
        .filter(|name| by_hand.touches(&FieldPath::of(name)))
        .map(|name| path.field(name))
        .collect()
}

/// Fields that a person may set without it being drift.
pub(super) fn tolerated() -> [FieldPath; 6] {
    let annotations = FieldPath::of("metadata.annotations");
    [
        FieldPath::of("spec.template.metadata.annotations").field(RESTARTED_AT),
        annotations.field("kubectl.kubernetes.io/last-applied-configuration"),
        annotations.field("kubernetes.io/change-cause"),
        annotations.field("deployment.kubernetes.io/revision"),
        FieldPath::of("metadata.finalizers"),
        FieldPath::of("metadata.ownerReferences"),
    ]
}

/// What people have added, apart from what goes anyway.
pub(super) fn additions(draft: &Draft<'_>) -> Vec<Addition> {
    let people: Vec<_> = draft
        .holders
        .iter()
        .filter(|holder| holder.role == Role::Person)
        .collect();
    if people.is_empty() {
        return Vec::new();
    }

    let going = draft.removals(&[Role::Us, Role::Predecessor]);
    let mut additions: Vec<Addition> = Vec::new();
    for outermost in draft.removals(&[Role::Us, Role::Predecessor, Role::Person]) {
        for person in &people {
            for path in parts_worth_naming(&outermost, &person.fields) {
                let is_named = additions.iter().any(|known| known.path == path);
                if !is_named && !going.iter().any(|gone| path.starts_with(gone)) {
                    let manager = person.name.to_owned();
                    additions.push(Addition { path, manager });
                }
            }
        }
    }
    additions
}

/// `env[DEBUG]` says more than `env`, but `livenessProbe` says enough.
fn parts_worth_naming(path: &FieldPath, by_hand: &FieldSet) -> Vec<FieldPath> {
    let Some(held) = by_hand.at(path) else {
        return Vec::new();
    };
    let is_collection = FREE_FORM.contains(&path.name())
        || held
            .children
            .keys()
            .any(|segment| fields::is_list_item(segment));
    if is_collection && !held.children.is_empty() {
        held.children
            .keys()
            .map(|segment| path.join(segment))
            .collect()
    } else {
        vec![path.clone()]
    }
}

/// Takes out of the manifest the fields that a controller has changed.
///
/// If the manifest has changed too, the user may mean that very field. Then only the usual ones are ceded, and any
/// other is a conflict.
pub(super) fn cede_to_controllers(draft: &mut Draft<'_>) -> Vec<Ceded> {
    let is_extension = matches!(
        draft.live.group(),
        "admissionregistration.k8s.io" | "apiextensions.k8s.io" | "apiregistration.k8s.io"
    );
    let controllers = draft.holders.iter();
    let controllers = controllers
        .filter(|holder| holder.role == Role::Controller && holder.subresource.is_empty());

    let mut ceded = Vec::new();
    for controller in controllers {
        for path in controller.fields.leaves() {
            let (Some(live), Some(wanted)) = (path.get(draft.live), draft.wanted(&path)) else {
                continue;
            };
            let is_usual = is_extension && SET_BY_CONTROLLERS.contains(&path.name());
            if live != wanted
                && (is_usual || draft.circumstances.same_manifest)
                && !draft.was_ours(&path)
            {
                let manager = controller.name.to_owned();
                ceded.push(Ceded {
                    path,
                    manager,
                    is_usual,
                });
            }
        }
    }

    let before = draft.manifest.clone();
    for field in &ceded {
        field.path.remove_from(draft.manifest.to_mut());
    }
    ceded.retain(|field| !is_same_quantity(field.path.get(draft.live), field.path.get(&before)));
    ceded
}

/// `1000m` conflicts with `1`, but nobody needs to hear of it.
fn is_same_quantity(live: Option<&Value>, wanted: Option<&Value>) -> bool {
    let live = live.and_then(quantity::millis);
    live.is_some() && live == wanted.and_then(quantity::millis)
}
