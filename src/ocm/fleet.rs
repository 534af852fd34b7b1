//! Many clusters in one command: choosing their contexts, and working on each on its own.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use super::input::{self, InputFile};
use crate::cluster::{Cluster, Kubeconfigs};
use crate::deadline::Deadline;
use crate::event::{Event, Events, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::text;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Fleets")]
pub(crate) struct FleetOptions {
    /// The hub's context, so that this one command also does the hub's part
    #[arg(long, value_name = "NAME")]
    pub hub_context: Option<String>,
    /// The clusters' contexts, as names or patterns such as 'edge-*'
    #[arg(
        long,
        value_name = "PATTERN",
        value_delimiter = ',',
        requires = "hub_context",
        conflicts_with = "cluster_name"
    )]
    contexts: Vec<String>,
    /// A file with a context or pattern on each line, and after a context, optionally its cluster's name
    #[arg(long, value_name = "FILE", value_parser = input::file, requires = "hub_context", conflicts_with = "cluster_name")]
    contexts_file: Option<InputFile>,
    /// How many clusters to work on at once
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=200))]
    parallel: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    pub context: String,
    pub name: String,
}

/// The cluster's name for a context such as `arn:aws:eks:eu-west-1:1:cluster/Edge_1`: `edge-1`.
pub(crate) fn name_for(context: &str) -> Result<String> {
    let last = context.rsplit('/').next().unwrap_or(context).to_lowercase();
    let words: Vec<&str> = last
        .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-')
        .filter(|word| !word.is_empty())
        .collect();
    input::cluster_name(words.join("-").trim_matches('-')).map_err(|_| {
        Failure::bad_input(format!("The context {context} makes no cluster name."))
            .fix("Give one with --cluster-name, or after the context in --contexts-file.")
    })
}

impl FleetOptions {
    pub fn is_many(&self) -> bool {
        !self.contexts.is_empty() || self.contexts_file.is_some()
    }

    /// A pattern leaves out the hub, which joins itself only when it is named.
    pub fn members(&self, known: &[&str]) -> Result<Vec<Member>> {
        let lines = self
            .contexts_file
            .iter()
            .flat_map(|file| file.text.lines())
            .map(str::trim);
        let lines = lines
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(|line| match line.rsplit_once(char::is_whitespace) {
                Some((context, name)) if !known.contains(&line) => (context.trim_end(), Some(name)),
                _ => (line, None),
            });
        let mut members: Vec<Member> = Vec::new();
        for (pattern, name) in self
            .contexts
            .iter()
            .map(|pattern| (pattern.as_str(), None))
            .chain(lines)
        {
            for context in self.matching(pattern, known)? {
                let given = name.map(|name| {
                    input::cluster_name(name)
                        .map_err(|rule| Failure::bad_input(format!("{name} will not do: {rule}.")))
                });
                match (
                    members.iter_mut().find(|member| member.context == context),
                    given.transpose()?,
                ) {
                    (Some(member), Some(name)) => member.name = name,
                    (Some(_), None) => {}
                    (None, name) => members.push(Member {
                        context: context.to_owned(),
                        name: name.map_or_else(|| name_for(context), Ok)?,
                    }),
                }
            }
        }
        let mut by_name = BTreeMap::new();
        for Member { context, name } in &members {
            if let Some(other) = by_name.insert(name, context) {
                let message =
                    format!("The contexts {other} and {context} would both be the cluster {name}.");
                return Err(
                    Failure::bad_input(message).fix("Give each its own name in --contexts-file.")
                );
            }
        }
        if members.is_empty() {
            Err(Failure::bad_input("--contexts-file names no context."))
        } else {
            Ok(members)
        }
    }

    fn matching<'a>(&self, pattern: &str, known: &[&'a str]) -> Result<Vec<&'a str>> {
        if let Some(exact) = known.iter().find(|context| **context == pattern) {
            return Ok(vec![exact]);
        }
        let glob = glob::Pattern::new(pattern).map_err(|error| {
            Failure::bad_input(format!("{pattern} is not a pattern: {}.", error.msg))
        })?;
        let matches =
            |context: &&str| glob.matches(context) && Some(*context) != self.hub_context.as_deref();
        let found: Vec<&str> = known.iter().copied().filter(matches).collect();
        if found.is_empty() {
            let fix = format!("The kubeconfig has {}.", text::list(known, 8));
            return Err(Failure::bad_input(format!("No context matches {pattern}.")).fix(fix));
        }
        Ok(found)
    }

    /// Runs `work` for each member, with a connection, a line of progress and a deadline of its own, so that a bad
    /// cluster holds up no other. Contexts that share a server take turns. Results are in the members' order.
    pub async fn each(
        &self,
        members: &[Member],
        kubeconfigs: &Kubeconfigs,
        events: &Events,
        deadline: impl Fn() -> Deadline,
        work: impl AsyncFn(&Cluster, &str) -> Result<&'static str>,
    ) -> Vec<Result<&'static str>> {
        let mut by_server: BTreeMap<String, Vec<(usize, &Member)>> = BTreeMap::new();
        for (index, member) in members.iter().enumerate() {
            events.step(&member.context, StepState::NotAttempted, "");
            let server = kubeconfigs
                .endpoint(Some(&member.context))
                .map_or_else(|_| member.context.clone(), |endpoint| endpoint.server);
            by_server.entry(server).or_default().push((index, member));
        }
        let one = async |Member { context, name }: &Member| {
            let deadline = deadline();
            if deadline.is_interrupted() {
                return Err(Failure::new(Exit::Interrupted, "not attempted"));
            }
            events.step(context, StepState::Running, "connecting");
            let result = async {
                let cluster = Cluster::connect(
                    kubeconfigs.endpoint(Some(context))?,
                    deadline,
                    one_line(events, context),
                )
                .await?;
                Box::pin(work(&cluster, name)).await
            };
            let result = result.await;
            match &result {
                Ok(outcome) => events.step(context, StepState::Done, *outcome),
                Err(failure) => events.step(context, StepState::Failed, &failure.message),
            }
            result
        };
        let in_turn = async |group: Vec<(usize, &Member)>| {
            let mut results = Vec::new();
            for (index, member) in group {
                results.push((index, one(member).await));
            }
            results
        };
        let mut groups: Vec<_> = by_server.into_values().collect();
        groups.sort_by_key(|group| group.first().map(|(index, _)| *index));
        let mut results = stream::iter(groups)
            .map(in_turn)
            .buffer_unordered(self.parallel.into())
            .concat()
            .await;
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

/// Folds all of one cluster's steps into the line that bears its context's name.
fn one_line(events: &Events, context: &str) -> Events {
    let (events, context) = (events.clone(), context.to_owned());
    Events::new(move |event| match event {
        Event::Step {
            name,
            state: StepState::Running,
            detail,
        } => events.step(&context, StepState::Running, format!("{name}: {detail}")),
        Event::Causes { findings, .. } => events.emit(Event::Causes {
            step: context.clone(),
            findings,
        }),
        Event::Notice(finding) => events.notice(finding.evidence(format!("context {context}"))),
        Event::OutageBegan { reason } => events.step(
            &context,
            StepState::Running,
            format!("its API server is away: {reason}"),
        ),
        Event::Trace { level, message } => events.emit(Event::Trace {
            level,
            message: format!("{context}: {message}"),
        }),
        Event::Step { .. } | Event::Object { .. } | Event::OutageEnded { .. } => {}
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: [&str; 5] = [
        "edge-hub",
        "edge-1",
        "edge-2",
        "arn:aws:eks:r:1:cluster/Edge_1",
        "my lab",
    ];

    fn members(patterns: &[&str], file: &str) -> Result<Vec<String>> {
        let options = FleetOptions {
            hub_context: Some("edge-hub".into()),
            contexts: patterns.iter().map(ToString::to_string).collect(),
            contexts_file: Some(InputFile {
                name: "f".into(),
                text: file.into(),
            }),
            parallel: 1,
        };
        Ok(options
            .members(&KNOWN)?
            .into_iter()
            .map(|member| member.name)
            .collect())
    }

    #[test]
    fn a_pattern_leaves_out_the_hub_and_a_name_does_not() {
        assert_eq!(
            members(&["edge-*", "edge-1"], "").unwrap(),
            ["edge-1", "edge-2"]
        );
        assert_eq!(members(&["edge-hub"], "").unwrap(), ["edge-hub"]);
    }

    #[test]
    fn a_file_can_name_the_clusters() {
        assert_eq!(
            members(&[], "# shops\nedge-?\n\nedge-2  paris\nmy lab\n").unwrap(),
            ["edge-1", "paris", "my-lab"]
        );
    }

    #[test]
    fn a_slip_is_an_error_before_anything_is_joined() {
        assert!(
            members(&["egde-*"], "")
                .unwrap_err()
                .message
                .contains("No context matches")
        );
        assert!(
            members(&["edge-1", "arn:*"], "")
                .unwrap_err()
                .message
                .contains("both be the cluster edge-1")
        );
        assert!(members(&[], "edge-1 Paris").is_err());
        assert!(members(&[], "").is_err());
    }
}
