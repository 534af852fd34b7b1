//! `-f`, which names manifests for kubectl and values for Helm, and `--values`.

use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};

pub(super) const FILENAME: &str = "filename";
const VALUES: &str = "values";

/// Written by hand, since the order of the two flags among each other counts.
#[derive(Clone, Default)]
pub(super) struct FileArgs(Vec<FileArg>);

#[derive(Clone)]
struct FileArg {
    position: usize,
    flag: &'static str,
    name: String,
}

impl FileArgs {
    /// The sources and the values files, given the SOURCE words.
    pub fn sources_and_values(&self, words: &[String]) -> (Vec<String>, Vec<String>) {
        let mut sources = words.to_vec();
        let mut values = Vec::new();
        for file in &self.0 {
            if file.flag == FILENAME && words.is_empty() {
                sources.push(file.name.clone());
            } else {
                values.push(file.name.clone());
            }
        }
        (sources, values)
    }
}

impl clap::Args for FileArgs {
    fn augment_args(command: Command) -> Command {
        let filename = repeatable(FILENAME).short('f').help(
            "In place of SOURCE, a source, as for kubectl; after one, a values file, as for Helm",
        );
        let values = repeatable(VALUES)
            .help_heading("Values")
            .help("Read values from a YAML file, a URL, or - for standard input");
        command.arg(filename).arg(values)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn repeatable(flag: &'static str) -> Arg {
    Arg::new(flag)
        .long(flag)
        .value_name("FILE")
        .value_hint(ValueHint::AnyPath)
        .action(ArgAction::Append)
}

impl clap::FromArgMatches for FileArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut files = Vec::new();
        for flag in [FILENAME, VALUES] {
            let positions = matches.indices_of(flag).into_iter().flatten();
            let names = matches
                .get_many::<String>(flag)
                .into_iter()
                .flatten()
                .cloned();
            files.extend(positions.zip(names).map(|(position, name)| FileArg {
                position,
                flag,
                name,
            }));
        }
        files.sort_by_key(|file| file.position);
        Ok(Self(files))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
