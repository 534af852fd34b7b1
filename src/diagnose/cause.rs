//! A root cause with the trail that led to it, and the grouping of causes into findings.

use serde_json::Value;

use super::Scope;
use crate::finding::{Finding, Severity};
use crate::manifest::{Json, ObjectKey};
use crate::{redact, text};

const LONGEST_QUOTE: usize = 400;
const LONGEST_SUMMARY: usize = 180;

#[derive(Clone, Debug)]
struct Hop {
    /// How the hop before leads here, such as `served by`. Empty for ownership.
    link: &'static str,
    key: ObjectKey,
    note: String,
}

#[derive(Clone, Debug)]
pub(super) struct Cause {
    pub finding: Finding,
    /// From the symptom down to the object at fault.
    trail: Vec<Hop>,
    /// What the last hop shows.
    facts: Vec<String>,
    /// What is held up, and how. Once set, the trail is complete and further hops name what is held up.
    held: Option<(Option<ObjectKey>, String)>,
    pub quotes_a_log: bool,
    /// Not shown, only remembered for when the evidence is gone.
    pub is_in_reserve: bool,
    /// When the pod at fault was made.
    pub pod_created: Option<jiff::Timestamp>,
}

/// Words from the cluster, on one line, without secrets and not too long.
pub(super) fn quote(words: &str) -> String {
    shortened(words, LONGEST_QUOTE)
}

/// A quotation short enough to end a sentence.
pub(super) fn summary(words: &str) -> String {
    shortened(words, LONGEST_SUMMARY)
}

/// Secrets go first, or a cut would hide them. A chain of wrapped errors keeps its end, where the reason is.
fn shortened(words: &str, limit: usize) -> String {
    let whole = redact::scrub_quotation(&text::clip(words, 20_000))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let Some(excess) = whole
        .chars()
        .count()
        .checked_sub(limit)
        .filter(|excess| *excess > 0)
    else {
        return whole;
    };
    let start: String = whole.chars().take(limit / 3).collect();
    format!(
        "{start} ... {}",
        whole
            .chars()
            .skip(limit / 3 + excess + 5)
            .collect::<String>()
    )
}

impl Cause {
    pub fn new(id: &'static str, sentence: impl Into<String>) -> Self {
        let finding = Finding::may_heal(id, sentence);
        Self {
            finding,
            trail: Vec::new(),
            facts: Vec::new(),
            held: None,
            quotes_a_log: false,
            is_in_reserve: false,
            pod_created: None,
        }
    }

    pub fn certain_if(mut self, is_certain: bool) -> Self {
        self.finding.severity = if is_certain {
            Severity::Certain
        } else {
            Severity::MayHeal
        };
        self
    }

    pub fn note(mut self) -> Self {
        self.finding.severity = Severity::Note;
        self
    }

    /// Something that the object at fault shows.
    pub fn fact(mut self, fact: impl Into<String>) -> Self {
        self.facts.push(fact.into());
        self
    }

    /// The words of an event, a condition or a log, unless the sentence holds them already.
    pub fn quoting(mut self, source: &str, words: &str) -> Self {
        self.quotes_a_log |= source.contains("log");
        let words = quote(words);
        if self.finding.cause.contains(&words) {
            self
        } else {
            self.fact(format!("{source}: {words}"))
        }
    }

    /// Sentences under the trail.
    pub fn remarks(mut self, remarks: impl IntoIterator<Item = String>) -> Self {
        self.finding.evidence.extend(remarks);
        self
    }

    pub fn remark(self, remark: impl Into<String>) -> Self {
        self.remarks([remark.into()])
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.finding.fix = Some(fix.into());
        self
    }

    pub fn or_also(mut self, fix: impl Into<String>) -> Self {
        self.finding.fix = Some(
            self.finding
                .fix
                .into_iter()
                .chain([fix.into()])
                .collect::<Vec<_>>()
                .join("\n"),
        );
        self
    }

    /// One step back towards the symptom.
    pub fn of(self, object: &Value) -> Self {
        self.under(ObjectKey::of(object))
    }

    pub fn under(mut self, key: ObjectKey) -> Self {
        match &mut self.held {
            Some((held, _)) => *held = Some(key),
            None if self.trail.first().is_some_and(|hop| hop.key == key) => {}
            None => self.trail.insert(
                0,
                Hop {
                    link: "",
                    key,
                    note: String::new(),
                },
            ),
        }
        self
    }

    /// Says how the next step back leads to the first hop so far.
    pub fn linked(mut self, link: &'static str) -> Self {
        if let Some(hop) = self.trail.first_mut().filter(|_| self.held.is_none()) {
            hop.link = link;
        }
        self
    }

    /// Adds words to the first hop so far.
    pub fn noting(mut self, note: impl Into<String>) -> Self {
        if let Some(hop) = self.trail.first_mut().filter(|_| self.held.is_none()) {
            hop.note = note.into();
        }
        self
    }

    /// Makes whatever asked a consequence of this cause: `how` follows its name. What only depends on the object at
    /// fault cannot be given up on, since it may cope without.
    pub fn holding_up(mut self, how: impl Into<String>) -> Self {
        self.settle_consequence();
        self.held = Some((None, how.into()));
        self.certain_if(false)
    }

    pub fn is_indirect(&self) -> bool {
        self.held.is_some()
    }

    fn settle_consequence(&mut self) {
        if let Some((Some(key), how)) = self.held.take() {
            self.finding.consequences.push(format!("{key} {how}."));
        }
    }

    fn into_finding(mut self, scope: &Scope) -> Finding {
        self.settle_consequence();
        let keys = || self.trail.iter().map(|hop| &hop.key);
        let subject = keys()
            .rfind(|key| scope.contains_key(key))
            .or(keys().next())
            .cloned();
        let origin = subject
            .as_ref()
            .and_then(|subject| scope.get(subject)?.clone());
        let mut lines = Vec::new();
        let indented = |depth: usize, words: &str| match depth.checked_sub(1) {
            Some(above) => format!("{}└ {words}", "  ".repeat(above)),
            None => words.to_owned(),
        };
        let mut namespace = None;
        for (depth, Hop { link, key, note }) in self.trail.iter().enumerate() {
            let name = if key.namespace.as_ref() == namespace {
                key.to_string()
            } else {
                key.located()
            };
            namespace = key.namespace.as_ref();
            let written = origin
                .as_ref()
                .filter(|_| subject.as_ref() == Some(key))
                .map(ToString::to_string);
            let asides: Vec<String> = written
                .into_iter()
                .chain([note.clone()])
                .filter(|aside| !aside.is_empty())
                .collect();
            let note = if asides.is_empty() {
                String::new()
            } else {
                format!(" ({})", asides.join(", "))
            };
            let link = if depth == 0 || link.is_empty() {
                String::new()
            } else {
                format!("{link} ")
            };
            lines.push(indented(depth, &format!("{link}{name}{note}")));
        }
        lines.extend(
            self.facts
                .iter()
                .map(|fact| indented(self.trail.len(), fact)),
        );
        lines.append(&mut self.finding.evidence);

        Finding {
            subject,
            origin,
            evidence: lines,
            ..self.finding
        }
    }
}

/// Causes that read the same are one finding. The certain come first, then those that explain the most.
pub(super) fn findings(causes: impl IntoIterator<Item = Cause>, scope: &Scope) -> Vec<Finding> {
    let mut causes: Vec<Cause> = causes
        .into_iter()
        .filter(|cause| !cause.is_in_reserve)
        .collect();
    causes.sort_by_key(|cause| {
        (
            cause.finding.severity,
            cause.is_indirect(),
            std::cmp::Reverse(cause.trail.len()),
        )
    });
    let mut groups: Vec<(Finding, Vec<ObjectKey>)> = Vec::new();
    for cause in causes {
        let trail: Vec<ObjectKey> = cause.trail.iter().map(|hop| hop.key.clone()).collect();
        let is_indirect = cause.is_indirect();
        let finding = cause.into_finding(scope);
        let Some((group, covered)) = groups
            .iter_mut()
            .find(|(group, _)| (group.id, &group.cause) == (finding.id, &finding.cause))
        else {
            groups.push((finding, trail));
            continue;
        };
        let is_new = finding
            .subject
            .as_ref()
            .is_some_and(|subject| !covered.contains(subject));
        if is_new && !(is_indirect && trail.iter().any(|key| covered.contains(key))) {
            group.also.extend(finding.subject);
        }
        covered.extend(trail.into_iter().filter(|key| key.kind != "Pod" || is_new));
        for consequence in finding.consequences {
            if !group.consequences.contains(&consequence) {
                group.consequences.push(consequence);
            }
        }
    }
    let mut findings: Vec<Finding> = groups.into_iter().map(|(finding, _)| finding).collect();
    findings.sort_by_key(|finding| {
        let reach = finding.also.len() + finding.consequences.len();
        (
            finding.severity,
            finding.id == "cause-unknown",
            std::cmp::Reverse(reach),
        )
    });
    findings
}

/// `Ready=False (Reconciling): A component is not ready`.
pub(super) fn describe_condition(condition: &Value) -> String {
    let reason = Some(condition.text("reason"))
        .filter(|reason| !reason.is_empty())
        .map(|reason| format!(" ({reason})"));
    let message = Some(condition.text("message"))
        .filter(|message| !message.is_empty())
        .map(|message| format!(": {message}"));
    let state = format!("{}={}", condition.text("type"), condition.text("status"));
    quote(&format!(
        "{state}{}{}",
        reason.unwrap_or_default(),
        message.unwrap_or_default()
    ))
}

/// A kubectl command on a line of its own, safe to paste.
pub(super) fn kubectl(namespace: Option<&str>, words: &[&str]) -> String {
    let namespace = namespace
        .into_iter()
        .flat_map(|namespace| ["-n", namespace]);
    format!(
        "\n  kubectl {}",
        text::shell_words(namespace.chain(words.iter().copied()))
    )
}

pub(super) fn kubectl_on(verb: &str, key: &ObjectKey) -> String {
    format!("\n  kubectl {verb} {}", key.kubectl_words())
}
