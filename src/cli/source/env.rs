//! The cluster and the terminal, as rendering sees them.

use futures::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::cli::Session;
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::event::Events;
use crate::failure::{Exit, Failure, Result};
use crate::ocm::fleet::name_for;
use crate::redact;
use crate::release::{Record, State, store};
use crate::render::{ClusterInfo, Fact, Question, Recorded, RenderEnv, Unless};
use crate::source::RunContext;
use crate::stack::SourceForm;

pub(super) struct CliEnv<'a> {
    pub session: &'a Session,
    pub cluster: Option<&'a Cluster>,
}

/// Of an install that was uninstalled, only the values still count.
fn recorded(record: Record) -> Recorded {
    let is_installed = record.state != State::Uninstalled;
    let ever_succeeded = is_installed && record.ever_succeeded;
    // An install from before there was any history gets a first revision from its live objects.
    let revision = record
        .history
        .last()
        .map_or(ever_succeeded.into(), |last| last.number.into());
    let entries = record
        .objects
        .into_iter()
        .filter(|entry| is_installed && !entry.orphaned);
    Recorded {
        namespace: record.id.namespace,
        values: record.values,
        components: entries.map(|entry| entry.component).collect(),
        ever_succeeded,
        charts: record.charts,
        revision,
        source: record.source,
        used: record.provenance.map(|provenance| provenance.used),
    }
}

impl RunContext for CliEnv<'_> {
    fn deadline(&self) -> Deadline {
        self.session.deadline()
    }

    fn events(&self) -> Events {
        self.session.events()
    }
}

impl CliEnv<'_> {
    /// A cluster by itself has the name that it would have under `--contexts`.
    fn info(&self, cluster: &Cluster) -> ClusterInfo {
        match self.session.brief() {
            Some(brief) => brief.cluster.clone(),
            None => ClusterInfo {
                name: name_for(&cluster.endpoint().context).unwrap_or_default(),
                ..ClusterInfo::default()
            },
        }
    }

    fn configured_namespace(&self) -> Option<String> {
        let context = self.session.globals.context.as_deref();
        Some(
            self.session
                .kubeconfigs()
                .ok()?
                .endpoint(context)
                .ok()?
                .namespace,
        )
    }
}

impl RenderEnv for CliEnv<'_> {
    /// With the deadline as it is now, since time at a prompt does not count.
    fn cluster(&self) -> Option<Cluster> {
        self.cluster.map(|cluster| cluster.until(self.deadline()))
    }

    fn default_namespace(&self) -> String {
        match self.cluster {
            Some(cluster) => cluster.endpoint().namespace.clone(),
            None => self
                .configured_namespace()
                .unwrap_or_else(|| "default".into()),
        }
    }

    fn records<'a>(
        &'a self,
        namespace: Option<&'a str>,
        name: &'a str,
        form: SourceForm,
    ) -> LocalBoxFuture<'a, Result<Vec<Recorded>>> {
        Box::pin(async move {
            let Some(cluster) = self.cluster() else {
                return Ok(Vec::new());
            };
            let found = match form {
                SourceForm::Chart => store::find_charts(&cluster, namespace, Some(name)).await,
                _ => store::find(&cluster, namespace, Some(name)).await,
            };
            match found {
                // A record elsewhere that is forbidden or unreadable must not stop this install.
                Err(Failure {
                    exit: Exit::Failed | Exit::Refused,
                    ..
                }) if namespace.is_none() => Ok(Vec::new()),
                found => Ok(found?.into_iter().map(recorded).collect()),
            }
        })
    }

    fn fact(&self, fact: Fact) -> LocalBoxFuture<'_, Result<Value>> {
        Box::pin(async move {
            let Some(cluster) = self.cluster() else {
                return Ok(fact.unknown());
            };
            Ok(match fact {
                Fact::Version => cluster.version().into(),
                Fact::Distribution => cluster.distribution().await?.into(),
                Fact::PodCidr => cluster.pod_cidr().await?.unwrap_or_default().into(),
                Fact::Name => self.info(&cluster).name.into(),
                Fact::Labels => json!(self.info(&cluster).labels),
                Fact::Claims => json!(self.info(&cluster).claims),
                Fact::Apis => {
                    let discovery = cluster.discovery().await?;
                    discovery
                        .served
                        .iter()
                        .map(|served| served.resource.full_name())
                        .collect()
                }
            })
        })
    }

    fn has<'a>(&'a self, what: &'a Unless) -> LocalBoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let Some(cluster) = self.cluster() else {
                return Ok(false);
            };
            let mut holds = !what.network || cluster.has_pod_network().await?;
            if let Some(object) = &what.exists {
                holds = holds && cluster.has_object(object).await?;
            }
            if let Some(api) = &what.api {
                holds = holds && cluster.api_works(api).await?;
            }
            Ok(holds)
        })
    }

    fn ask(&self, question: &Question<'_>) -> Option<Result<String>> {
        let takes_default = question.default.is_some() && self.session.globals.yes;
        if takes_default || !self.session.can_prompt() {
            None
        } else if question.is_secret {
            Some(self.session.ask_secret(question.text))
        } else {
            Some(self.session.ask(question.text, question.default))
        }
    }

    fn conceal(&self, secret: &str) {
        redact::remember(secret);
    }
}
