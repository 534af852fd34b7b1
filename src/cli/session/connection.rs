//! kubectl's flags for choosing a server and a login.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgMatches, Command};

use crate::cluster::Overrides;
use crate::text;

const HEADING: &str = "Connection options";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = HEADING)]
pub(super) struct Connection {
    /// The kubeconfig user [default: the context's]
    #[arg(
        long = "user",
        global = true,
        hide_short_help = true,
        value_name = "NAME"
    )]
    kube_user: Option<String>,
    /// The API server's address [default: the context's]
    #[arg(
        short = 's',
        long = "server",
        global = true,
        hide_short_help = true,
        value_name = "URL"
    )]
    kube_server: Option<String>,
    /// The CA that signed the API server's certificate
    #[arg(
        long = "certificate-authority",
        global = true,
        hide_short_help = true,
        value_name = "FILE"
    )]
    kube_ca: Option<PathBuf>,
    /// Do not check the API server's certificate
    #[arg(long = "insecure-skip-tls-verify", global = true, hide_short_help = true, num_args = 0..=1,
        require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    kube_insecure: Option<bool>,
    /// A bearer token to log in with, in place of the kubeconfig's credentials
    #[arg(
        long = "token",
        global = true,
        hide_short_help = true,
        value_name = "TOKEN"
    )]
    kube_token: Option<String>,
    /// Act as this user, or as system:serviceaccount:NAMESPACE:NAME
    #[arg(
        long = "as",
        global = true,
        hide_short_help = true,
        value_name = "NAME"
    )]
    as_user: Option<String>,
    /// Act as a member of this group; may be repeated
    #[arg(long, global = true, hide_short_help = true, value_name = "NAME")]
    as_group: Vec<String>,
    /// How long the server may stay silent on one request before it is sent again [default: 5s to 60s]
    #[arg(long, global = true, hide_short_help = true, value_name = "TIME", value_parser = text::parse_duration)]
    request_timeout: Option<Duration>,
    #[command(flatten)]
    cluster: ClusterFlag,
}

impl Connection {
    /// As for kubectl, an empty value is no value. An empty token is kept: an unset variable must not mean the
    /// kubeconfig's own login.
    pub fn overrides(&self, context: Option<&str>) -> Overrides {
        Overrides {
            context: context.map(str::to_owned),
            cluster: given(self.cluster.0.as_ref()),
            user: given(self.kube_user.as_ref()),
            server: given(self.kube_server.as_ref()),
            certificate_authority: self.kube_ca.clone(),
            insecure_skip_tls_verify: self.kube_insecure == Some(true),
            token: self.kube_token.clone(),
            as_user: given(self.as_user.as_ref()),
            as_groups: self.as_group.clone(),
            request_timeout: self.request_timeout.filter(|limit| !limit.is_zero()),
        }
    }

    pub fn is_for_one_cluster(&self) -> bool {
        let named = [
            &self.cluster.0,
            &self.kube_user,
            &self.kube_server,
            &self.kube_token,
        ];
        named.iter().any(|flag| flag.is_some())
            || self.kube_ca.is_some()
            || self.kube_insecure == Some(true)
    }

    /// The same flags for a command that is printed for pasting, with a placeholder for the token.
    pub fn words(&self) -> Vec<String> {
        let ca = self.kube_ca.as_ref().map(|it| it.display().to_string());
        let token = self.kube_token.as_ref().map(|_| "TOKEN".to_owned());
        let flags = [
            ("--cluster", &self.cluster.0),
            ("--user", &self.kube_user),
            ("--server", &self.kube_server),
            ("--certificate-authority", &ca),
            ("--token", &token),
            ("--as", &self.as_user),
        ];

        let mut words = Vec::new();
        for (flag, value) in flags {
            if let Some(value) = value {
                words.extend([flag.to_owned(), value.clone()]);
            }
        }
        for group in &self.as_group {
            words.extend(["--as-group".to_owned(), group.clone()]);
        }
        if self.kube_insecure == Some(true) {
            words.push("--insecure-skip-tls-verify".to_owned());
        }
        words
    }
}

fn given(value: Option<&String>) -> Option<String> {
    value.filter(|value| !value.is_empty()).cloned()
}

/// `--cluster`, on every command where it does not already mean a managed cluster. clap's own global flags cannot
/// leave a command out.
#[derive(Clone)]
struct ClusterFlag(Option<String>);

impl ClusterFlag {
    const ID: &str = "kube_cluster";

    fn arg() -> Arg {
        Arg::new(Self::ID)
            .long("cluster")
            .value_name("NAME")
            .help("The kubeconfig cluster, except where --cluster names a managed one [default: the context's]")
            .help_heading(HEADING)
            .hide_short_help(true)
    }

    fn add_where_free(command: Command) -> Command {
        if command.has_subcommands() {
            return command.mut_subcommands(Self::add_where_free);
        }
        let is_taken = command.get_arguments().any(|arg| {
            let aliases = arg.get_all_aliases().unwrap_or_default();
            arg.get_long() == Some("cluster") || aliases.contains(&"cluster")
        });
        if is_taken {
            return command;
        }
        // On a command with none below it, this only hands the value up to the program's own flag.
        command.arg(Self::arg().global(true))
    }
}

impl clap::Args for ClusterFlag {
    fn augment_args(program: Command) -> Command {
        program
            .mut_subcommands(Self::add_where_free)
            .arg(Self::arg())
    }

    fn augment_args_for_update(program: Command) -> Command {
        Self::augment_args(program)
    }
}

impl clap::FromArgMatches for ClusterFlag {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.get_one::<String>(Self::ID).cloned()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
