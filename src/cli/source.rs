//! The arguments that name a stack, shared by every command that takes a SOURCE.

use std::path::PathBuf;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::Session;
use super::session::dns_label;
use crate::cluster::Cluster;
use crate::deadline::Deadline;
use crate::event::Events;
use crate::failure::{Exit, Result};
use crate::redact;
use crate::release::store;
use crate::release::{Record, State};
use crate::render::{
    self, Downloads, Fact, Loaded, Purpose, Recorded, RenderEnv, Request, Setting, Unless,
};
use crate::stack::Stack;

#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct SourceArgs {
    /// A file, folder, URL, archive, kustomize tree, Helm chart, bundle, catalog name, or - for standard input
    #[arg(value_name = "SOURCE", required = true, value_hint = clap::ValueHint::AnyPath)]
    sources: Vec<String>,
    /// Read the folders below a folder too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// The install's name [default: the bundle's, chart's or file's]
    #[arg(long, value_name = "NAME", value_parser = dns_label)]
    name: Option<String>,
    /// Set a value of a bundle or chart
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Values")]
    set: Vec<String>,
    /// Set a value to a file's exact text
    #[arg(long, value_name = "KEY=FILE", help_heading = "Values")]
    set_file: Vec<String>,
    /// Read values from a YAML file
    #[arg(long, value_name = "FILE", help_heading = "Values")]
    values: Vec<PathBuf>,
    /// Forget the values and the registry of earlier runs; generated values stay
    #[arg(long, help_heading = "Values")]
    reset_values: bool,
    /// Take only these components of a bundle
    #[arg(
        long,
        value_name = "COMPONENT",
        value_delimiter = ',',
        help_heading = "Sources"
    )]
    only: Vec<String>,
    /// Leave these components of a bundle as they are
    #[arg(
        id = "skip_components",
        long = "skip",
        value_name = "COMPONENT",
        value_delimiter = ',',
        help_heading = "Sources"
    )]
    skip: Vec<String>,
    /// Refuse the file or download unless it has this digest
    #[arg(long, value_name = "DIGEST", value_parser = digest, help_heading = "Sources")]
    sha256: Option<String>,
    /// The Helm repository that has the chart named as SOURCE
    #[arg(long, value_name = "URL", help_heading = "Sources")]
    chart_repo: Option<String>,
    /// The version of a chart from a repository or an oci:// address
    #[arg(long, value_name = "VERSION", help_heading = "Sources")]
    chart_version: Option<String>,
    /// Download from here instead, under HOST/PATH of each address
    #[arg(
        long,
        value_name = "URL|DIR",
        env = "HUBWRIGHT_SOURCE_MIRROR",
        hide_env_values = true,
        help_heading = "Sources"
    )]
    source_mirror: Option<String>,
    /// Trust this CA for downloads, besides the system's
    #[arg(
        long,
        value_name = "FILE",
        env = "HUBWRIGHT_SOURCE_CA_FILE",
        hide_env_values = true,
        help_heading = "Sources"
    )]
    source_ca_file: Option<PathBuf>,
    /// Pull every image from REGISTRY/HOST/PATH
    #[arg(long, value_name = "REGISTRY", value_parser = crate::text::parse_registry, help_heading = "Images")]
    image_registry: Option<String>,
    /// A Docker config.json, to make the pull secret from
    #[arg(long, value_name = "FILE", help_heading = "Images")]
    image_pull_credential_file: Option<PathBuf>,
}

fn digest(text: &str) -> Result<String, &'static str> {
    let digits = text.trim_start_matches("sha256:");
    let is_digest = digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest
        .then(|| digits.to_owned())
        .ok_or("it must be 64 hexadecimal digits, as sha256sum prints")
}

impl SourceArgs {
    /// For a command that takes its sources in another way, such as `-f`.
    pub fn of(sources: Vec<String>, recursive: bool) -> Self {
        let source_mirror = std::env::var("HUBWRIGHT_SOURCE_MIRROR").ok();
        let source_ca_file = std::env::var_os("HUBWRIGHT_SOURCE_CA_FILE").map(PathBuf::from);
        Self {
            sources,
            recursive,
            source_mirror,
            source_ca_file,
            ..Self::default()
        }
    }

    pub(super) fn one_by_one(&self) -> impl Iterator<Item = Self> {
        self.sources.iter().map(|source| Self {
            sources: vec![source.clone()],
            ..self.clone()
        })
    }

    /// With no cluster, nothing is skipped by `unless` and nothing is recalled from a record.
    pub async fn load(&self, session: &Session, cluster: Option<&Cluster>) -> Result<Stack> {
        Ok(self
            .load_for(Purpose::Install, None, session, cluster)
            .await?
            .stack)
    }

    pub(super) async fn load_for(
        &self,
        purpose: Purpose,
        save_to: Option<PathBuf>,
        session: &Session,
        cluster: Option<&Cluster>,
    ) -> Result<Loaded> {
        let mirror = self
            .source_mirror
            .clone()
            .filter(|mirror| !mirror.is_empty());
        let request = Request {
            sources: self.sources.clone(),
            recursive: self.recursive,
            name: self.name.clone(),
            namespace: session.namespace().map(str::to_owned),
            settings: self.settings()?,
            reset_values: self.reset_values,
            whole_maps: false,
            only: self.only.clone(),
            skip: self.skip.clone(),
            sha256: self.sha256.clone(),
            chart_repo: self.chart_repo.clone(),
            chart_version: self.chart_version.clone(),
            image_registry: self.image_registry.clone(),
            pull_credentials: self.image_pull_credential_file.clone(),
            downloads: Downloads {
                mirror,
                ca_file: self.source_ca_file.clone(),
                save_to,
            },
            purpose,
        };
        render::load(&request, &CliEnv { session, cluster })
            .boxed_local()
            .await
    }

    /// Weakest first.
    fn settings(&self) -> Result<Vec<Setting>> {
        let mut settings = Vec::new();
        for file in &self.values {
            settings.extend(Setting::from_values_file(file)?);
        }
        let given = self
            .set
            .iter()
            .map(|argument| Setting::from_argument("--set", argument));
        for setting in given.chain(
            self.set_file
                .iter()
                .map(|argument| Setting::from_file(argument)),
        ) {
            settings.push(setting?);
        }
        Ok(settings)
    }
}

struct CliEnv<'a> {
    session: &'a Session,
    cluster: Option<&'a Cluster>,
}

impl CliEnv<'_> {
    /// With the deadline as it is now, since time at a prompt does not count.
    fn cluster(&self) -> Option<Cluster> {
        self.cluster.map(|cluster| cluster.until(self.deadline()))
    }
}

/// Of an install that was uninstalled, only the values still count.
fn recorded(record: Record) -> Recorded {
    let installed = record.state != State::Uninstalled;
    let entries = record
        .objects
        .into_iter()
        .filter(|entry| installed && !entry.orphaned);
    Recorded {
        namespace: record.id.namespace,
        values: record.values,
        components: entries.map(|entry| entry.component).collect(),
        source: record.source,
        used: record.provenance.map(|provenance| provenance.used),
        ever_succeeded: installed && record.ever_succeeded,
    }
}

impl RenderEnv for CliEnv<'_> {
    fn default_namespace(&self) -> String {
        let configured = || {
            self.session
                .kubeconfigs()
                .ok()?
                .endpoint(self.session.globals.context.as_deref())
                .ok()
        };
        self.cluster
            .map(|cluster| cluster.endpoint().clone())
            .or_else(configured)
            .map_or("default".into(), |endpoint| endpoint.namespace)
    }

    fn records<'a>(
        &'a self,
        namespace: Option<&'a str>,
        name: &'a str,
    ) -> LocalBoxFuture<'a, Result<Vec<Recorded>>> {
        Box::pin(async move {
            let Some(cluster) = self.cluster() else {
                return Ok(Vec::new());
            };
            match store::find(&cluster, namespace, Some(name)).await {
                // A record elsewhere that is forbidden or unreadable must not stop this install.
                Err(failure)
                    if namespace.is_none()
                        && matches!(failure.exit, Exit::Failed | Exit::Refused) =>
                {
                    Ok(Vec::new())
                }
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
                Fact::Apis => cluster
                    .discovery()
                    .await?
                    .served
                    .iter()
                    .map(|served| served.resource.full_name())
                    .collect(),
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

    fn helm_arguments(&self) -> LocalBoxFuture<'_, Result<Vec<String>>> {
        Box::pin(async move {
            let Some(cluster) = self.cluster() else {
                return Ok(Vec::new());
            };
            let mut apis = std::collections::BTreeSet::new();
            for resource in cluster
                .discovery()
                .await?
                .served
                .iter()
                .map(|served| &served.resource)
            {
                apis.extend([
                    format!("{}/{}", resource.api_version(), resource.kind),
                    resource.api_version(),
                ]);
            }
            let globals = &self.session.globals;
            let mut arguments = vec!["--dry-run=server".to_owned()];
            arguments.extend(
                globals
                    .kubeconfig
                    .iter()
                    .map(|file| format!("--kubeconfig={}", file.display())),
            );
            arguments.extend(
                globals
                    .context
                    .iter()
                    .map(|context| format!("--kube-context={context}")),
            );
            // Helm 4 asks the cluster for these itself, and Helm 3 does not.
            arguments.extend(
                Some(cluster.version())
                    .filter(|version| !version.is_empty())
                    .map(|version| format!("--kube-version={version}")),
            );
            arguments.extend(apis.iter().map(|api| format!("--api-versions={api}")));
            Ok(arguments)
        })
    }

    fn ask(&self, question: &str, default: Option<&str>, secret: bool) -> Option<Result<String>> {
        let session = self.session;
        // --yes takes every default.
        let asks = session.can_prompt() && !(default.is_some() && session.globals.yes);
        asks.then(|| {
            if secret {
                session.ask_secret(question)
            } else {
                session.ask(question, default)
            }
        })
    }

    fn conceal(&self, secret: &str) {
        redact::remember(secret);
    }

    fn deadline(&self) -> Deadline {
        self.session.deadline()
    }

    fn events(&self) -> Events {
        self.session.events()
    }
}

/// For commands that read the cluster only when told to.
pub(super) async fn connect_if(online: bool, session: &Session) -> Result<Option<Cluster>> {
    if online {
        session.connect().await.map(Some)
    } else {
        Ok(None)
    }
}
