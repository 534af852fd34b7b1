//! `hubwright runner`: what a hub starts on a managed cluster. It gets its order and its permissions, and runs it.

use std::sync::Arc;

use super::cargo;
use super::task::{Order, Subject, Task};
use crate::cli::session::Membership;
use crate::cli::{Session, install};
use crate::cluster::{Cluster, Endpoint};
use crate::event::Events;
use crate::failure::{Exit, Failure, Result};
use crate::plan::Plan;
use crate::release::{Record, store};
use crate::report::{self, Output};
use crate::rollout::Outcome;
use crate::rollout::runner::{Address, Mailbox, Needs, Use};
use crate::stack::InstallId;

/// Each round may show a further read: a record leads to its history, a chart's `lookup` to the next.
const MOST_ROUNDS: usize = 8;

/// Carry out a hub's order. A hub starts this in a pod
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hubwright install app.yaml --context hub --clusters edge")]
pub(in crate::cli) struct Args {
    /// Where its order is, as JSON
    address: String,
}

pub(in crate::cli) async fn run(args: Args, session: &Session) -> Result<Output> {
    let address: Address =
        serde_json::from_str(&args.address).map_err(|_| Mailbox::unreadable())?;
    let mut endpoint = session.kubeconfigs()?.endpoint(None)?;
    // The pod's own namespace is no place for a stack.
    endpoint.namespace = "default".into();
    endpoint.names_namespace = false;

    let mailbox = Mailbox::new(session.connect_to(endpoint.clone()).await?, address.clone());
    if mailbox.is_used().await? {
        return Err(Failure::new(
            Exit::Failed,
            "Its first pod was deleted while it ran.",
        ));
    }
    let serving = async {
        let runner = Runner::open(session, &mailbox, endpoint).await?;
        runner.serve(&address).await
    };
    let outcome = mailbox
        .reporting(async { serving.await.unwrap_or_else(Outcome::from) })
        .await?;
    Ok(Output::text(format!(
        "{}\n{}",
        outcome.headline(),
        report::describe(&outcome.findings)
    )))
}

struct Runner<'a> {
    session: &'a Session,
    mailbox: &'a Mailbox,
    task: Task,
    member: Membership,
}

impl<'a> Runner<'a> {
    async fn open(session: &'a Session, mailbox: &'a Mailbox, endpoint: Endpoint) -> Result<Self> {
        let mut parcel = mailbox.parcel().await?;
        let Order { task, brief } = parcel.value().ok_or_else(Mailbox::unreadable)?;
        let source = match task.subject() {
            Subject::Source(..) => Some(Arc::new(cargo::unpack(parcel, session).await?)),
            Subject::Install(_) => None,
        };
        let member = Membership {
            endpoint: endpoint.named(&brief.cluster.name),
            brief,
            source,
            confinement: Some(mailbox.confinement.clone()),
        };
        Ok(Self {
            session,
            mailbox,
            task,
            member,
        })
    }

    /// For the looks that come before the command. The command itself says whatever they would.
    fn quiet_session(&self) -> Session {
        self.session
            .for_member(self.member.clone(), Events::unheard())
    }

    async fn serve(&self, address: &Address) -> Result<Outcome> {
        if address.is_catching_up() && self.has_changed_since_order(&address.install).await? {
            return Ok(Outcome::ended(
                Exit::Done,
                "The install has changed since this order was left, and stays as it is.",
            ));
        }

        let lacks_namespace = self.obtain_permissions().await?;
        let installing = match &self.task {
            Task::Install(args) if !self.member.brief.dry_run => Some(args),
            _ => None,
        };
        if let Some(args) = installing.filter(|_| lacks_namespace) {
            self.make_namespaces(args).await?;
            self.obtain_permissions().await?;
        }

        let running =
            self.task
                .clone()
                .outcome(self.session, self.member.clone(), self.mailbox.events());
        let mut outcome = running.await;
        if outcome.is_bad() {
            outcome.notices.extend(self.mailbox.unread());
        }
        let id = outcome
            .details
            .get("install")
            .filter(|_| installing.is_some());
        if let Some(id) = id.and_then(|id| serde_json::from_value::<InstallId>(id.clone()).ok()) {
            // Without a key it only misses a rollout while it is offline, and the hub says so then.
            let _ = self.mailbox.store_key(&id).await;
        }
        Ok(outcome)
    }

    async fn has_changed_since_order(&self, install: &str) -> Result<bool> {
        self.mailbox.list_namespaces().await?;
        let session = self.quiet_session();
        let record = store::unique(&session.connect().await?, session.namespace(), install).await?;
        let Some((record, rollout)) = record.zip(session.author().rollout) else {
            return Ok(true);
        };
        let mut revisions = record.history.iter();
        Ok(record.state == crate::release::State::Uninstalled
            || revisions.any(|it| it.time > rollout.began))
    }

    /// Says whether some are for a namespace that does not exist, and so could not be had.
    async fn obtain_permissions(&self) -> Result<bool> {
        self.mailbox.list_namespaces().await?;
        let session = self.quiet_session();
        let cluster = session.connect().await?;
        let confinement = &self.mailbox.confinement;
        confinement.take_refused_reads();

        let mut lacks_namespace = false;
        for _ in 0..MOST_ROUNDS {
            let mut needs = Needs::new(&cluster, self.usage()).await?;
            let looked = self.look(&mut needs, &cluster, &session).await;
            let refused = confinement.take_refused_reads();
            let saw_everything = refused.is_empty();
            needs.permissions.extend(refused);
            lacks_namespace = needs.permissions.iter().any(|it| confinement.is_moot(it));

            let has_more = self.mailbox.obtain(needs.permissions).await?;
            if saw_everything || !has_more {
                looked?;
                break;
            }
        }
        Ok(lacks_namespace)
    }

    fn usage(&self) -> Use {
        match &self.task {
            Task::Status(_) | Task::Survey(_) => Use::Read,
            Task::Uninstall(args) if args.purge => Use::Purge,
            _ => Use::Write,
        }
    }

    /// Notes what the source and the record need, as far as they can be read so far.
    async fn look(&self, needs: &mut Needs, cluster: &Cluster, session: &Session) -> Result<()> {
        let records = match self.task.subject() {
            Subject::Install(name) => {
                Vec::from_iter(store::unique(cluster, session.namespace(), name).await?)
            }
            Subject::Source(source, _) => {
                let plan =
                    Plan::arranged(cluster, source.load(session, Some(cluster)).await?).await?;
                needs.add_plan(&plan);
                records_of(cluster, &plan).await?
            }
        };

        let target = match &self.task {
            Task::Rollback(args) => args.revision,
            _ => None,
        };
        for record in &records {
            needs.add_record(cluster, record).await?;
            if self.usage() != Use::Read {
                needs.add_history(cluster, record, target).await;
            }
        }
        Ok(())
    }

    /// Only after preflight, so that a refusal still writes nothing.
    async fn make_namespaces(&self, args: &install::Args) -> Result<()> {
        let session = self.quiet_session();
        let (cluster, stack, _) = install::load(args, &session).await?;
        let prepared =
            crate::install::prepare(&cluster, stack, &args.engine_options(&session)).await?;
        prepared.make_namespaces(&cluster).await
    }
}

async fn records_of(cluster: &Cluster, plan: &Plan) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for install in &plan.installs {
        records.extend(match install.chart {
            Some(_) => store::read_chart(cluster, &install.id).await?,
            None => store::read(cluster, &install.id).await?,
        });
    }
    Ok(records)
}
