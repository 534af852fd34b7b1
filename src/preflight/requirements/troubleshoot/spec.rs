//! Views of the parts of a `Preflight` spec.

use serde_json::Value;

use crate::finding::Severity;
use crate::json::Json;
use crate::preflight::facts::Fact;

/// One analyzer of a spec.
#[derive(Clone, Copy)]
pub(super) struct Analyzer<'a> {
    /// Such as `clusterVersion`.
    pub kind: &'a str,
    /// Its place in `spec.analyzers`.
    pub index: usize,
    body: &'a Value,
}

impl<'a> Analyzer<'a> {
    /// Those that the spec does not exclude.
    pub fn all(spec: &'a Value) -> Vec<Self> {
        let mut analyzers = Vec::new();
        for (index, entry) in spec.items("spec.analyzers").iter().enumerate() {
            for (kind, body) in entry.entries("") {
                let exclude = body.at("exclude");
                if body.is_object() && exclude != true && exclude != "true" {
                    analyzers.push(Self { kind, index, body });
                }
            }
        }
        analyzers
    }

    pub fn title(self) -> &'a str {
        self.body.at("checkName").as_str().unwrap_or(self.kind)
    }

    pub fn node_filters(self) -> &'a Value {
        self.body.at("filters")
    }

    /// Empty for the default class.
    pub fn storage_class(self) -> &'a str {
        self.body.text("storageClassName")
    }

    pub fn crd(self) -> &'a str {
        self.body.text("customResourceDefinitionName")
    }

    pub fn namespace(self) -> &'a str {
        self.body.text("namespace")
    }

    pub fn name(self) -> &'a str {
        self.body.text("name")
    }

    pub fn outcomes(self) -> impl Iterator<Item = Verdict<'a>> {
        let outcomes = self.body.items("outcomes").iter();
        outcomes
            .flat_map(|outcome| outcome.entries(""))
            .filter_map(|(level, body)| Verdict::read(level, body))
    }

    /// The first outcome whose `when` holds. One without a `when` always does.
    pub fn first_that_holds(
        self,
        holds: impl Fn(&str) -> Option<bool>,
    ) -> Fact<Option<Verdict<'a>>> {
        for outcome in self.outcomes() {
            let when = outcome.when;
            if when.is_empty()
                || holds(when)
                    .ok_or_else(|| format!("the condition \"{when}\" is not understood"))?
            {
                return Ok(Some(outcome));
            }
        }
        Ok(None)
    }
}

/// An entry of an analyzer's `outcomes`.
#[derive(Clone, Copy)]
pub(super) struct Verdict<'a> {
    /// `None` for a pass.
    pub severity: Option<Severity>,
    pub when: &'a str,
    pub message: &'a str,
    pub uri: Option<&'a str>,
}

impl<'a> Verdict<'a> {
    fn read(level: &str, body: &'a Value) -> Option<Self> {
        let severity = match level {
            "fail" => Some(Severity::Certain),
            "warn" => Some(Severity::MayHeal),
            "pass" => None,
            _ => return None,
        };
        Some(Self {
            severity,
            when: body.text("when").trim(),
            message: body.text("message"),
            uri: body.at("uri").as_str(),
        })
    }
}
