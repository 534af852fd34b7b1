//! The PersistentVolumeClaims that an install brings about.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use crate::cluster::Resource;
use crate::json::Json;
use crate::k8s::policy::class_of_pvc;
use crate::k8s::{Pvc, Workload, quantity};
use crate::plan::{Action, Item};
use crate::preflight::context::CheckContext;
use crate::preflight::facts::Fact;
use crate::preflight::planned::outcome;

/// A PVC, or a StatefulSet's template for some.
pub(super) struct NewPvc<'a> {
    pub item: &'a Item,
    pub view: Pvc<'a>,
    /// Where it is in the item.
    pub path: String,
    /// How many are made from it.
    pub count: usize,
}

impl<'a> NewPvc<'a> {
    /// `None` asks for the default class, and an empty name for none.
    pub fn class(&self) -> Option<&'a str> {
        class_of_pvc(self.view)
    }

    pub fn size(&self) -> i128 {
        quantity::millis(self.view.requested_storage()).unwrap_or_default()
    }
}

/// The PVCs that these objects bring about.
pub(super) async fn new_pvcs<'a>(
    context: &CheckContext<'_>,
    items: impl Iterator<Item = &'a Item>,
) -> Fact<Vec<NewPvc<'a>>> {
    let mut pvcs = Vec::new();
    let mut existing_in: HashMap<_, BTreeSet<String>> = HashMap::new();
    for item in items {
        let object = outcome(item);
        if item.key.is("", "PersistentVolumeClaim") && item.action != Action::Update {
            pvcs.push(NewPvc {
                item,
                view: Pvc(object),
                path: "spec".into(),
                count: 1,
            });
        }
        if !item.key.is("apps", "StatefulSet") || Workload(object).pvc_templates().count() == 0 {
            continue;
        }

        let namespace = item.key.namespace.as_deref();
        let existing = match existing_in.entry(namespace) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let all = context.after_install(&Resource::PVCS, namespace).await?;
                unknown.insert(all.iter().map(|pvc| pvc.name().to_owned()).collect())
            }
        };
        pvcs.extend(from_templates(item, existing));
    }
    Ok(pvcs)
}

/// A StatefulSet's PVCs outlive it, so those that exist are left out.
fn from_templates<'a>(item: &'a Item, existing: &BTreeSet<String>) -> Vec<NewPvc<'a>> {
    let stateful_set = Workload(outcome(item));
    let replicas = usize::try_from(stateful_set.replicas().unwrap_or(1)).unwrap_or_default();

    let mut pvcs = Vec::new();
    for (index, view) in stateful_set.pvc_templates().enumerate() {
        let prefix = format!("{}-{}-", view.name(), item.key.name);
        let made = existing
            .range(prefix.clone()..)
            .take_while(|name| name.starts_with(&prefix))
            .count();
        if made < replicas {
            let path = format!("spec.volumeClaimTemplates[{index}]");
            pvcs.push(NewPvc {
                item,
                view,
                path,
                count: replicas - made,
            });
        }
    }
    pvcs
}
