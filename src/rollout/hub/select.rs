//! Choosing a hub's clusters: by name, by label or by Placement.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde_json::Value;

use super::note::{Note, Notes};
use crate::cluster::ocm_kinds::{MANAGED_CLUSTERS, PLACEMENTS};
use crate::cluster::{Cluster, Filter, Resource};
use crate::deletion::ocm::works::unsatisfied;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId, Severity};
use crate::json::Json;
use crate::k8s::Condition;
use crate::k8s::ocm::{HEARTBEAT_LEASE, ManagedCluster, Placement};
use crate::ocm::resources::placement;
use crate::render::ClusterInfo;
use crate::rollout::Member;
use crate::{ocm, text};

pub(crate) enum Choice {
    /// Names or patterns, in the order of the rollout.
    Names(Vec<String>),
    Selector(String),
    /// `NAME` or `NAMESPACE/NAME`.
    Placement(String),
}

pub(crate) struct Selected {
    pub members: Vec<Member>,
    pub notes: Notes,
}

pub(crate) async fn select(hub: &Cluster, choice: &Choice, install: &str) -> Result<Selected> {
    ocm::require_hub(hub).await?;
    let filter = match choice {
        Choice::Selector(selector) => Filter::labels(selector),
        _ => Filter::ALL,
    };
    let mut selected = read_entries(hub, &filter, install).await?;
    match choice {
        Choice::Names(names) => selected.members = named(&selected.members, names)?,
        Choice::Placement(written) => placed(hub, written, &mut selected).await?,
        Choice::Selector(selector) if selected.members.is_empty() => {
            let message = format!("No cluster of the hub has labels that match {selector}.");
            let fix = "See their labels with:\n  kubectl get managedclusters --show-labels";
            return Err(Failure::bad_input(message).fix(fix));
        }
        Choice::Selector(_) => {}
    }
    Ok(selected)
}

async fn read_entries(hub: &Cluster, filter: &Filter, install: &str) -> Result<Selected> {
    let heartbeats = heartbeats(hub).await;
    let mut members = Vec::new();
    let mut notes = Notes {
        install: install.to_owned(),
        ..Notes::default()
    };
    let visited = hub
        .visit(&MANAGED_CLUSTERS, None, filter, |entry| {
            let name = entry.name();
            members.push(Member {
                cluster: info(&entry),
                context: None,
                offline: why_offline(
                    ManagedCluster(&entry),
                    heartbeats.get(name).copied(),
                    hub.now(),
                ),
            });
            notes
                .by_cluster
                .extend(Note::on(&entry, install).map(|note| (name.to_owned(), note)));
        })
        .await;
    match visited {
        Err(error) if error.code == 400 => Err(Failure::bad_input(format!(
            "--cluster-selector is no label selector: {error}."
        ))),
        Err(error) => Err(error.into()),
        Ok(_) => Ok(Selected { members, notes }),
    }
}

/// By cluster. A user who may not read them has only the hub's word, which comes five minutes later.
async fn heartbeats(hub: &Cluster) -> HashMap<String, Timestamp> {
    let mut heartbeats = HashMap::new();
    let filter = Filter::fields(format!("metadata.name={HEARTBEAT_LEASE}"));
    let _ = hub
        .visit(&Resource::LEASES, None, &filter, |lease| {
            let cluster = lease.namespace().map(str::to_owned);
            heartbeats.extend(cluster.zip(ManagedCluster::heartbeat(&lease)));
        })
        .await;
    heartbeats
}

fn info(entry: &Value) -> ClusterInfo {
    let labels = entry.entries("metadata.labels");
    let claims = ManagedCluster(entry).claims();
    ClusterInfo {
        name: entry.name().to_owned(),
        labels: labels
            .map(|(key, value)| (key.clone(), value.text("").to_owned()))
            .collect(),
        claims: claims
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect(),
    }
}

fn why_offline(
    entry: ManagedCluster<'_>,
    beat: Option<Timestamp>,
    now: Timestamp,
) -> Option<String> {
    if !entry.is_accepted() {
        return Some("the hub has not accepted it".into());
    }
    match entry.availability() {
        None => Some("its agent has never reported".into()),
        Some(condition) if !condition.is_true() => {
            Some(format!("{}: {}", condition.reason(), condition.message()))
        }
        Some(_) => beat
            .filter(|beat| entry.has_missed_heartbeat(*beat, now))
            .map(|beat| format!("its last heartbeat was at {beat:.0}")),
    }
}

fn named(all: &[Member], patterns: &[String]) -> Result<Vec<Member>> {
    let mut taken = BTreeSet::new();
    let mut members = Vec::new();
    for written in patterns.iter().map(|pattern| pattern.trim()) {
        let pattern = glob::Pattern::new(written).map_err(|error| {
            Failure::bad_input(format!("{written} is not a pattern: {}.", error.msg))
        })?;
        let matching: Vec<_> = all.iter().filter(|it| pattern.matches(it.name())).collect();
        if matching.is_empty() {
            let fix = match text::closest(written, all.iter().map(Member::name)) {
                Some(likely) => format!("Did you mean {likely}?"),
                None => "See its clusters with:\n  hubwright get clusters".to_owned(),
            };
            return Err(Failure::bad_input(format!("The hub has no cluster {written}.")).fix(fix));
        }
        members.extend(
            matching
                .into_iter()
                .filter(|it| taken.insert(it.name()))
                .cloned(),
        );
    }
    Ok(members)
}

/// A Placement drops a cluster that goes offline. One that had the install by this Placement still counts.
async fn placed(hub: &Cluster, written: &str, selected: &mut Selected) -> Result<()> {
    let (namespace, name) = find_placement(hub, written).await?;
    let (found, chosen) = placement::await_decision(hub, &namespace, &name).await?;
    let placement = Placement(&found);
    let chosen: BTreeSet<String> = chosen.into_iter().collect();
    let notes = &mut selected.notes;
    notes.placement = Some(placement.path());

    let mut left = Vec::new();
    selected.members.retain(|member| {
        let note = notes.by_cluster.get(member.name());
        let was_chosen = note.is_some_and(|note| note.placement == notes.placement);
        let is_chosen = chosen.contains(member.name());
        if was_chosen && !is_chosen && member.offline.is_none() {
            left.push(member.name().to_owned());
        }
        is_chosen || (was_chosen && member.offline.is_some())
    });
    if !left.is_empty() {
        hub.events()
            .notice(not_chosen(placement, &notes.install, left));
    }

    if selected.members.is_empty() {
        return Err(Failure::from_finding(Exit::Refused, unsatisfied(placement)));
    }
    if placement.satisfaction().is_some_and(Condition::is_false) {
        hub.events().notice(Finding {
            cause: format!(
                "The placement {} has fewer clusters than it asks for.",
                placement.path()
            ),
            severity: Severity::MayHeal,
            fix: None,
            ..unsatisfied(placement)
        });
    }
    Ok(())
}

async fn find_placement(hub: &Cluster, written: &str) -> Result<(String, String)> {
    if let Some((namespace, name)) = written.split_once('/') {
        return Ok((namespace.to_owned(), name.to_owned()));
    }
    let all = hub.list_metadata(&PLACEMENTS, None, &Filter::ALL).await?;
    let namesakes: Vec<_> = all
        .iter()
        .filter(|it| it.name() == written)
        .map(Placement)
        .collect();
    let (message, choices) = match namesakes.as_slice() {
        [only] => return Ok((only.namespace().to_owned(), written.to_owned())),
        [] => (
            "The hub has no placement",
            all.iter().map(Placement).collect(),
        ),
        _ => ("The hub has more than one placement", namesakes),
    };
    let fix = match text::list(choices.into_iter().map(Placement::path), 8).as_str() {
        "" => {
            "Make one with hubwright create placement, or name the clusters with --clusters.".into()
        }
        paths => format!("Name one of {paths}."),
    };
    Err(Failure::bad_input(format!("{message} named {written}.")).fix(fix))
}

fn not_chosen(placement: Placement<'_>, install: &str, clusters: Vec<String>) -> Finding {
    let cause = format!(
        "{install} stays as it is on the clusters that the placement {} no longer chooses.",
        placement.path()
    );
    let command = text::shell_words(["uninstall", install, "--clusters", &clusters.join(",")]);
    Finding {
        clusters,
        ..Finding::note(FindingId::ClusterNotChosen, cause)
            .fix(format!("To remove it there:\n  hubwright {command}"))
    }
}
