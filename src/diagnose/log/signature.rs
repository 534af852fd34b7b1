//! What known errors mean. The wordings are data, in `signatures.yaml`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::Regex;
use serde::Deserialize;

use super::mention;
use crate::cluster::Access;

const MOST_PERMISSIONS: usize = 40;

/// What an error means, whichever program words it. `signatures.yaml` says what each finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::diagnose) enum Problem {
    Escalation,
    Denied,
    WebhookDown,
    MissingKind,
    MissingObject,
    MissingVariable,
    LoginRejected,
    LoginRequired,
    LocalOnly,
    HostRejected,
    BadUrl,
    UnknownHost,
    Refused,
    PrivilegedPort,
    PortInUse,
    ReadOnly,
    NeedsRoot,
    RefusesRoot,
    NotPermitted,
    WrongMode,
    NotEmpty,
    IsAFolder,
    NoSpace,
    MissingModule,
    MissingProgram,
    MissingFile,
    NoIndex,
    MisplacedLine,
    NoFinalNewline,
    HeapFull,
    BadFlag,
    BadValue,
    /// Nothing in a pod's spec bears on it, so the entry's advice is all there is.
    Other,
}

/// A signature that a record matches.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::diagnose) struct Sign {
    pub problem: Problem,
    pub advice: Option<&'static str>,
    found: BTreeMap<String, String>,
}

impl Sign {
    /// What a named group of the pattern matched.
    pub fn get(&self, group: &str) -> Option<&str> {
        self.found.get(group).map(String::as_str)
    }

    fn owned(&self, group: &str) -> Option<String> {
        self.found.get(group).cloned()
    }
}

/// An entry of `signatures.yaml`.
#[derive(Deserialize)]
pub(super) struct Signature {
    pub problem: Problem,
    patterns: Vec<String>,
    /// Lower-case words that the record must hold somewhere, its frames included.
    #[serde(default)]
    within: String,
    advice: Option<String>,
    #[serde(skip)]
    compiled: OnceLock<Vec<Regex>>,
}

pub(super) const SOURCE: &str = include_str!("signatures.yaml");

static SIGNATURES: LazyLock<Vec<Signature>> =
    LazyLock::new(|| serde_yaml::from_str(SOURCE).unwrap_or_default());

impl Signature {
    pub(super) fn find(&'static self, said: &str, whole: &str) -> Option<Sign> {
        if !self.within.is_empty() && !whole.to_lowercase().contains(&self.within) {
            return None;
        }
        let compiled = self.compiled.get_or_init(|| {
            let patterns = self.patterns.iter();
            patterns.filter_map(|text| mention::compile(text)).collect()
        });

        compiled.iter().find_map(|regex| {
            let groups = regex.captures(said.as_bytes())?;
            let found = regex.capture_names().flatten().filter_map(|name| {
                let text = String::from_utf8_lossy(groups.name(name)?.as_bytes());
                Some((name.to_owned(), text.into_owned()))
            });
            Some(Sign {
                problem: self.problem,
                advice: self.advice.as_deref(),
                found: found.collect(),
            })
        })
    }
}

/// Every signature that matches, in the file's order.
pub(super) fn signs_in(said: &str, whole: &str) -> Vec<Sign> {
    let said = unescaped(said);
    let signatures = SIGNATURES.iter();
    signatures
        .filter_map(|signature| signature.find(&said, whole))
        .collect()
}

/// Errors are often quoted several times over.
fn unescaped(text: &str) -> String {
    text.replace("\\n", " ")
        .replace("\\r", " ")
        .replace('\\', "")
}

/// What a record claims about the cluster, which can be checked there.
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

/// The API server's refusal of a ServiceAccount.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::diagnose) struct Denial {
    pub namespace: String,
    pub account: String,
    pub rights: Vec<Access>,
    /// The ServiceAccount wants to grant these permissions, and for that must hold them.
    pub to_grant: bool,
}

impl LogSignature {
    pub(super) fn among(signs: &[Sign], text: &str) -> Option<Self> {
        signs.iter().find_map(|sign| match sign.problem {
            Problem::Escalation => escalation(sign, &unescaped(text)).map(Self::Denied),
            Problem::Denied => denial(sign).map(Self::Denied),
            Problem::WebhookDown => Some(Self::WebhookDown),
            Problem::MissingKind => Some(missing_kind(sign)),
            Problem::MissingObject => missing_object(sign),
            Problem::MissingVariable => sign.owned("name").map(Self::MissingVariable),
            _ => None,
        })
    }
}

fn denial(sign: &Sign) -> Option<Denial> {
    let access = Access {
        verb: sign.owned("verb")?,
        group: sign.owned("group")?,
        resource: sign.owned("resource")?,
        namespace: sign.owned("place"),
        name: sign.owned("name"),
    };
    Some(Denial {
        namespace: sign.owned("namespace")?,
        account: sign.owned("account")?,
        rights: vec![access],
        to_grant: false,
    })
}

/// The rules follow the message, as `{APIGroups:[""], Resources:["pods"], Verbs:["get" "list"]}`.
fn escalation(sign: &Sign, text: &str) -> Option<Denial> {
    let mut permissions = Vec::new();
    for rule in text.split('{').skip(1) {
        let Some(group) = listed(rule, "APIGroups").next() else {
            continue;
        };
        for resource in listed(rule, "Resources").take(MOST_PERMISSIONS) {
            permissions.extend(
                listed(rule, "Verbs")
                    .take(MOST_PERMISSIONS)
                    .map(|verb| Access {
                        verb,
                        group: group.clone(),
                        resource: resource.clone(),
                        namespace: None,
                        name: listed(rule, "ResourceNames").next(),
                    }),
            );
        }
    }
    if permissions.is_empty() {
        return None;
    }

    permissions.truncate(MOST_PERMISSIONS);
    Some(Denial {
        namespace: sign.owned("namespace")?,
        account: sign.owned("account")?,
        rights: permissions,
        to_grant: true,
    })
}

fn listed<'a>(rule: &'a str, field: &str) -> impl Iterator<Item = String> + use<'a> {
    let rest = rule
        .split_once(&format!("{field}:["))
        .map_or("", |(_, rest)| rest);
    let list = rest.split(']').next().unwrap_or_default();
    list.split('"').skip(1).step_by(2).map(str::to_owned)
}

fn missing_kind(sign: &Sign) -> LogSignature {
    let group = match sign.get("group") {
        Some("v1") => Some(String::new()),
        group => group.map(str::to_owned),
    };
    let name = sign.owned("name").unwrap_or_default();
    LogSignature::MissingKind { group, name }
}

fn missing_object(sign: &Sign) -> Option<LogSignature> {
    let name = sign.owned("name")?;
    let kind = match &*sign.get("kind")?.to_lowercase() {
        "namespace" => return Some(LogSignature::MissingNamespace(name)),
        "secret" => "Secret",
        _ => "ConfigMap",
    };
    Some(LogSignature::MissingObject { kind, name })
}
