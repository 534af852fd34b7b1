//! `proxy`: through the cluster-proxy add-on.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use futures::{StreamExt, stream};
use serde_json::json;
use tokio::io::AsyncBufReadExt;

use super::clusteradm::{is_the_name, no_kubectl};
use super::flags::{Clusters, go_switch};
use super::output::{connect_to_hub, with_failures};
use crate::cli::{Format, Session};
use crate::cluster::ocm_kinds::{CLUSTER_ADDONS, MANAGED_CLUSTERS};
use crate::cluster::{Cluster, Filter};
use crate::failure::{Exit, Failure, Result};
use crate::json::Json;
use crate::ocm;
use crate::ocm::proxy::{Account, Credentials, ProxyServer, Route};
use crate::report::{self, Output};
use crate::source::file;

const SIDE_BY_SIDE: usize = 8;

/// Reach the hub's clusters through the cluster-proxy add-on
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hubwright proxy health\n  hubwright proxy kubectl --cluster edge --sa viewer -- get nodes"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: ProxyAction,
}

#[derive(clap::Subcommand)]
enum ProxyAction {
    /// Probe the tunnel of each cluster, or of those that are named
    #[command(mut_args = go_switch, after_help = "Examples:\n  hubwright proxy health --clusters edge-1,edge-2")]
    Health(HealthArgs),
    /// Run kubectl on a cluster, as one of its ManagedServiceAccounts
    #[command(mut_args = go_switch, after_help = "Examples:\n  hubwright proxy kubectl --cluster edge --sa viewer -- get nodes")]
    Kubectl(KubectlArgs),
}

#[derive(clap::Args)]
struct HealthArgs {
    #[command(flatten)]
    clusters: Clusters,
    /// The proxy server; 127.0.0.1 stands for its pod, reached through the hub
    #[arg(long, value_name = "HOST", default_value_t = Route::default().host)]
    proxy_server_host: String,
    /// Its port for clients
    #[arg(long, value_name = "PORT", default_value_t = Route::default().port)]
    proxy_server_port: u16,
    /// Take the certificates from the hub's Secrets, unless files are given [default: true]
    #[arg(long, action = clap::ArgAction::SetTrue, default_value = "true")]
    in_cluster_proxy_cert_lookup: bool,
    /// The proxy server's CA
    #[arg(long, value_name = "FILE")]
    proxy_ca_cert: Option<PathBuf>,
    /// The client's certificate
    #[arg(long, value_name = "FILE")]
    proxy_cert: Option<PathBuf>,
    /// The client's key
    #[arg(long, value_name = "FILE")]
    proxy_key: Option<PathBuf>,
}

#[derive(clap::Args)]
struct KubectlArgs {
    #[command(flatten)]
    clusters: Clusters,
    /// The ManagedServiceAccount, in the cluster's namespace on the hub
    #[arg(long, value_name = "NAME")]
    sa: String,
    /// kubectl's arguments as one word, split at its spaces
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    args: Option<String>,
    /// Read kubectl's arguments line by line, until "exit"
    #[arg(short, long)]
    interactive_mode: bool,
    /// kubectl's arguments
    #[arg(last = true, value_name = "ARGUMENT")]
    words: Vec<String>,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let is_upstream = is_the_name(&session.program);
    let (route, credentials) = match &args.action {
        ProxyAction::Health(args) => (
            Route {
                host: args.proxy_server_host.clone(),
                port: args.proxy_server_port,
            },
            args.credentials()?,
        ),
        ProxyAction::Kubectl(_) => (Route::default(), None),
    };
    let hub = connect_to_hub(session).await?;
    let Some(server) = ProxyServer::find(&hub, route, credentials).await? else {
        let message = "Cluster-Proxy addon is not installed.";
        if is_upstream && matches!(args.action, ProxyAction::Health(_)) {
            return Ok(Output::text(message));
        }
        return Err(Failure::new(Exit::Failed, message)
            .fix("Install it:\n  hubwright install ocm-cluster-proxy"));
    };

    let mut output = match args.action {
        ProxyAction::Health(args) => health(&args.clusters.names(), &hub, &server, session).await?,
        ProxyAction::Kubectl(args) => kubectl(&args, &hub, &server, session).await?,
    };
    // clusteradm exits with 0 whatever a cluster or kubectl answers, and scripts read its output instead.
    if is_upstream {
        output.exit = Exit::Done;
    }
    Ok(output)
}

impl HealthArgs {
    fn credentials(&self) -> Result<Option<Credentials>> {
        match (&self.proxy_ca_cert, &self.proxy_cert, &self.proxy_key) {
            (None, None, None) if self.in_cluster_proxy_cert_lookup => Ok(None),
            (Some(ca), Some(certificate), Some(key)) => Ok(Some(Credentials {
                ca: file::read(ca)?,
                certificate: file::read(certificate)?,
                key: file::read(key)?,
            })),
            _ => Err(Failure::bad_input(
                "Give all of --proxy-ca-cert, --proxy-cert and --proxy-key.",
            )),
        }
    }
}

const HEALTH_COLUMNS: [&str; 5] = [
    "CLUSTER NAME",
    "INSTALLED",
    "AVAILABLE",
    "PROBED HEALTH",
    "LATENCY",
];

async fn health(
    names: &[String],
    hub: &Cluster,
    server: &ProxyServer,
    session: &Session,
) -> Result<Output> {
    let clusters = match names {
        [] => {
            hub.list_metadata(&MANAGED_CLUSTERS, None, &Filter::ALL)
                .await?
        }
        names => ocm::require_clusters(hub, names).await?,
    };
    let addons = ocm::all(
        hub,
        &CLUSTER_ADDONS,
        None,
        &Filter::fields("metadata.name=cluster-proxy"),
    )
    .await?;
    let probes = stream::iter(&clusters)
        .map(async |cluster| (cluster.name(), server.probe(cluster.name()).await));
    let probes: Vec<_> = probes.buffered(SIDE_BY_SIDE).collect().await;

    let (mut rows, mut entries, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for (name, probe) in probes {
        let addon = addons.iter().find(|addon| addon.namespace() == Some(name));
        let is_available = addon.is_some_and(|addon| addon.condition_is("Available", "True"));
        let latency = probe.as_ref().ok().map(std::time::Duration::as_millis);
        entries.push(json!({"name": name, "installed": addon.is_some(), "available": is_available, "healthy": probe.is_ok(), "milliseconds": latency}));

        let [installed, available] =
            [addon.is_some(), is_available].map(|holds| if holds { "True" } else { "False" });
        let probed = if probe.is_ok() { "True" } else { "Unknown" };
        let latency = latency.map_or("<none>".to_owned(), |millis| format!("{millis}ms"));
        rows.push(
            [name, installed, available, probed, &latency]
                .map(str::to_owned)
                .to_vec(),
        );
        failures.extend(
            probe
                .err()
                .map(|failure| (format!("cluster {name}"), failure)),
        );
    }

    let table = report::table(&HEALTH_COLUMNS, rows);
    let mut output = with_failures(session, table.clone(), failures)?.with("clusters", entries);
    // Scripts read the table, so the causes go to the other stream.
    if !output.findings.is_empty() {
        session.reporter.say(&report::describe(&output.findings));
    }
    output.text = table;
    Ok(output)
}

async fn kubectl(
    args: &KubectlArgs,
    hub: &Cluster,
    server: &ProxyServer,
    session: &Session,
) -> Result<Output> {
    let clusters = args.clusters.required()?;
    let [cluster] = clusters.as_slice() else {
        return Err(Failure::bad_input(
            "kubectl runs on one cluster. Name only one.",
        ));
    };
    if session.globals.dry_run {
        return Err(Failure::bad_input(
            "--dry-run is kubectl's to do. Put it among its arguments.",
        ));
    }
    ocm::require_clusters(hub, &clusters).await?;
    let account = Account::read(hub, cluster, &args.sa).await?;

    let scratch = file::scratch()?;
    let kubeconfig = scratch.path().join("kubeconfig");
    let running = server.offering(cluster, async |address| {
        file::write(
            &kubeconfig,
            account.kubeconfig(address).to_string().as_bytes(),
        )?;
        if args.interactive_mode {
            return converse(&kubeconfig, session).await;
        }
        let split = args.args.iter().flat_map(|words| words.split_whitespace());
        let words: Vec<&str> = split.chain(args.words.iter().map(String::as_str)).collect();
        run_kubectl(&kubeconfig, &words, session).await
    });
    running.await?
}

async fn converse(kubeconfig: &Path, session: &Session) -> Result<Output> {
    session
        .reporter
        .say("Please enter the kubectl command and use \"exit\" to quit the interactive mode");
    let mut lines = tokio::io::BufReader::new(tokio::io::stdin()).lines();
    while let Ok(Some(line)) = lines.next_line().await
        && line.trim() != "exit"
    {
        run_kubectl(
            kubeconfig,
            &Vec::from_iter(line.split_whitespace()),
            session,
        )
        .await?;
    }
    Ok(Output::default())
}

/// It has this process's streams, unless its output belongs in the JSON document.
async fn run_kubectl(kubeconfig: &Path, words: &[&str], session: &Session) -> Result<Output> {
    let mut command = tokio::process::Command::new("kubectl");
    command
        .args(words)
        .env("KUBECONFIG", kubeconfig)
        .kill_on_drop(true);
    if session.globals.output == Some(Format::Json) {
        command.stdout(Stdio::piped());
    } else if is_the_name(&session.program) {
        command.stderr(std::io::stdout());
    }

    let child = command.spawn().map_err(|error| no_kubectl(&error))?;
    let ended = child
        .wait_with_output()
        .await
        .map_err(|error| no_kubectl(&error))?;
    let exit = if ended.status.success() {
        Exit::Done
    } else {
        Exit::Failed
    };
    Ok(Output {
        exit,
        ..Output::default()
    }
    .with("stdout", String::from_utf8_lossy(&ended.stdout))
    .with("kubectlExitCode", ended.status.code()))
}
