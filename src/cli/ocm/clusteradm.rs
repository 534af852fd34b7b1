//! Answering to the name `clusteradm`: its spelling of flags, its exit codes, and the commands that we lack.

use std::ffi::OsString;

use crate::failure::Exit;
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

/// The words of a command or flag, and what to use instead.
const NOT_OFFERED: [(&[&str], &str); 11] = [
    (
        &["install", "hub-addon"],
        "Install the add-on's chart: hubwright install CHART --chart-repo https://open-cluster-management.io/helm-charts",
    ),
    (
        &["uninstall", "hub-addon"],
        "Use upstream's clusteradm; or, for a chart that hubwright installed: hubwright uninstall NAME",
    ),
    (&["proxy"], "Use upstream's clusteradm for it."),
    (
        &["addon", "create"],
        "Write an AddOnTemplate and a ClusterManagementAddOn, then: hubwright install FILE",
    ),
    (
        &["create", "sampleapp"],
        "Send manifests of your own: hubwright create work NAME -f FILE --clusters CLUSTER",
    ),
    (&["config"], "Use kubectl config."),
    (&["plugin"], "Use kubectl plugin."),
    (
        &["options"],
        "Every command's --help lists the global options.",
    ),
    (
        &["init", "--singleton"],
        "That is a separate product, with a chart: hubwright install multicluster-controlplane --chart-repo https://open-cluster-management.io/helm-charts",
    ),
    (
        &["init", "--singleton-name"],
        "It belongs to init --singleton, which is not offered.",
    ),
    (
        &["join", "--capi-import"],
        "Write the cluster's kubeconfig with clusterctl get kubeconfig, and pass it with --kubeconfig.",
    ),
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
            (None, Some("false")) if name == "--capi-import" => {}
            (None, Some(value)) => respelled.push(format!("{name}={value}").into()),
            (None, None) if words.next_if(|next| next.is_empty()).is_some() => {}
            (None, None) => respelled.push(name.into()),
        }
    }
    respelled
}

/// The error for a command of clusteradm's that is not offered.
pub(in crate::cli) fn refuse_unoffered(arguments: &[OsString]) -> Result<(), clap::Error> {
    let mut commands = Vec::new();
    let mut flags = Vec::new();
    let mut words = arguments
        .iter()
        .skip(1)
        .map(|word| word.to_str().unwrap_or_default());
    while let Some(word) = words.next() {
        match word {
            _ if GLOBALS_WITH_VALUES.contains(&word) => drop(words.next()),
            _ if word.starts_with('-') => flags.extend(word.split('=').next()),
            _ => commands.push(word),
        }
    }

    match NOT_OFFERED
        .iter()
        .find(|(words, _)| is_asked(words, &commands, &flags))
    {
        Some((words, instead)) => Err(clap::Error::raw(
            clap::error::ErrorKind::InvalidSubcommand,
            format!("{} is not offered.\n{instead}\n", words.join(" ")),
        )),
        None => Ok(()),
    }
}

fn is_asked(words: &[&str], commands: &[&str], flags: &[&str]) -> bool {
    match words {
        [command, flag] if flag.starts_with('-') => {
            commands.first() == Some(command) && flags.contains(flag)
        }
        // A source or an install of the user's may have that name.
        [_, "hub-addon"] => {
            commands.starts_with(words)
                && (flags.contains(&"--names")
                    || (words.first() == Some(&"install")
                        && !std::path::Path::new("hub-addon").exists()))
        }
        _ => commands.starts_with(words),
    }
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
        assert!(refuse_unoffered(&words("x --context hub proxy health")).is_err());
        assert!(refuse_unoffered(&words("x init --wait --singleton=true")).is_err());
        for offered in [
            "x --context proxy get clusters",
            "x join --singleton",
            "x uninstall hub-addon",
            "x create work config",
        ] {
            assert!(refuse_unoffered(&words(offered)).is_ok(), "{offered}");
        }
    }
}
