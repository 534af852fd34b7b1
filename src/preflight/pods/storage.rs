//! Whether each new PVC can get a volume.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::pvcs::{NewPvc, new_pvcs};
use crate::cluster::Resource;
use crate::finding::{Finding, FindingId};
use crate::k8s::objects::{PersistentVolume, StorageClass};
use crate::k8s::policy::DEFAULT_CLASS_ANNOTATION;
use crate::k8s::quantity;
use crate::preflight::check::{Check, Outcome, pinned, unless_doubted};
use crate::preflight::context::CheckContext;
use crate::text;

pub(super) const CHECK: Check =
    Check::new("storage", &[FindingId::NoStorageClass, FindingId::NoVolume]);

pub(super) async fn check(context: &CheckContext<'_>) -> Outcome {
    let shipped = &context.shipped;
    let mut pvcs = new_pvcs(context, shipped.changed()).await?;
    // A PVC that names its volume takes no part in matching.
    pvcs.retain(|pvc| pvc.view.volume_name().is_empty());
    if pvcs.is_empty() {
        return Ok(Vec::new());
    }

    let classes = context
        .after_install(&Resource::STORAGE_CLASSES, None)
        .await?;
    pvcs.retain(|pvc| !class_for(pvc, &classes).is_some_and(StorageClass::provisions));
    if pvcs.is_empty() {
        return Ok(Vec::new());
    }

    let volumes = context.after_install(&Resource::VOLUMES, None).await?;
    let storage = Storage {
        classes: &classes,
        volumes: Volumes::index(&volumes),
        stack_runs_pods: shipped.runs_pods(),
        stack_may_make_classes: shipped.may_create(&Resource::STORAGE_CLASSES)
            || shipped.has_custom_resources(),
        stack_may_make_volumes: shipped.may_create(&Resource::VOLUMES),
    };
    let findings = pvcs
        .iter()
        .filter_map(|pvc| Some(pinned(storage.judge(pvc)?, pvc.item, &pvc.path)));
    Ok(findings.collect())
}

fn class_for<'a>(pvc: &NewPvc<'_>, classes: &'a [Value]) -> Option<StorageClass<'a>> {
    let mut classes = classes.iter().map(StorageClass);
    match pvc.class() {
        Some(name) => classes.find(|class| class.name() == name),
        None => classes.find(|class| class.is_default()),
    }
}

/// What there is for PVCs that nothing provisions for.
struct Storage<'a> {
    classes: &'a [Value],
    volumes: Volumes<'a>,
    stack_runs_pods: bool,
    stack_may_make_classes: bool,
    stack_may_make_volumes: bool,
}

impl Storage<'_> {
    fn judge(&self, pvc: &NewPvc<'_>) -> Option<Finding> {
        let class = class_for(pvc, self.classes);
        let class_name = class
            .map(StorageClass::name)
            .or(pvc.class())
            .unwrap_or_default();
        let free = self.volumes.count_for(pvc, class_name);
        let may_wait =
            !self.stack_runs_pods && class.is_some_and(StorageClass::waits_for_first_consumer);
        if free >= pvc.count || may_wait {
            return None;
        }

        if class.is_none() && pvc.class() != Some("") && free == 0 {
            let doubt = self
                .stack_may_make_classes
                .then_some("An operator in the stack may make the class.");
            return Some(unless_doubted(no_class(pvc, self.classes), doubt));
        }

        let doubt = if class.is_some() {
            Some("Volumes of this class are made apart, and may yet be.")
        } else {
            self.stack_may_make_volumes
                .then_some("The stack may make volumes once it runs.")
        };
        Some(unless_doubted(no_volume(pvc, class_name, free), doubt))
    }
}

/// PersistentVolumes, indexed so that a PVC looks only at those that it could have.
#[derive(Default)]
struct Volumes<'a> {
    /// By class.
    unreserved: HashMap<&'a str, Vec<PersistentVolume<'a>>>,
    /// By the namespace and name of their PVC.
    reserved: BTreeMap<(&'a str, &'a str), Vec<PersistentVolume<'a>>>,
}

impl<'a> Volumes<'a> {
    fn index(all: &'a [Value]) -> Self {
        let mut volumes = Self::default();
        for volume in all.iter().map(PersistentVolume) {
            let alike = match volume.reserved_for() {
                Some(pvc) => volumes.reserved.entry(pvc).or_default(),
                None => volumes.unreserved.entry(volume.class()).or_default(),
            };
            alike.push(volume);
        }
        volumes
    }

    /// How many suit the PVC, up to the number that it needs.
    fn count_for(&self, pvc: &NewPvc<'_>, class: &str) -> usize {
        let namespace = pvc.item.key.namespace.as_deref().unwrap_or_default();
        // The name of a template is the start of the names of its PVCs.
        let prefix = pvc.view.name();
        let reserved = self
            .reserved
            .range((namespace, prefix)..)
            .take_while(|(holder, _)| holder.0 == namespace && holder.1.starts_with(prefix))
            .flat_map(|(_, volumes)| volumes)
            .filter(|volume| volume.class() == class);
        let unreserved = self.unreserved.get(class).into_iter().flatten();

        reserved
            .chain(unreserved.filter(|volume| volume.is_selected_by(pvc.view)))
            .filter(|volume| volume.satisfies(pvc.view))
            .take(pvc.count)
            .count()
    }
}

fn no_class(pvc: &NewPvc<'_>, classes: &[Value]) -> Finding {
    let cause = match pvc.class() {
        Some(name) => format!("The PVC asks for the storage class {name}, which does not exist."),
        None => "The PVC names no storage class, and the cluster has no default one.".into(),
    };
    let offered = if classes.is_empty() {
        "no storage classes".into()
    } else {
        text::list(classes.iter().map(|class| StorageClass(class).name()), 5)
    };

    Finding::certain(FindingId::NoStorageClass, cause)
        .evidence(format!(
            "The cluster has {offered}, and no free volume that suits."
        ))
        .fix(class_fix(pvc, classes))
}

fn class_fix(pvc: &NewPvc<'_>, classes: &[Value]) -> String {
    let mut classes = classes.iter().map(StorageClass);
    let Some(first) = classes.clone().next() else {
        return "Install a storage provisioner and make its class the default, or create a volume \
                by hand. For a test cluster:\n  hubwright install local-path"
            .into();
    };
    let Some(wanted) = pvc.class() else {
        return format!(
            "Set storageClassName, or make a class the default:\n  \
             kubectl annotate storageclass {} {DEFAULT_CLASS_ANNOTATION}=true --overwrite",
            text::shell(first.name())
        );
    };

    let names = classes.clone().map(StorageClass::name);
    let likely = text::closest(wanted, names).unwrap_or(first.name());
    if classes.any(StorageClass::is_default) {
        format!(
            "Set storageClassName to {likely}, or drop it for the default, or create the class."
        )
    } else {
        format!("Set storageClassName to {likely}, or create the class.")
    }
}

fn no_volume(pvc: &NewPvc<'_>, class: &str, free: usize) -> Finding {
    let which = if class.is_empty() {
        "with no storage class".into()
    } else {
        format!("of the storage class {class}")
    };
    let cause = format!("Nothing provisions volumes {which}, and too few free ones suit the PVC.");
    let evidence = format!(
        "It needs {} of {}, {}; {free} found.",
        text::count(pvc.count, "volume"),
        quantity::show("storage", pvc.size()),
        text::list(pvc.view.access_modes(), 3)
    );

    Finding::certain(FindingId::NoVolume, cause)
        .evidence(evidence)
        .fix("Create such a PersistentVolume, or name a storage class that has a provisioner.")
}
