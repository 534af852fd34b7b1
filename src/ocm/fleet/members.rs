//! Choosing a fleet's contexts, and naming their clusters.

use std::collections::BTreeMap;

use crate::failure::{Failure, Result};
use crate::ocm::input::{self, InputFile};
use crate::text;

/// Which contexts were asked for.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    pub hub_context: Option<String>,
    /// Names or patterns.
    pub contexts: Vec<String>,
    /// A context or pattern on each line, and after a context, perhaps its cluster's name.
    pub contexts_file: Option<InputFile>,
}

/// One cluster of a fleet.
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

impl Selection {
    /// Whether it names clusters itself, and does not mean the current context.
    pub fn is_many(&self) -> bool {
        !self.contexts.is_empty() || self.contexts_file.is_some()
    }

    /// Chooses among the `known` contexts. A pattern leaves out the hub, which joins itself only when it is named.
    pub fn members(&self, known: &[&str]) -> Result<Vec<Member>> {
        let mut members: Vec<Member> = Vec::new();
        for (pattern, name) in self.entries(known) {
            let name = name.map(valid_name).transpose()?;
            for context in self.matching(pattern, known)? {
                let member = members.iter_mut().find(|member| member.context == context);
                match (member, name.clone()) {
                    (Some(member), Some(name)) => member.name = name,
                    (Some(_), None) => {}
                    (None, name) => members.push(Member {
                        context: context.to_owned(),
                        name: name.map_or_else(|| name_for(context), Ok)?,
                    }),
                }
            }
        }

        if members.is_empty() {
            return Err(Failure::bad_input("--contexts-file names no context."));
        }
        refuse_namesakes(&members)?;
        Ok(members)
    }

    /// Each pattern, with the name that was given for its cluster.
    fn entries(&self, known: &[&str]) -> Vec<(&str, Option<&str>)> {
        let mut entries: Vec<_> = self
            .contexts
            .iter()
            .map(|pattern| (pattern.as_str(), None))
            .collect();
        let lines = self.contexts_file.iter().flat_map(|file| file.text.lines());
        for line in lines.map(str::trim) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            entries.push(match line.rsplit_once(char::is_whitespace) {
                Some((context, name)) if !known.contains(&line) => (context.trim_end(), Some(name)),
                _ => (line, None),
            });
        }
        entries
    }

    fn matching<'a>(&self, pattern: &str, known: &[&'a str]) -> Result<Vec<&'a str>> {
        if let Some(exact) = known.iter().find(|context| **context == pattern) {
            return Ok(vec![exact]);
        }
        let glob = glob::Pattern::new(pattern).map_err(|error| {
            Failure::bad_input(format!("{pattern} is not a pattern: {}.", error.msg))
        })?;

        let mut found = known.to_vec();
        found.retain(|context| {
            glob.matches(context) && Some(*context) != self.hub_context.as_deref()
        });
        if found.is_empty() {
            let fix = format!("The kubeconfig has {}.", text::list(known, 8));
            return Err(Failure::bad_input(format!("No context matches {pattern}.")).fix(fix));
        }
        Ok(found)
    }
}

fn valid_name(name: &str) -> Result<String> {
    input::cluster_name(name)
        .map_err(|rule| Failure::bad_input(format!("{name} will not do: {rule}.")))
}

fn refuse_namesakes(members: &[Member]) -> Result<()> {
    let mut by_name = BTreeMap::new();
    for Member { context, name } in members {
        if let Some(other) = by_name.insert(name, context) {
            let message =
                format!("The contexts {other} and {context} would both be the cluster {name}.");
            return Err(
                Failure::bad_input(message).fix("Give each its own name in --contexts-file.")
            );
        }
    }
    Ok(())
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
        let options = Selection {
            hub_context: Some("edge-hub".into()),
            contexts: patterns.iter().map(ToString::to_string).collect(),
            contexts_file: Some(InputFile {
                name: "f".into(),
                text: file.into(),
            }),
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
