//! Errors whose wording Kubernetes or a common library fixes, so that the names in them can be checked.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::has_any;
use crate::cluster::Access;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::diagnose) enum LogSignature {
    Denied(Denial),
    /// `name` is a kind or a plural, and may be empty when a whole group is missing.
    MissingKind {
        group: Option<String>,
        name: String,
    },
    MissingNamespace(String),
    /// A Secret or ConfigMap.
    MissingObject {
        kind: &'static str,
        name: String,
    },
    MissingVariable(String),
    WebhookDown,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::diagnose) struct Denial {
    pub namespace: String,
    pub account: String,
    pub rights: Vec<Access>,
    /// The account wants to grant these rights, and for that must hold them.
    pub to_grant: bool,
}

struct Pattern(LazyLock<Option<Regex>>);

macro_rules! pattern {
    ($($part:literal),+ $(,)?) => {{
        static PATTERN: Pattern = Pattern(LazyLock::new(|| Regex::new(concat!($($part),+)).ok()));
        PATTERN.0.as_ref()
    }};
}

fn part<'a>(found: &Captures<'a>, group: usize) -> &'a str {
    found.get(group).map_or("", |part| part.as_str())
}

/// The one group that took part, in a pattern of alternatives.
fn only_part<'a>(found: &Captures<'a>) -> &'a str {
    found
        .iter()
        .skip(1)
        .flatten()
        .next()
        .map_or("", |part| part.as_str())
}

impl LogSignature {
    pub fn find(text: &str) -> Option<Self> {
        // Errors are often quoted several times over.
        let text = text.replace("\\n", " ").replace('\\', "");
        let lower = text.to_lowercase();
        let when = |phrases: &str, read: fn(&str) -> Option<Self>| {
            has_any(&lower, phrases).then(|| read(&text)).flatten()
        };
        when("attempting to grant", escalation)
            .or_else(|| when("cannot ", denial))
            .or_else(|| when("failed calling webhook|conversion webhook for", |_| Some(Self::WebhookDown)))
            .or_else(|| when("no matches for|requested resource|resource type|customresourcedefinition", missing_kind))
            .or_else(|| when("not found", missing_object))
            .or_else(|| {
                when(
                    "set|requir|missing|empty|defined|unbound|keyerror|found|provided|specif|present",
                    missing_variable,
                )
            })
    }
}

fn denial(text: &str) -> Option<LogSignature> {
    let found = pattern!(
        r#"(?:"([^" ]+)" is forbidden: )?[Uu]ser "system:serviceaccount:([^:"]+):([^"]+)" cannot ([a-z]+) resource "([^"]+)" "#,
        r#"in API group "([^"]*)"(?: in the namespace "([^"]+)")?"#
    )?
    .captures(text)?;
    let optional = |group| Some(part(&found, group).to_owned()).filter(|part| !part.is_empty());
    let [namespace, account, verb, resource, group] =
        [2, 3, 4, 5, 6].map(|group| part(&found, group).to_owned());
    let rights = vec![Access {
        verb,
        group,
        resource,
        namespace: optional(7),
        name: optional(1),
    }];
    Some(LogSignature::Denied(Denial {
        namespace,
        account,
        rights,
        to_grant: false,
    }))
}

fn escalation(text: &str) -> Option<LogSignature> {
    let who = pattern!(r#"[Uu]ser "system:serviceaccount:([^:"]+):([^"]+)""#)?.captures(text)?;
    let rules = pattern!(
        r"APIGroups:\[([^\]]*)\], Resources:\[([^\]]*)\](?:, ResourceNames:\[([^\]]*)\])?, Verbs:\[([^\]]*)\]"
    )?;
    let mut rights = Vec::new();
    for rule in rules.captures_iter(text) {
        let words = |group| {
            part(&rule, group)
                .split('"')
                .skip(1)
                .step_by(2)
                .map(str::to_owned)
        };
        for (resource, verb) in words(2)
            .flat_map(|resource| words(4).map(move |verb| (resource.clone(), verb)))
            .take(40)
        {
            rights.push(Access {
                verb,
                group: words(1).next()?,
                resource,
                namespace: None,
                name: words(3).next(),
            });
        }
    }
    rights.truncate(40);
    let denial = Denial {
        namespace: part(&who, 1).into(),
        account: part(&who, 2).into(),
        rights,
        to_grant: true,
    };
    (!denial.rights.is_empty()).then_some(LogSignature::Denied(denial))
}

fn missing_kind(text: &str) -> Option<LogSignature> {
    let clue = |group: Option<&str>, name: &str| {
        Some(LogSignature::MissingKind {
            group: group.map(Into::into),
            name: name.into(),
        })
    };
    if let Some(found) =
        pattern!(r#"no matches for kind "([^"]+)" in (?:versions? \[?|group )"([^"/]*)"#)?
            .captures(text)
    {
        return clue(
            Some(part(&found, 2))
                .filter(|group| *group != "v1")
                .or(Some("")),
            part(&found, 1),
        );
    }
    if let Some(found) =
        pattern!(r"no matches for ([a-z0-9.-]+)/[a-z0-9]*, (?:Resource|Kind)=([A-Za-z0-9]*)")?
            .captures(text)
    {
        return clue(Some(part(&found, 1)), part(&found, 2));
    }
    let found = pattern!(
        r#"requested resource \([a-z]+ ([a-z0-9.-]+)|have a resource type "([^"]+)""#,
        r#"|(?i-u:customresourcedefinitions?)\.apiextensions\.k8s\.io "([^"]+)" not found"#
    )?
    .captures(text)?;
    let full_name = only_part(&found);
    full_name.split_once('.').map_or_else(
        || clue(None, full_name),
        |(name, group)| clue(Some(group), name),
    )
}

fn missing_object(text: &str) -> Option<LogSignature> {
    let found =
        pattern!(r#"(?i-u:(namespace|secret|configmap)s?) ["']([a-z0-9.-]+)["'] not found"#)?
            .captures(text)?;
    let name = part(&found, 2).to_owned();
    Some(match &*part(&found, 1).to_lowercase() {
        "namespace" => LogSignature::MissingNamespace(name),
        "secret" => LogSignature::MissingObject {
            kind: "Secret",
            name,
        },
        _ => LogSignature::MissingObject {
            kind: "ConfigMap",
            name,
        },
    })
}

fn missing_variable(text: &str) -> Option<LogSignature> {
    let lower = text.to_lowercase();
    let says_variable = has_any(
        &lower,
        "variable|env |envvar|env_var|environ|unbound|parameter not set|parameter null",
    );
    let says_unset = has_any(
        &lower,
        "must be set|not set|n't set|unset|must be provided|must be specified|must be defined|is required|is empty|\
         not be empty|not defined|is missing|not provided|not specified|keyerror|missing required|required key|must set|unbound",
    );
    if !(says_unset
        || says_variable
            && has_any(
                &lower,
                "missing|required|not found|empty|undefined|not present|parameter null",
            ))
    {
        return None;
    }
    let names =
        pattern!(r"(?-u:\b)[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+(?-u:\b)|(?-u:\b)[A-Z]{4,}(?-u:\b)")?;
    let is_level = |name: &str| {
        matches!(
            name,
            "ERROR" | "FATAL" | "WARN" | "WARNING" | "PANIC" | "CRITICAL" | "SEVERE" | "INFO"
        )
    };
    let mut candidates = names
        .find_iter(text)
        .map(|name| name.as_str())
        .filter(|name| !is_level(name));
    let name = candidates.find(|name| name.contains('_') || says_variable)?;
    Some(LogSignature::MissingVariable(name.to_owned()))
}

pub(in crate::diagnose) fn is_about_connecting(text: &str) -> bool {
    has_any(
        &text.to_lowercase(),
        "connect|dial |timed out|timeout|no such host|bad address|resolve|unreachable|no route|econnrefused|enotfound|\
         unknownhost|name or service not known|nxdomain|waiting for|wait for|not reachable|cannot reach|can't reach|unavailable|\
         not ready|no response|is down",
    )
}

/// The host (empty for any) and port in a line such as `listening on 127.0.0.1:8080`.
pub(in crate::diagnose) fn listening_on(text: &str) -> Option<(&str, i64)> {
    if !has_any(
        &text.to_lowercase(),
        "listen|serving|running on|started on|starting server|bound to",
    ) {
        return None;
    }
    let address = pattern!(
        r"(localhost|[0-9]+(?:\.[0-9]+){3})?:([0-9]{2,5})(?-u:\b)|(?i-u:port)(?:\(s\))?[ =:]+([0-9]{2,5})(?-u:\b)"
    )?;
    let found = address.captures(text)?;
    Some((
        part(&found, 1),
        found.get(2).or(found.get(3))?.as_str().parse().ok()?,
    ))
}
