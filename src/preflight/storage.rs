//! Whether each new claim can get a volume.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::facts::Fact;
use super::planned::outcome;
use super::{CheckContext, Outcome, pinned, unless_doubted};
use crate::cluster::Resource;
use crate::finding::Finding;
use crate::k8s::quantity;
use crate::k8s::selector;
use crate::manifest::Json;
use crate::plan::{Action, Item};
use crate::text;

const DEFAULT_MARK: &str = "storageclass.kubernetes.io/is-default-class";

/// A PersistentVolumeClaim, or the template of some.
pub(super) struct Claim<'a> {
    pub item: &'a Item,
    value: &'a Value,
    path: String,
    /// How many are made from it.
    pub count: i128,
}

impl Claim<'_> {
    /// `None` asks for the default class, and an empty name for none.
    pub fn class(&self) -> Option<&str> {
        class_of(self.value)
    }

    pub fn size(&self) -> i128 {
        quantity::millis(self.value.at("spec.resources.requests.storage")).unwrap_or_default()
    }

    fn could_bind(&self, volume: &Value) -> bool {
        let is_block = |object: &Value| object.text("spec.volumeMode") == "Block";
        let holder = volume.at("spec.claimRef");
        let is_ours = Some(holder.text("namespace")) == self.item.key.namespace.as_deref()
            && holder.text("name").starts_with(self.value.name());
        (holder.is_null() || is_ours)
            && quantity::millis(volume.at("spec.capacity.storage"))
                .is_some_and(|capacity| capacity >= self.size())
            && self.value.texts("spec.accessModes").all(|mode| {
                volume
                    .texts("spec.accessModes")
                    .any(|offered| offered == mode)
            })
            && is_block(volume) == is_block(self.value)
            && (is_ours
                || selector::selects(self.value.at("spec.selector"), volume.at("metadata.labels")))
    }
}

fn class_of(object: &Value) -> Option<&str> {
    object
        .annotation("volume.beta.kubernetes.io/storage-class")
        .or(object.at("spec.storageClassName").as_str())
}

/// The claims that these objects bring about. A StatefulSet's outlive it, so those that exist are left out.
pub(super) async fn new_claims<'a>(
    inspection: &CheckContext<'_>,
    items: impl Iterator<Item = &'a Item>,
) -> Fact<Vec<Claim<'a>>> {
    let (mut claims, mut existing) = (Vec::new(), HashMap::<_, BTreeSet<String>>::new());
    for item in items {
        let (object, namespace) = (outcome(item), item.key.namespace.as_deref());
        if item.key.is("", "PersistentVolumeClaim") && item.action != Action::Update {
            claims.push(Claim {
                item,
                value: object,
                path: "spec".into(),
                count: 1,
            });
        }
        let templates = object.items("spec.volumeClaimTemplates");
        if !item.key.is("apps", "StatefulSet") || templates.is_empty() {
            continue;
        }
        let names = match existing.entry(namespace) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let all = inspection
                    .after_install(&Resource::CLAIMS, namespace)
                    .await?;
                unknown.insert(all.iter().map(|claim| claim.name().to_owned()).collect())
            }
        };
        for (index, value) in templates.iter().enumerate() {
            let prefix = format!("{}-{}-", value.name(), item.key.name);
            let made = names
                .range(prefix.clone()..)
                .take_while(|name| name.starts_with(&prefix))
                .count();
            let count = i128::from(object.int("spec.replicas").unwrap_or(1)) - made as i128;
            claims.extend((count > 0).then(|| Claim {
                item,
                value,
                path: format!("spec.volumeClaimTemplates[{index}]"),
                count,
            }));
        }
    }
    Ok(claims)
}

pub(super) async fn check(inspection: &CheckContext<'_>) -> Outcome {
    let shipped = &inspection.shipped;
    let claims = new_claims(inspection, shipped.changed()).await?;
    if claims.is_empty() {
        return Ok(Vec::new());
    }
    let classes = inspection
        .after_install(&Resource::STORAGE_CLASSES, None)
        .await?;
    let has_default = classes.iter().any(is_default);
    let makes = |resource: Resource| shipped.may("create", &resource.group, &resource.plural);
    let may_provide = makes(Resource::STORAGE_CLASSES) || shipped.has_custom_resources();
    let makes_volumes = makes(Resource::VOLUMES);
    let (mut findings, mut volumes) = (Vec::new(), None);
    for claim in claims {
        let named = |class: &&Value| {
            claim
                .class()
                .map_or(is_default(class), |name| class.name() == name)
        };
        let class = classes.iter().find(named);
        let is_provisioned =
            class.is_some_and(|class| class.text("provisioner") != "kubernetes.io/no-provisioner");
        // A claim that names its volume takes no part in matching.
        if is_provisioned || !claim.value.text("spec.volumeName").is_empty() {
            continue;
        }
        let volumes: &Vec<Value> = match &volumes {
            Some(volumes) => volumes,
            None => volumes.insert(inspection.after_install(&Resource::VOLUMES, None).await?),
        };
        let class_name = class.map(Json::name).or(claim.class()).unwrap_or_default();
        let suits = |volume: &&Value| {
            class_of(volume).unwrap_or_default() == class_name && claim.could_bind(volume)
        };
        let free = volumes
            .iter()
            .filter(suits)
            .take(claim.count.try_into().unwrap_or(usize::MAX))
            .count();
        let is_unused = claim.item.key.kind != "StatefulSet" && !shipped.runs_pods();
        let may_wait = is_unused
            && class.is_some_and(|class| class.text("volumeBindingMode") == "WaitForFirstConsumer");
        if free as i128 >= claim.count || may_wait {
            continue;
        }
        let (finding, doubt) = if class.is_some() || claim.class() == Some("") || free > 0 {
            let by_hand = class
                .is_some()
                .then_some("Volumes of this class are made apart, and may yet be.");
            (
                no_volume(&claim, class_name, free),
                by_hand.or(makes_volumes.then_some("The stack may make volumes once it runs.")),
            )
        } else {
            (
                no_class(&claim, &classes, has_default),
                may_provide.then_some("An operator in the stack may make the class."),
            )
        };
        findings.push(pinned(
            unless_doubted(finding, doubt),
            claim.item,
            &claim.path,
        ));
    }
    Ok(findings)
}

pub(super) fn is_default(class: &Value) -> bool {
    [
        DEFAULT_MARK,
        "storageclass.beta.kubernetes.io/is-default-class",
    ]
    .iter()
    .any(|mark| class.annotation(mark) == Some("true"))
}

fn no_class(claim: &Claim<'_>, classes: &[Value], has_default: bool) -> Finding {
    let cause = match claim.class() {
        Some(name) => format!("The claim asks for the storage class {name}, which does not exist."),
        None => "The claim names no storage class, and the cluster has no default one.".into(),
    };
    let names = || classes.iter().map(Json::name);
    let likely = claim
        .class()
        .and_then(|name| text::closest(name, names()))
        .or(names().next());
    let fix = match (likely, claim.class()) {
        (None, _) => "Install a storage provisioner and make its class the default, or create a volume by hand. \
            For a test cluster:\n  hubwright install local-path"
            .into(),
        (Some(likely), Some(_)) => {
            format!(
                "Set storageClassName to {likely}{}, or create the class.",
                if has_default { ", or drop it for the default" } else { "" }
            )
        }
        (Some(likely), None) => format!(
            "Set storageClassName, or make a class the default:\n  kubectl annotate storageclass {} {DEFAULT_MARK}=true --overwrite",
            text::shell(likely)
        ),
    };
    let offered = if classes.is_empty() {
        "no storage classes".into()
    } else {
        text::list(names(), 5)
    };
    Finding::certain("no-storage-class", cause)
        .evidence(format!(
            "The cluster has {offered}, and no free volume that suits."
        ))
        .fix(fix)
}

fn no_volume(claim: &Claim<'_>, class: &str, free: usize) -> Finding {
    let class = if class.is_empty() {
        "with no storage class".into()
    } else {
        format!("of the storage class {class}")
    };
    let (size, modes) = (
        quantity::show("storage", claim.size()),
        text::list(claim.value.texts("spec.accessModes"), 3),
    );
    Finding::certain(
        "no-volume",
        format!("Nothing provisions volumes {class}, and too few free ones suit the claim."),
    )
    .evidence(format!(
        "It needs {} of {size}, {modes}; {free} found.",
        text::count(claim.count.try_into().unwrap_or(usize::MAX), "volume")
    ))
    .fix("Create such a PersistentVolume, or name a storage class that has a provisioner.")
}
