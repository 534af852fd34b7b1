//! What loading needs from outside. The defaults describe a machine with no cluster and no terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, ok};
use serde_json::Value;

use super::Unless;
use crate::deadline::Deadline;
use crate::event::Events;
use crate::failure::Result;

/// What an earlier run left on record.
#[derive(Clone, Default)]
pub(crate) struct Recorded {
    pub namespace: String,
    pub values: BTreeMap<String, Value>,
    /// Those that have objects on record.
    pub components: BTreeSet<String>,
    pub ever_succeeded: bool,
    pub source: String,
    /// Whether another bundle's `use` made it. Early records do not say.
    pub used: Option<bool>,
}

/// Something about the cluster that a template can read as `cluster.NAME`.
#[derive(Clone, Copy)]
pub(crate) enum Fact {
    Version,
    Distribution,
    PodCidr,
    Apis,
}

impl Fact {
    pub(super) const NAMED: [(&str, Self); 4] = [
        ("version", Self::Version),
        ("distribution", Self::Distribution),
        ("podCidr", Self::PodCidr),
        ("apis", Self::Apis),
    ];

    pub fn unknown(self) -> Value {
        if matches!(self, Self::Apis) {
            Value::Array(Vec::new())
        } else {
            "".into()
        }
    }
}

pub(crate) trait RenderEnv {
    fn default_namespace(&self) -> String {
        "default".into()
    }

    /// The installs of this name, in one namespace or in all.
    fn records<'a>(
        &'a self,
        _namespace: Option<&'a str>,
        _name: &'a str,
    ) -> LocalBoxFuture<'a, Result<Vec<Recorded>>> {
        ok(Vec::new()).boxed_local()
    }

    fn fact(&self, fact: Fact) -> LocalBoxFuture<'_, Result<Value>> {
        ok(fact.unknown()).boxed_local()
    }

    fn has<'a>(&'a self, _what: &'a Unless) -> LocalBoxFuture<'a, Result<bool>> {
        ok(false).boxed_local()
    }

    /// The arguments that let `helm template` see the cluster.
    fn helm_arguments(&self) -> LocalBoxFuture<'_, Result<Vec<String>>> {
        ok(Vec::new()).boxed_local()
    }

    /// `None` when there is nobody to ask.
    fn ask(
        &self,
        _question: &str,
        _default: Option<&str>,
        _secret: bool,
    ) -> Option<Result<String>> {
        None
    }

    /// Keeps this text out of every message from now on.
    fn conceal(&self, _secret: &str) {}

    fn deadline(&self) -> Deadline {
        Deadline::grace(Duration::from_secs(300))
    }

    fn events(&self) -> Events {
        Events::new(|_| {})
    }
}

pub(super) struct OfflineEnv;

impl RenderEnv for OfflineEnv {}
