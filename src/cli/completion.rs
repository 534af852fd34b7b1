//! Tab completion. The shell's script calls back into the program, so it never falls out of step with it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::{Arg, Command, CommandFactory};
use clap_complete::engine::ValueCompleter;
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};
use clap_complete::{
    ArgValueCandidates, ArgValueCompleter, CompleteEnv, CompletionCandidate, PathCompleter,
};

use super::Cli;
use crate::cluster::Kubeconfigs;
use crate::failure::{Exit, Failure, Result};
use crate::render::catalog;
use crate::report::Output;

/// Set by the shell's script when it asks for candidates.
const REQUEST: &str = "HUBWRIGHT_COMPLETE";

/// Print the script that gives a shell tab completion
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(hubwright completion bash)    In ~/.bashrc
  source <(hubwright completion zsh)     In ~/.zshrc, after compinit
  hubwright completion fish | source     In ~/.config/fish/config.fish")]
pub(super) struct Args {
    /// The shell
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub(super) fn run(args: &Args) -> Result<Output> {
    let shell: &dyn EnvCompleter = match args.shell {
        Shell::Bash => &Bash,
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
    };
    let mut script = Vec::new();
    shell
        .write_registration(REQUEST, "hubwright", "hubwright", "hubwright", &mut script)
        .map_err(|error| Failure::new(Exit::Failed, format!("Cannot make the script: {error}.")))?;
    let script = String::from_utf8_lossy(&script);
    Ok(Output::text(&*script).with("script", &script))
}

/// If a shell is asking for candidates, gives them and ends the process. Call it before any thread starts.
pub(super) fn answer_shell(arguments: &[OsString]) {
    CompleteEnv::with_factory(|| with_candidates(Cli::command(), kubeconfig_in(arguments)))
        .var(REQUEST)
        .complete();
}

/// kubectl completes a plugin's words by running `kubectl_complete-PLUGIN WORDS...`.
pub(super) fn answer_kubectl(arguments: &[OsString]) -> Option<Output> {
    if Path::new(arguments.first()?).file_name()? != "kubectl_complete-hubwright" {
        return None;
    }
    let mut command = with_candidates(Cli::command(), kubeconfig_in(arguments));
    let here = std::env::current_dir().ok();
    let found = clap_complete::engine::complete(
        &mut command,
        arguments.to_vec(),
        arguments.len() - 1,
        here.as_deref(),
    );
    let words: Vec<_> = found
        .iter()
        .flatten()
        .map(|candidate| candidate.get_value().to_string_lossy())
        .collect();
    // The last line is a set of bits: 4 adds no file names of the shell's own, 2 adds no space.
    let directive = if words.iter().any(|word| word.ends_with('/')) {
        ":6"
    } else {
        ":4"
    };
    Some(Output::text(
        words
            .iter()
            .map(|word| &**word)
            .chain([directive])
            .collect::<Vec<_>>()
            .join("\n"),
    ))
}

/// The `--kubeconfig` of the line that is being typed.
fn kubeconfig_in(words: &[OsString]) -> Option<PathBuf> {
    // bash makes a word of the `=` in `--flag=value`.
    let mut words = words
        .iter()
        .filter_map(|word| word.to_str())
        .filter(|word| *word != "=");
    let file = match words.find_map(|word| word.strip_prefix("--kubeconfig"))? {
        "" => words.next()?,
        joined => joined.strip_prefix('=')?,
    };
    Some(
        file.strip_prefix("~/")
            .and_then(|rest| Some(std::env::home_dir()?.join(rest)))
            .unwrap_or_else(|| file.into()),
    )
}

fn with_candidates(command: Command, kubeconfig: Option<PathBuf>) -> Command {
    let is_catalog = command.get_name() == "catalog";
    let add = |argument: Arg| {
        let takes = |name: &str| {
            argument
                .get_value_names()
                .is_some_and(|names| names.iter().any(|own| own == name))
        };
        if argument
            .get_long()
            .is_some_and(|flag| flag.ends_with("context"))
        {
            let kubeconfig = kubeconfig.clone();
            argument.add(ArgValueCandidates::new(move || {
                contexts(kubeconfig.as_deref())
            }))
        } else if takes("SOURCE") {
            argument.add(ArgValueCompleter::new(|typed: &OsStr| {
                catalog_names(typed)
                    .into_iter()
                    .chain(PathCompleter::any().complete(typed))
                    .collect()
            }))
        } else if takes("FILE") {
            argument.add(ArgValueCompleter::new(PathCompleter::any()))
        } else if argument.is_positional() && is_catalog {
            argument.add(ArgValueCompleter::new(catalog_names))
        } else {
            argument
        }
    };
    command
        .mut_args(add)
        .mut_subcommands(|command| with_candidates(command, kubeconfig.clone()))
}

fn contexts(kubeconfig: Option<&Path>) -> Vec<CompletionCandidate> {
    let Ok(kubeconfigs) = Kubeconfigs::load(kubeconfig) else {
        return Vec::new();
    };
    kubeconfigs
        .contexts()
        .filter(|name| !name.contains(char::is_control))
        .map(CompletionCandidate::new)
        .collect()
}

fn catalog_names(typed: &OsStr) -> Vec<CompletionCandidate> {
    let typed = typed.to_string_lossy();
    catalog::names()
        .filter(|name| name.starts_with(&*typed))
        .map(CompletionCandidate::new)
        .collect()
}
