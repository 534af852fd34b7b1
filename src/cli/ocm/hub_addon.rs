//! `install hub-addon` and `uninstall hub-addon`: clusteradm's names for the catalog's add-ons.

use std::path::PathBuf;

use super::flags::{EngineArgs, go_switch};
use super::output::{connect_to_hub, preview, said, save_manifests, writable};
use super::stack;
use crate::cli::{Session, changes};
use crate::cluster::ocm_kinds::{ADDONS, CLUSTER_ADDONS};
use crate::cluster::{Cluster, Filter};
use crate::deletion::ocm::works as decide;
use crate::deletion::{Intent, names};
use crate::failure::{Exit, Failure, Result};
use crate::install::{self, Summary};
use crate::json::Json;
use crate::ocm::input::{self, InputFile};
use crate::ocm::operator::bundle_tag;
use crate::release::{Record, State, store};
use crate::report::Output;
use crate::{ocm, wait};

const POLICY: &str = "governance-policy-framework";
const NAMES: [&str; 5] = [
    "argocd",
    "argocd-agent",
    POLICY,
    "cluster-proxy",
    "managed-serviceaccount",
];

#[derive(clap::Args)]
struct Names {
    /// The add-ons
    #[arg(long, value_name = "NAME", value_delimiter = ',', required = true, value_parser = NAMES)]
    names: Vec<String>,
}

/// Install add-ons on the hub. Each is the catalog's entry ocm-NAME
#[derive(clap::Args)]
#[command(mut_args = go_switch, after_help = "Examples:\n  hubwright install hub-addon --names governance-policy-framework --wait")]
pub(crate) struct Install {
    #[command(flatten)]
    which: Names,
    /// Return only when they work
    #[arg(long)]
    wait: bool,
    /// Accepted as clusteradm does; the namespace is always made if it is absent
    #[arg(long)]
    create_namespace: bool,
    /// The version of OCM, which decides that of the policy framework
    #[arg(long, value_name = "VERSION", value_parser = bundle_tag)]
    bundle_version: Option<String>,
    /// A JSON file whose key "policy_addon" gives the policy framework's tag
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    bundle_version_overrides: Option<InputFile>,
    /// Also write the manifests to a file
    #[arg(long, value_name = "FILE", value_parser = writable)]
    output_file: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineArgs,
}

/// Remove add-ons from the hub, once no cluster has them enabled
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright uninstall hub-addon --names governance-policy-framework"
)]
pub(crate) struct Uninstall {
    #[command(flatten)]
    which: Names,
}

/// Argo CD's charts have their namespace written in them.
fn namespace_of<'a>(name: &str, session: &'a Session) -> Option<&'a str> {
    if name.starts_with("argocd") {
        Some("argocd")
    } else {
        session.namespace()
    }
}

impl Install {
    /// The tag of the policy framework's images, if one was asked for.
    fn policy_tag(&self) -> Result<Option<String>> {
        if let Some(file) = &self.bundle_version_overrides {
            let tags: serde_json::Value = serde_json::from_str(&file.text).map_err(|error| {
                Failure::bad_input(format!("{} is not JSON: {error}.", file.name))
            })?;
            if let Some(tag) = tags.at("policy_addon").as_str() {
                return Ok(Some(tag.to_owned()));
            }
        }
        let tag = self.bundle_version.as_deref().map(|bundle| match bundle {
            "latest" => "latest",
            "v1.1.0" => "v0.16.0",
            "v1.1.1" | "v1.1.3" => "v0.17.0",
            _ => "v0.18.0",
        });
        Ok(tag.map(str::to_owned))
    }
}

pub(super) async fn install(args: Install, session: &Session) -> Result<Output> {
    let tag = args.policy_tag()?;
    let mut run = args.engine.into_run(session);
    run.wait = args.wait;
    let hub = connect_to_hub(session).await?;

    let mut objects = Vec::new();
    let mut lines = Vec::new();
    for name in &args.which.names {
        let mut request = stack::request_for(format!("catalog:ocm-{name}"), session);
        request.namespace = namespace_of(name, session).map(str::to_owned);
        if name == POLICY {
            request
                .values
                .set_string
                .extend(tag.iter().map(|tag| format!("tag={tag}")));
        }
        objects.extend(stack::install(&request, &hub, &run, session).await?);
        lines.push(format!(
            "Installing built-in {name} add-on to the Hub cluster..."
        ));
    }

    save_manifests(args.output_file.as_deref(), &objects)?;
    let mut output = said(session, lines);
    output.text.insert_str(0, &preview(session, &objects));
    Ok(output)
}

pub(super) async fn uninstall(args: Uninstall, session: &Session) -> Result<Output> {
    let hub = connect_to_hub(session).await?;
    let enabled = ocm::all(&hub, &CLUSTER_ADDONS, None, &Filter::ALL).await?;
    let mut lines = Vec::new();
    for name in &args.which.names {
        let Some(record) = find(&hub, name, session).await? else {
            lines.push(format!("The built-in {name} add-on is not installed."));
            continue;
        };
        let definitions = record
            .objects
            .iter()
            .filter(|entry| entry.key.kind == ADDONS.kind);
        let addons: Vec<&str> = definitions.map(|entry| entry.key.name.as_str()).collect();
        decide::require_disabled(&record.id, &addons, &enabled)?;

        let mut uninstall = install::Uninstall::plan(&hub, record, Intent::Uninstall).await?;
        let summary = Summary::of_removal(&uninstall.removal);
        changes::guard_ocm(&hub, &summary).await?;
        if session.globals.dry_run {
            summary.announce(&hub);
            hub.events().say(&summary.lines());
        } else {
            uninstall.run(&hub, wait::Options::default()).await?;
            hub.events()
                .say(&names::of_kept("kept", &uninstall.removal.kept));
        }
        lines.push(format!(
            "Uninstalling built-in {name} add-on from the Hub cluster..."
        ));
    }
    Ok(said(session, lines))
}

/// Our own install, or else the Helm release that clusteradm or the add-on's guide makes.
async fn find(hub: &Cluster, name: &str, session: &Session) -> Result<Option<Record>> {
    let release = match name {
        "argocd" => "argocd-pull-integration",
        "argocd-agent" => "argocd-agent-addon",
        other => other,
    };
    for install in [&format!("ocm-{name}"), release] {
        let found = store::unique(hub, namespace_of(name, session), install).await?;
        if let Some(record) = found.filter(|record| record.state != State::Uninstalled) {
            return Ok(Some(record));
        }
    }

    let definition = if name == "argocd-agent" {
        release
    } else {
        name
    };
    if hub.get(&ADDONS, None, definition).await?.is_none() {
        return Ok(None);
    }
    let message = format!("The hub has {name}, but no record says which objects are its own.");
    Err(Failure::new(Exit::Refused, message).fix(format!(
        "If it is in another namespace, name that with -n. Otherwise take it over first:\n  \
        hubwright install hub-addon --names {name} --take-over"
    )))
}
