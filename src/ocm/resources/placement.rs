//! Placements: from options to the object, the clusters that one has chosen, and what follows it.

use serde_json::{Value, json};

use crate::cluster::ocm_kinds::{ADDONS, BINDINGS, DECISIONS, PLACEMENTS, WORK_SETS};
use crate::cluster::{Cluster, Filter};
use crate::deletion::ocm::sets::{self, Followers};
use crate::failure::{Exit, Failure, Result};
use crate::json::Json;
use crate::k8s::ocm::Placement;
use crate::ocm::api::{self, RunMode, all_permitted};
use crate::ocm::poller::{self, Poller};
use crate::ocm::removal;
use crate::text;

/// The options of `create placement`.
#[derive(Clone)]
pub(crate) struct PlacementOptions {
    /// Zero for all that match.
    pub count: i32,
    pub clustersets: Vec<String>,
    /// A cluster must match one of them.
    pub label_selectors: Vec<Value>,
    pub prioritizers: Vec<Value>,
    pub overwrite: bool,
}

impl PlacementOptions {
    fn spec(&self) -> Value {
        let mut spec = json!({});
        if !self.clustersets.is_empty() {
            spec.set("clusterSets", self.clustersets.clone());
        }
        if self.count > 0 {
            spec.set("numberOfClusters", self.count);
        }
        if !self.label_selectors.is_empty() {
            let selectors = self.label_selectors.iter();
            let predicates = selectors
                .map(|selector| json!({"requiredClusterSelector": {"labelSelector": selector}}));
            spec.set("predicates", predicates.collect::<Value>());
        }
        if !self.prioritizers.is_empty() {
            spec.set(
                "prioritizerPolicy",
                json!({"mode": "Additive", "configurations": self.prioritizers}),
            );
        }
        spec
    }
}

/// Creates a placement, or with `overwrite` replaces its spec.
pub(crate) async fn create(
    hub: &Cluster,
    namespace: &str,
    name: &str,
    options: &PlacementOptions,
    mode: RunMode,
) -> Result<Vec<String>> {
    for set in &options.clustersets {
        require_binding(hub, namespace, set).await?;
    }

    let mut spec = options.spec();
    let Some(existing) = hub.get(&PLACEMENTS, Some(namespace), name).await? else {
        let placement = api::new_object(&PLACEMENTS, Some(namespace), name, spec);
        api::create(hub, &PLACEMENTS, &placement, mode).await?;
        return Ok(vec![format!(
            "Placement '{name}' has been created in '{namespace}' namespace"
        )]);
    };
    if !options.overwrite {
        let message = format!("Placement {name} already exists in {namespace}.");
        return Err(Failure::new(Exit::Failed, message).fix("To replace it, add --overwrite."));
    }

    // In a patch, null removes what the earlier placement had.
    for (key, _) in existing.entries("spec") {
        spec.map_mut("").entry(key).or_insert(Value::Null);
    }
    warn_of_followers(hub, std::slice::from_ref(&existing), mode).await?;
    api::patch(hub, &PLACEMENTS, &existing, &json!({"spec": spec}), mode).await?;
    Ok(vec![format!(
        "Placement '{name}' of '{namespace}' namespace has been updated"
    )])
}

async fn require_binding(hub: &Cluster, namespace: &str, set: &str) -> Result<()> {
    if hub.get(&BINDINGS, Some(namespace), set).await?.is_some() {
        return Ok(());
    }
    let command = text::shell_words(["clusterset", "bind", set, "--namespace", namespace]);
    let message = format!("Clusterset {set} is not bound to {namespace}.");
    Err(Failure::new(Exit::Failed, message).fix(format!("Bind it first:\n  hubwright {command}")))
}

/// The clusters that a placement has chosen, or `None` if the hub has not decided yet.
pub(crate) async fn chosen(hub: &Cluster, placement: Placement<'_>) -> Result<Option<Vec<String>>> {
    let own = Filter::labels(format!("{}={}", Placement::LABEL, placement.name()));
    let decisions = hub
        .list(&DECISIONS, Some(placement.namespace()), &own)
        .await?;
    let names: Vec<String> = decisions
        .iter()
        .flat_map(Placement::clusters_in)
        .map(str::to_owned)
        .collect();

    let is_settled = match placement.chosen_count() {
        Some(count) => usize::try_from(count) == Ok(names.len()),
        None => !decisions.is_empty(),
    };
    let has_decided = !decisions.is_empty() || placement.satisfaction().is_some();
    Ok((has_decided && is_settled).then_some(names))
}

/// The placement, and the clusters that it has chosen.
pub(crate) async fn await_decision(
    hub: &Cluster,
    namespace: &str,
    name: &str,
) -> Result<(Value, Vec<String>)> {
    let mut poller = Poller::new(hub, "placement");
    let hub = &poller::lenient(hub);
    loop {
        let found = api::require(hub, &PLACEMENTS, Some(namespace), name).await?;
        if let Some(chosen) = chosen(hub, Placement(&found)).await? {
            poller.done(format!("chose {}", text::count(chosen.len(), "cluster")));
            return Ok((found, chosen));
        }
        let key = PLACEMENTS.key(Some(namespace), name);
        poller
            .pause_for(key, Some(&found), "waiting for the hub to choose clusters")
            .await?;
    }
}

/// Everything on the hub that may follow a placement.
pub(super) async fn followers(hub: &Cluster) -> Result<Followers> {
    Ok(Followers {
        replica_sets: all_permitted(hub, &WORK_SETS, None).await?,
        addons: all_permitted(hub, &ADDONS, None).await?,
    })
}

/// Before a change that may take clusters from these placements.
pub(super) async fn warn_of_followers(
    hub: &Cluster,
    placements: &[Value],
    mode: RunMode,
) -> Result<()> {
    let decision = sets::changed_choice(placements, &followers(hub).await?);
    removal::request(hub, &decision, mode).await
}
