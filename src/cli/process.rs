//! From the process's arguments to its exit code: parsing, the runtime, and signals.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};

use super::ocm::clusteradm;
use super::{Cli, Command, Format, Session, completion};
use crate::failure::{Exit, Failure, Result};
use crate::finding::FindingId;
use crate::report::{self, Form, Output, Reporter};
use crate::{cluster, redact, text};

/// After a signal, how long a command has to release its lock and say where things stand.
const WIND_DOWN: Duration = Duration::from_secs(4);

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    cluster::install_crypto_provider();
    let arguments: Vec<OsString> = std::env::args_os().collect();
    completion::answer_shell(&arguments);
    if let Some(candidates) = completion::answer_kubectl(&arguments) {
        return ExitCode::from(Reporter::new("", Form::Text, 0).finish(&Ok(candidates)) as u8);
    }

    let program = program_name(arguments.first());
    let arguments = clusteradm::respell(&program, arguments);
    if let Some(ended) = clusteradm::hand_to_kubectl(&arguments) {
        let report = |failure| Reporter::new("", Form::Text, 0).finish(&Err(failure));
        return ExitCode::from(
            ended.unwrap_or_else(|failure| clusteradm::exit_code(&program, report(failure))),
        );
    }

    let arguments = clusteradm::join_commands(arguments);
    let parsed = Cli::command()
        .bin_name(&program)
        .try_get_matches_from(&arguments);
    let exit = match parsed
        .and_then(|matches| Ok((command_name(&matches), Cli::from_arg_matches(&matches)?)))
    {
        Ok((name, Cli { command, globals })) => {
            let reporter = Reporter::new(
                &name,
                if globals.output == Some(Format::Json) {
                    Form::Json
                } else {
                    Form::Text
                },
                globals.verbosity,
            );
            let session = Session::new(globals, program.clone(), reporter);
            session.reporter.finish(&execute(command, &session))
        }
        Err(error) => explain_usage(&error, &arguments),
    };
    ExitCode::from(clusteradm::exit_code(&program, exit))
}

/// The name that the program was called by; as a kubectl plugin, `kubectl hubwright`.
fn program_name(invoked: Option<&OsString>) -> String {
    let name = invoked
        .and_then(|path| Path::new(path).file_name()?.to_str())
        .unwrap_or("hubwright");
    name.strip_prefix("kubectl-").map_or_else(
        || text::shell(name),
        |plugin| format!("kubectl {}", text::shell(plugin)),
    )
}

/// `get token`, for example.
pub(super) fn command_name(matches: &ArgMatches) -> String {
    let path = std::iter::successors(matches.subcommand(), |(_, matches)| matches.subcommand());
    path.map(|(name, _)| name).collect::<Vec<_>>().join(" ")
}

fn explain_usage(error: &clap::Error, arguments: &[OsString]) -> Exit {
    let words: Vec<_> = arguments
        .iter()
        .map(|word| word.to_string_lossy())
        .collect();
    let wants_json = asks_for_json(&words);
    let is_hostile = words
        .iter()
        .any(|word| word.contains(|letter| letter == '\n' || text::drives_terminal(letter)));
    // clap quotes the argument that it refuses, which may hold a password.
    let message = error.render().to_string();
    let has_secret = error.kind() != ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        && redact::scrub(&message) != message;

    if error.use_stderr() && (wants_json || is_hostile || has_secret) {
        let failure = Failure::bad_input(message.trim_start_matches("error: ").trim_end());
        let form = if wants_json { Form::Json } else { Form::Text };
        return Reporter::new("", form, 0).finish(&Err(failure));
    }
    let _ = error.print();
    if error.use_stderr() {
        Exit::BadInput
    } else {
        Exit::Done
    }
}

/// For arguments that clap could not make sense of.
fn asks_for_json(words: &[Cow<'_, str>]) -> bool {
    let in_one_word = words
        .iter()
        .any(|word| matches!(&**word, "-ojson" | "-o=json" | "--output=json"));
    let in_two_words = words.windows(2).any(|pair| {
        matches!(pair, [flag, value] if matches!(&**flag, "-o" | "--output") && value == "json")
    });
    in_one_word || in_two_words
}

fn check_format(command: &Command, format: Format) -> Result<()> {
    if matches!(format, Format::Text | Format::Json) || command.other_formats().contains(&format) {
        return Ok(());
    }
    let value = format.to_possible_value();
    let name = value.as_ref().map_or("such", |value| value.get_name());
    Err(
        Failure::bad_input(format!("This command has no {name} output."))
            .fix("Use -o text or -o json."),
    )
}

fn execute(command: Command, session: &Session) -> Result<Output> {
    if let Some(format) = session.globals.output {
        check_format(&command, format)?;
    }

    let cannot_start = |error| Failure::new(Exit::Failed, format!("Cannot start: {error}."));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .map_err(cannot_start)?;

    let result = runtime.block_on(async {
        let signalled = stop_on_signal(session).map_err(cannot_start)?;
        let result = Box::pin(command.run(session)).await;
        if signalled.get().is_none() {
            Box::pin(super::support_bundle::after(&result, session)).await;
        }
        match (result, signalled.get()) {
            (Err(failure), Some(exit)) => Err(interrupted(*exit, failure)),
            (Ok(output), Some(&exit)) if output.exit == Exit::Interrupted => {
                Ok(Output { exit, ..output })
            }
            (result, _) => result,
        }
    });
    // A credential plugin that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// A signal makes every deadline pass, so the command ends by its usual path. If it cannot, this ends the process.
fn stop_on_signal(session: &Session) -> std::io::Result<Arc<OnceLock<Exit>>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let signalled = Arc::new(OnceLock::new());

    let noted = signalled.clone();
    let deadlines = session.interrupt.clone();
    let reporter = session.reporter.clone();
    tokio::spawn(async move {
        let exit = tokio::select! {
            _ = interrupt.recv() => Exit::Interrupted,
            _ = terminate.recv() => Exit::Terminated,
        };
        let _ = noted.set(exit);
        deadlines.raise();
        if !report::restore_terminal() {
            let _ = tokio::time::timeout(WIND_DOWN, interrupt.recv()).await;
        }
        let failure = interrupted(
            exit,
            Failure::new(exit, "").findings(reporter.open_causes()),
        );
        std::process::exit(reporter.finish(&Err(failure)) as i32);
    });
    Ok(signalled)
}

/// What only looked like a failure because time was cut short is dropped.
fn interrupted(exit: Exit, mut failure: Failure) -> Failure {
    failure.findings.retain(|finding| {
        !matches!(
            finding.id,
            FindingId::ControlPlaneDown | FindingId::ClusterUnreachable | FindingId::CauseUnknown
        )
    });
    Failure {
        exit,
        message: "Stopped by a signal.".into(),
        ..failure
    }
}
