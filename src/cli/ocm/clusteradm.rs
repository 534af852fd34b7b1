//! Answering to the name `clusteradm`: its spelling of flags, its exit codes, and the commands that are kubectl's.

use std::ffi::OsString;

use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::text;

/// Logging flags of klog and kubectl that change nothing here, and whether each takes a value.
const IGNORED: [(&str, bool); 15] = [
    ("--add-dir-header", false),
    ("--alsologtostderr", false),
    ("--logtostderr", false),
    ("--match-server-version", false),
    ("--one-output", false),
    ("--skip-headers", false),
    ("--skip-log-headers", false),
    ("--legacy-stderr-threshold-behavior", false),
    ("--alsologtostderrthreshold", true),
    ("--log-backtrace-at", true),
    ("--log-dir", true),
    ("--log-file", true),
    ("--log-file-max-size", true),
    ("--stderrthreshold", true),
    ("--vmodule", true),
];

const GLOBALS_WITH_VALUES: [&str; 17] = [
    "--kubeconfig",
    "--kube-context",
    "--as",
    "--as-group",
    "--server",
    "--user",
    "--token",
    "--request-timeout",
    "--certificate-authority",
    "--context",
    "--timeout",
    "--namespace",
    "-n",
    "--output",
    "-o",
    "--v",
    "-v",
];

pub(in crate::cli) fn is_the_name(program: &str) -> bool {
    program.starts_with("clusteradm")
}

/// The program as it was called, path and all, so that a printed command runs where this one did.
pub(super) fn as_invoked(program: &str) -> String {
    let invoked = std::env::args_os()
        .next()
        .and_then(|word| word.into_string().ok());
    invoked
        .filter(|path| path.ends_with(&format!("/{program}")))
        .map_or_else(|| program.to_owned(), |path| text::shell(&path))
}

/// Scripts for clusteradm know one code of failure.
pub(in crate::cli) fn exit_code(program: &str, exit: Exit) -> u8 {
    match exit {
        Exit::BadInput | Exit::Refused | Exit::Unreachable | Exit::Deadline
            if is_the_name(program) =>
        {
            1
        }
        _ => exit as u8,
    }
}

/// Rewrites what only Go's flag parser takes: `_` for `-`, an empty value for "not given", and logging flags.
pub(in crate::cli) fn respell(program: &str, arguments: Vec<OsString>) -> Vec<OsString> {
    if !is_the_name(program) {
        return arguments;
    }
    let mut respelled = Vec::new();
    let mut words = arguments.into_iter().peekable();
    while let Some(word) = words.next() {
        let Some(flag) = word.to_str().filter(|word| word.starts_with("--")) else {
            respelled.push(word);
            continue;
        };
        let (name, value) = flag
            .split_once('=')
            .map_or((flag, None), |(name, value)| (name, Some(value)));
        let name = name.replace('_', "-");
        match (IGNORED.iter().find(|(ignored, _)| *ignored == name), value) {
            (Some((_, true)), None) => drop(words.next()),
            (Some(_), _) | (None, Some("")) => {}
            (None, Some(value)) => respelled.push(format!("{name}={value}").into()),
            (None, None) if words.next_if(|next| next.is_empty()).is_some() => {}
            (None, None) => respelled.push(name.into()),
        }
    }
    respelled
}

/// Where the words of the command are, among the flags.
fn command_places(arguments: &[OsString]) -> Vec<usize> {
    let mut places = Vec::new();
    let mut words = arguments.iter().enumerate().skip(1);
    while let Some((place, word)) = words.next() {
        match word.to_str().unwrap_or_default() {
            word if GLOBALS_WITH_VALUES.contains(&word) => drop(words.next()),
            word if word.starts_with('-') => {}
            _ => places.push(place),
        }
    }
    places
}

/// clusteradm's `config` and `plugin` are kubectl's own. Runs kubectl for them, and gives its exit code.
pub(in crate::cli) fn hand_to_kubectl(arguments: &[OsString]) -> Option<Result<u8>> {
    let command = arguments.get(*command_places(arguments).first()?)?;
    if command != "config" && command != "plugin" {
        return None;
    }
    let ended = std::process::Command::new("kubectl")
        .args(arguments.iter().skip(1))
        .status();
    Some(match ended {
        Ok(status) => Ok(status
            .code()
            .and_then(|code| code.try_into().ok())
            .unwrap_or(1)),
        Err(error) => Err(no_kubectl(&error)),
    })
}

pub(super) fn no_kubectl(error: &std::io::Error) -> Failure {
    let finding = Finding::certain(
        FindingId::ProgramMissing,
        "This command needs kubectl, which cannot be run.",
    )
    .evidence(error.to_string())
    .fix("Put it on the PATH.");
    Failure::from_finding(Exit::BadInput, finding)
}

/// Makes one word of `install hub-addon`, which the parser would take for a source, and help of `options`.
pub(in crate::cli) fn join_commands(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let places = command_places(&arguments);
    let word = |index: usize| arguments.get(*places.get(index)?)?.to_str();
    // A source or an install of the user's may be named hub-addon.
    let is_for_addons = arguments
        .iter()
        .any(|word| word.to_string_lossy().starts_with("--names"))
        || (arguments
            .last()
            .is_some_and(|word| word == "--help" || word == "-h"));

    let (joined, taken) = match (word(0), word(1)) {
        (Some("options"), None) => ("--help".to_owned(), 1),
        (Some(verb @ ("install" | "uninstall")), Some("hub-addon")) if is_for_addons => {
            (format!("{verb} hub-addon"), 2)
        }
        _ => return arguments,
    };
    for place in places.iter().take(taken).rev() {
        arguments.remove(*place);
    }
    arguments.insert(1, joined.into());
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        shlex::split(line)
            .unwrap()
            .into_iter()
            .map(Into::into)
            .collect()
    }

    #[test]
    fn only_the_name_of_a_flag_is_respelled() {
        let given = words(
            "x join --cluster_name=a_b --log_file f --logtostderr --ca-file '' --proxy-url= --hub_token t_1",
        );
        assert_eq!(
            respell("clusteradm", given.clone()),
            words("x join --cluster-name=a_b --hub-token t_1")
        );
        assert_eq!(respell("hubwright", given.clone()), given);
    }

    #[test]
    fn a_value_is_not_taken_for_a_command() {
        assert_eq!(
            join_commands(words("x --context hub install hub-addon --names=argocd")),
            words("x 'install hub-addon' --context hub --names=argocd")
        );
        for ordinary in [
            "x uninstall hub-addon",
            "x --context options version",
            "x install options",
        ] {
            assert_eq!(join_commands(words(ordinary)), words(ordinary));
        }
        for ordinary in ["x --context config get clusters", "x create work config"] {
            assert!(hand_to_kubectl(&words(ordinary)).is_none());
        }
    }
}
