//! The command reference and the man pages, both made from the definition that `--help` uses.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Arg, Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{Cli, Session};
use crate::failure::Result;
use crate::report::Output;

/// Print the reference for every command as Markdown, or write man pages
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright manual | less
  hubwright manual --man-dir ~/.local/share/man/man1")]
pub(super) struct Args {
    /// Write a man page for each command into this folder
    #[arg(long, value_name = "FOLDER")]
    man_dir: Option<PathBuf>,
}

pub(super) fn run(args: &Args, session: &Session) -> Result<Output> {
    let commands = commands();
    let Some(folder) = &args.man_dir else {
        let reference = reference(&commands);
        return Ok(Output::text(&reference).with("markdown", reference));
    };
    let file =
        |command: &Command| folder.join(format!("{}.1", full_name(command).replace(' ', "-")));
    if !session.globals.dry_run {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("Cannot make {}", folder.display()))?;
        for command in &commands {
            write_page(command, &file(command))
                .with_context(|| format!("Cannot write {}", file(command).display()))?;
        }
    }
    let verb = if session.globals.dry_run {
        "Would write"
    } else {
        "Wrote"
    };
    let files: Vec<_> = commands
        .iter()
        .map(|command| file(command).display().to_string())
        .collect();
    Ok(Output::text(format!(
        "{verb} {} man pages to {}",
        files.len(),
        folder.display()
    ))
    .with("files", files))
}

/// The program and every command that help shows, each before those under it.
fn commands() -> Vec<Command> {
    fn descend(command: &Command) -> Vec<Command> {
        let below = command
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .flat_map(descend);
        std::iter::once(command.clone()).chain(below).collect()
    }
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    descend(&program)
}

fn full_name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

/// The text that ends a command's help: what comes before its examples, and their lines.
fn closing_text(command: &Command) -> (String, Vec<String>) {
    let text = command
        .get_after_long_help()
        .or(command.get_after_help())
        .map(ToString::to_string)
        .unwrap_or_default();
    let (notes, examples) = text.split_once("Examples:\n").unwrap_or((&text, ""));
    let examples = examples
        .lines()
        .map(|line| line.strip_prefix("  ").unwrap_or(line).to_owned());
    (notes.trim().to_owned(), examples.collect())
}

fn write_page(command: &Command, file: &Path) -> io::Result<()> {
    let (notes, examples) = closing_text(command);
    let mut page = Vec::new();
    // clap_mangen would fill the examples into a paragraph headed EXTRA.
    Man::new(command.clone().after_help(None).after_long_help(None))
        .source(concat!("hubwright ", env!("CARGO_PKG_VERSION")))
        .date("\"\"")
        .render(&mut page)?;
    let mut closing = Roff::new();
    for (heading, text) in [("NOTES", notes), ("EXAMPLES", examples.join("\n"))] {
        if !text.is_empty() {
            closing
                .control("SH", [heading])
                .control("nf", [])
                .text([roman(text)])
                .control("fi", []);
        }
    }
    closing.to_writer(&mut page)?;
    std::fs::write(file, page)
}

fn reference(commands: &[Command]) -> String {
    let overview = commands.iter().skip(1).map(|command| {
        let about = command
            .get_about()
            .map(ToString::to_string)
            .unwrap_or_default();
        let name = full_name(command);
        format!(
            "| [`{name}`](#{}) | {} |\n",
            name.replace(' ', "-"),
            cell(&about)
        )
    });
    let sections = commands
        .iter()
        .enumerate()
        .map(|(position, command)| section(command, position));
    format!(
        "# Commands\n\nThis page is the output of `hubwright manual`. To bring it up to date in a checkout, run\n\
         `cargo run --bin hubwright manual > docs/commands.md`.\n\n| Command | What it does |\n|---|---|\n{}{}",
        overview.collect::<String>(),
        sections.collect::<String>()
    )
}

/// The program itself comes first.
fn section(command: &Command, position: usize) -> String {
    let about = command
        .get_long_about()
        .or(command.get_about())
        .map(ToString::to_string)
        .unwrap_or_default();
    let usage = command.clone().render_usage().to_string();
    let usage: Vec<_> = usage
        .trim_start_matches("Usage:")
        .lines()
        .map(str::trim)
        .collect();
    let mut parts = vec![
        format!("## {}", full_name(command)),
        prose(&about),
        format!("```text\n{}\n```", usage.join("\n")),
    ];
    let aliases: Vec<_> = command
        .get_visible_aliases()
        .map(|alias| format!("`{alias}`"))
        .collect();
    if !aliases.is_empty() {
        parts.push(format!("Also spelt {}.", aliases.join(", ")));
    }
    parts.push(if position == 0 {
        argument_table("Global option", command.get_arguments())
    } else {
        // Global options are listed once, under the program itself.
        let own = command
            .get_arguments()
            .filter(|argument| !argument.is_global_set() && argument.get_id() != "help");
        argument_table("Argument", own)
    });

    let (notes, examples) = closing_text(command);
    parts.extend([
        prose(&notes),
        format!("```text\n{}\n```", examples.join("\n")),
    ]);
    parts
        .iter()
        .filter(|part| !part.is_empty())
        .map(|part| format!("\n{part}\n"))
        .collect()
}

fn argument_table<'a>(heading: &str, arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = arguments
        .filter(|argument| !argument.is_hide_set())
        .map(row)
        .collect();
    if rows.is_empty() {
        return rows;
    }
    format!("| {heading} | Meaning |\n|---|---|{rows}")
}

fn row(argument: &Arg) -> String {
    let short = argument
        .get_long()
        .and(argument.get_short())
        .map(|letter| format!("-{letter}, "))
        .unwrap_or_default();
    let mut meaning = argument
        .get_long_help()
        .or(argument.get_help())
        .map(ToString::to_string)
        .unwrap_or_default();
    let mut add = |label: &str, hidden: bool, values: Vec<String>| {
        if !hidden && !values.is_empty() {
            meaning += &format!(" [{label}: {}]", values.join(", "));
        }
    };
    let is_switch = !argument.get_action().takes_values();
    let choices = argument.get_possible_values();
    let choices = choices
        .iter()
        .filter(|choice| !choice.is_hide_set())
        .map(|choice| choice.get_name().into());
    add(
        "one of",
        is_switch || argument.is_hide_possible_values_set(),
        choices.collect(),
    );
    let defaults = argument
        .get_default_values()
        .iter()
        .map(|value| value.to_string_lossy().into());
    add(
        "default",
        is_switch || argument.is_hide_default_value_set(),
        defaults.collect(),
    );
    let variable = argument.get_env().map(|name| name.to_string_lossy().into());
    add(
        "env",
        argument.is_hide_env_set(),
        variable.into_iter().collect(),
    );
    format!(
        "\n| `{short}{}` | {} |",
        argument.to_string().replace('|', "\\|"),
        cell(&meaning)
    )
}

/// Help text as Markdown, where `<name>` outside code would be taken for a tag.
fn prose(text: &str) -> String {
    let escape = |(position, part): (usize, &str)| {
        if position % 2 == 0 {
            part.replace('<', "&lt;")
        } else {
            part.into()
        }
    };
    text.split('`')
        .enumerate()
        .map(escape)
        .collect::<Vec<_>>()
        .join("`")
}

fn cell(text: &str) -> String {
    prose(text)
        .replace('|', "\\|")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;
    use crate::cli::ocm::clusteradm::join_commands;
    use crate::cli::process::command_name;

    /// Each call of the program in the examples, without the pipes, redirections and explanations around it.
    fn calls(command: &Command) -> Vec<Vec<String>> {
        let text = closing_text(command).1.join("\n");
        let text = Regex::new(r" *\\\n *").unwrap().replace_all(&text, " ");
        let text = Regex::new(r"\$\([^)]*\)").unwrap().replace_all(&text, "x");
        let call =
            Regex::new(r#"(?m)(?:^|[|(;&] ?)(hubwright(?: (?:'[^']*'|"[^"]*"|[^\s|<>;&)#])+)*)"#)
                .unwrap();
        call.captures_iter(&text)
            .map(|found| shlex::split(&found[1]).unwrap())
            .collect()
    }

    #[test]
    fn every_command_has_examples_of_itself_and_all_of_them_parse() {
        let mut faults = Vec::new();
        for command in commands() {
            let mut shows_itself = false;
            for call in calls(&command) {
                let arguments = join_commands(call.iter().map(Into::into).collect());
                match Cli::command().try_get_matches_from(arguments) {
                    Ok(matches) => {
                        let called = format!("hubwright {} ", command_name(&matches));
                        shows_itself |= called.starts_with(&format!("{} ", full_name(&command)));
                    }
                    // Some flags read their file at once, and an example's files do not exist.
                    Err(error) if error.to_string().contains("No such file") => {}
                    Err(error) if error.use_stderr() => {
                        faults.push(format!("{}\n{error}", call.join(" ")));
                    }
                    Err(_) => {}
                }
            }
            if !shows_itself {
                faults.push(format!(
                    "the help of `{}` has no example of it",
                    full_name(&command)
                ));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }

    #[test]
    fn calls_are_found_inside_shell_lines() {
        let help = "Examples:\n  cat a | hubwright install - --set 'a=b c'    Reads stdin\n  \
                    source <(hubwright completion zsh)\n  hubwright join --hub-token $(cat t) \\\n    --wait > log";
        let found: Vec<_> = calls(&Command::new("x").after_help(help))
            .iter()
            .map(|call| call[1..].join("+"))
            .collect();
        assert_eq!(
            found,
            [
                "install+-+--set+a=b c",
                "completion+zsh",
                "join+--hub-token+x+--wait"
            ]
        );
    }

    #[test]
    fn every_command_and_argument_is_explained() {
        let mut bare = Vec::new();
        for command in commands() {
            bare.extend(
                command
                    .get_about()
                    .is_none()
                    .then(|| full_name(&command).to_owned()),
            );
            let arguments = command
                .get_arguments()
                .filter(|own| !own.is_hide_set() && own.get_help().is_none());
            bare.extend(arguments.map(|argument| format!("{} {argument}", full_name(&command))));
        }
        assert!(bare.is_empty(), "no help text: {bare:#?}");
    }

    #[test]
    fn help_text_stays_text_in_a_table() {
        assert_eq!(cell("a|b <name>\nor `<x>`"), "a\\|b &lt;name> or `<x>`");
    }
}
