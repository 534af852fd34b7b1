use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::{EngineArgs, Session, clusteradm, go_switch, manifests, preview, save, writable};
use crate::cluster::Endpoint;
use crate::failure::Result;
use crate::ocm::hub::{self, HubOptions};
use crate::ocm::token;
use crate::report::Output;
use crate::text;

/// Make this cluster an Open Cluster Management hub, and print the command that joins it
#[derive(clap::Args)]
#[command(mut_args = go_switch, after_help = "\
Examples:
  hubwright init --wait
  hubwright init --wait --feature-gates ManagedClusterAutoApproval=true --output-join-command-file join.sh
  hubwright init --image-registry mirror.example/ocm --image-pull-credential-file config.json")]
pub(crate) struct Args {
    /// Return only when the hub is usable
    #[arg(long)]
    wait: bool,
    /// Skip preflight, and allow a downgrade
    #[arg(long)]
    force: bool,
    /// Also write the join command to a file, to run as: sh FILE CLUSTER
    #[arg(long, value_name = "FILE", value_parser = writable)]
    output_join_command_file: Option<PathBuf>,
    /// Also write the manifests to a file, Secrets included
    #[arg(long, value_name = "FILE", value_parser = writable)]
    output_file: Option<PathBuf>,
    #[command(flatten)]
    hub: HubOptions,
    #[command(flatten)]
    engine: EngineArgs,
}

/// The join command, up to the cluster's name. Scripts cut it by position, so the order of words is fixed.
pub(super) struct JoinCommand<'a> {
    pub session: &'a Session,
    pub hub: &'a Endpoint,
    pub token: &'a str,
    pub wait: bool,
}

impl JoinCommand<'_> {
    fn ca_data(&self) -> Option<String> {
        self.hub.ca.as_ref().map(|ca| BASE64.encode(ca))
    }

    pub fn for_cluster(&self, name: &str) -> String {
        // Upstream's binary has no such flag, and may be the one that runs this.
        let ca = self
            .ca_data()
            .filter(|_| !clusteradm::is_the_name(&self.session.program));
        let mut words = vec![
            "join",
            "--hub-token",
            self.token,
            "--hub-apiserver",
            &self.hub.server,
        ];
        words.extend(ca.iter().flat_map(|ca| ["--ca-data", ca]));
        words.extend(self.wait.then_some("--wait"));
        format!(
            "{} {} --cluster-name {name}",
            clusteradm::as_invoked(&self.session.program),
            text::shell_words(words)
        )
    }

    pub fn output(&self, text: String) -> Output {
        Output::text(text)
            .with("hub-token", self.token)
            .with("hub-apiserver", &self.hub.server)
            .with("caData", self.ca_data())
            .with("joinCommand", self.for_cluster("<cluster_name>"))
            .with("dryRun", self.session.globals.dry_run)
    }
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = session.connect().await?;
    let mut run = args.engine.run(session, args.wait, args.force);
    run.install
        .preflight
        .skip
        .extend(args.force.then(|| "all".to_owned()));
    let objects = hub::init(&cluster, &args.hub, &run).await?;
    let token = if run.dry_run {
        String::new()
    } else {
        token::issue(&cluster, &args.hub.token).await?
    };
    let join = JoinCommand {
        session,
        hub: cluster.endpoint(),
        token: &token,
        wait: args.wait,
    };
    save(
        args.output_file.as_deref(),
        || manifests(&objects, false),
        0o600,
    )?;
    // A dry run has no token, and must not replace a file that has one.
    save(
        args.output_join_command_file
            .as_deref()
            .filter(|_| !run.dry_run),
        || join.for_cluster("$1"),
        0o700,
    )?;
    // Scripts pick out the one line that has the program's name, so the others must not have it.
    let opening = match run.dry_run {
        true => "This was a dry run, and nothing was changed.",
        false => "The multicluster hub control plane has been initialized successfully!",
    };
    let text = format!(
        "{}{opening}\n\nTo join a cluster to this hub, run this against that cluster:\n\n    {}\n\nReplace <cluster_name> with a name of your choice, such as cluster1.",
        preview(session, &objects),
        join.for_cluster("<cluster_name>"),
    );
    Ok(join.output(text))
}
