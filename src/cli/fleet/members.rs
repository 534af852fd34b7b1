//! The clusters of a run, what they are sent, and the way to each.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::cargo;
use super::task::{Order, Subject, Task};
use crate::cli::Session;
use crate::cli::fleet_flags::FleetArgs;
use crate::cli::package::Opened;
use crate::cli::session::{Brief, Membership};
use crate::cluster::{Cluster, Kubeconfigs};
use crate::event::Events;
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::ocm::fleet::Selection;
use crate::release::Rollout;
use crate::render::{Captured, ClusterInfo, ClusterValues, Given};
use crate::rollout::hub::{self, Courier, Errand, Notes, Pending, RunnerOptions};
use crate::rollout::{Detail, Member, Outcome, Pass, message};
use crate::text;

const PARALLEL_CONTEXTS: usize = 10;
const PARALLEL_RUNNERS: usize = 100;
/// The most that the parcels under way may take of the hub's etcd.
const BYTES_UNDER_WAY: usize = 32 << 20;

pub(super) struct Fleet<'a> {
    pub session: &'a Session,
    /// The install's.
    pub name: String,
    pub members: Vec<Member>,
    /// What all clusters are told alike.
    pub brief: Brief,
    pub package: Option<Opened>,
    source: Option<Arc<Captured>>,
    /// Those of `--cluster-values`, by cluster.
    values: BTreeMap<String, Given>,
    way: Way,
    parallel: usize,
}

enum Way {
    Contexts(Box<Kubeconfigs>),
    Hub(Box<Hub>),
}

struct Hub {
    cluster: Cluster,
    options: RunnerOptions,
    notes: Notes,
    /// The source, packed.
    cargo: Vec<u8>,
}

impl<'a> Fleet<'a> {
    /// Reads all that can be wrong with the command line, before any cluster is begun.
    pub async fn open(task: &Task, flags: &FleetArgs, session: &'a Session) -> Result<Self> {
        let (name, source, package) = match task.subject() {
            Subject::Install(name) => (name.to_owned(), None, None),
            Subject::Source(args, _) => {
                let (source, package) = args.capture(session).await?;
                (source.name.clone(), Some(Arc::new(source)), package)
            }
        };
        let (members, way) = match flags.choice_on_hub() {
            None => by_context(flags, session)?,
            Some(choice) => on_hub(&choice, flags.runner()?, &name, session).await?,
        };

        let mut fleet = Self {
            brief: Brief {
                namespace: session.namespace().map(str::to_owned),
                timeout: session.globals.timeout,
                dry_run: session.globals.dry_run,
                ..Brief::default()
            },
            parallel: match way {
                Way::Contexts(_) => flags.parallel.map_or(PARALLEL_CONTEXTS, usize::from),
                Way::Hub(_) => flags.parallel.map_or(PARALLEL_RUNNERS, usize::from),
            },
            values: BTreeMap::new(),
            session,
            name,
            members,
            package,
            source,
            way,
        };
        fleet.add_source(task)?;
        if let Way::Hub(hub) = &fleet.way {
            fleet.brief.author.user = hub.cluster.user_name().await;
        }
        Ok(fleet)
    }

    fn add_source(&mut self, task: &Task) -> Result<()> {
        let (Subject::Source(args, values), Some(source)) = (task.subject(), self.source.clone())
        else {
            return Ok(());
        };
        if let Some(path) = values {
            self.read_values(path)?;
        }
        if let Some(package) = self
            .package
            .as_ref()
            .filter(|_| !matches!(task, Task::Diff(_)))
        {
            self.brief.images = Some(package.images_in(args.image_registry())?);
        }

        let mut rollout = Rollout {
            id: source.digest(self.values.values()),
            began: jiff::Timestamp::now(),
            ..Rollout::default()
        };
        if let Way::Hub(hub) = &mut self.way {
            hub.cargo = cargo::pack(
                &source,
                self.package
                    .as_ref()
                    .map(|it| (it, args.registry_options())),
            )?;
            self.parallel = self.parallel.min(BYTES_UNDER_WAY / hub.cargo.len().max(1));
            rollout.began = hub.cluster.now();
        }
        self.brief.author.rollout = Some(rollout);
        Ok(())
    }

    fn read_values(&mut self, path: &Path) -> Result<()> {
        let values = ClusterValues::open(path)?;
        let mut without = Vec::new();
        for member in &self.members {
            self.values
                .insert(member.name().to_owned(), values.of(&member.cluster)?);
            if values.lacks(member.name()) {
                without.push(member.name().to_owned());
            }
        }

        if let Some(first) = without.first() {
            let cause = format!(
                "{} has no values for {}.",
                path.display(),
                text::count(without.len(), "cluster")
            );
            let fix =
                format!("If that is a slip, name each file after its cluster, as {first}.yaml.");
            self.session.events().notice(Finding {
                clusters: without,
                ..Finding::note(FindingId::ClusterValuesMissing, cause).fix(fix)
            });
        }
        Ok(())
    }

    pub fn everyone(&self) -> Vec<&Member> {
        self.members.iter().collect()
    }

    /// A pass over all clusters at once, which no failure halts.
    pub fn pass(&self, name: &'a str, detail: Detail) -> Pass<'a> {
        Pass {
            name,
            wave_ends: vec![self.members.len()],
            max_failures: usize::MAX,
            parallel: self.parallel,
            detail,
            events: self.session.events(),
            deadline: self.session.deadline(),
        }
    }

    pub fn order(&self, member: &Member, task: Task) -> Order {
        let brief = Brief {
            cluster: member.cluster.clone(),
            values: self.values.get(member.name()).cloned(),
            ..self.brief.clone()
        };
        Order { task, brief }
    }

    fn errand(&self) -> Option<Errand<'_>> {
        let Way::Hub(hub) = &self.way else {
            return None;
        };
        let default = self
            .source
            .as_ref()
            .and_then(|source| text::parse_duration(source.timeout.as_ref()?).ok());
        Some(Errand {
            hub: &hub.cluster,
            options: &hub.options,
            notes: &hub.notes,
            namespace: self.session.namespace(),
            timeout: self.session.deadline_or(default).allowed,
        })
    }

    /// On a hub, deletes the works that earlier runs have left.
    pub async fn tidy(&self, pending: Pending) -> Result<()> {
        match self.errand() {
            Some(errand) => errand.tidy(&self.members, pending).await,
            None => Ok(()),
        }
    }

    /// For one pass.
    pub fn carrier(&self) -> Carrier<'_> {
        Carrier {
            fleet: self,
            courier: self.errand().map(Courier::new),
        }
    }
}

fn by_context(flags: &FleetArgs, session: &Session) -> Result<(Vec<Member>, Way)> {
    if session.names_one_cluster() {
        let message = "--contexts names several clusters, so --context, --server, --user and --token cannot go with it.";
        return Err(Failure::bad_input(message).fix("For the clusters of a hub, use --clusters."));
    }
    let kubeconfigs = session.kubeconfigs()?;
    let selection = Selection {
        hub_context: None,
        contexts: flags.contexts.clone(),
        contexts_file: flags.contexts_file.clone(),
    };
    let chosen = selection.members(&kubeconfigs.contexts().collect::<Vec<_>>())?;
    let members = chosen.into_iter().map(|chosen| Member {
        cluster: ClusterInfo {
            name: chosen.name,
            ..ClusterInfo::default()
        },
        context: Some(chosen.context),
        offline: None,
    });
    Ok((members.collect(), Way::Contexts(Box::new(kubeconfigs))))
}

async fn on_hub(
    choice: &hub::Choice,
    options: RunnerOptions,
    install: &str,
    session: &Session,
) -> Result<(Vec<Member>, Way)> {
    let cluster = session.connect().await?;
    let selected = hub::select(&cluster, choice, install).await?;
    let hub = Hub {
        cluster,
        options,
        notes: selected.notes,
        cargo: Vec::new(),
    };
    Ok((selected.members, Way::Hub(Box::new(hub))))
}

/// Takes orders to the clusters.
pub(super) struct Carrier<'a> {
    fleet: &'a Fleet<'a>,
    courier: Option<Courier<'a>>,
}

impl Carrier<'_> {
    pub async fn carry(&self, member: &Member, order: Order, progress: Events) -> Outcome {
        let Some(courier) = &self.courier else {
            return self
                .run_here(member, order, progress)
                .await
                .unwrap_or_else(Outcome::from);
        };
        let outcome = courier
            .deliver(member, &self.parcel(&order), &progress)
            .await;
        if matches!(order.task, Task::Uninstall(_))
            && !order.brief.dry_run
            && outcome.has_succeeded()
        {
            courier.forget(member).await;
        }
        outcome
    }

    async fn run_here(&self, member: &Member, order: Order, progress: Events) -> Result<Outcome> {
        let Way::Contexts(kubeconfigs) = &self.fleet.way else {
            return Ok(Outcome::default());
        };
        let membership = Membership {
            brief: order.brief,
            endpoint: kubeconfigs.endpoint(member.context.as_deref())?,
            source: self.fleet.source.clone(),
            confinement: None,
        };
        Ok(order
            .task
            .outcome(self.fleet.session, membership, progress)
            .await)
    }

    /// Leaves the order on the hub for a cluster that is offline, and says whether that could be done.
    pub async fn leave(&self, member: &Member, order: &Order) -> Result<bool> {
        match &self.courier {
            Some(courier) => courier.leave_for(member, &self.parcel(order)).await,
            None => Ok(false),
        }
    }

    fn parcel(&self, order: &Order) -> Vec<u8> {
        let mut parcel = message::pack(order, &[]);
        if let (Subject::Source(..), Way::Hub(hub)) = (order.task.subject(), &self.fleet.way) {
            parcel.extend(&hub.cargo);
        }
        parcel
    }
}
