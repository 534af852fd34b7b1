//! What rendering needs from outside. The defaults describe a machine with no cluster and no terminal.

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;
use futures::future::{LocalBoxFuture, ok};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster::Cluster;
use crate::failure::Result;
use crate::source::RunContext;
use crate::stack::SourceForm;

/// What an earlier run left on record.
#[derive(Clone, Default)]
pub(crate) struct Recorded {
    pub namespace: String,
    pub values: BTreeMap<String, Value>,
    /// Those that have objects on record.
    pub components: BTreeSet<String>,
    pub ever_succeeded: bool,
    pub charts: BTreeMap<String, crate::release::ChartState>,
    /// The number of the last revision, or 0. A chart sees the next one as `.Release.Revision`.
    pub revision: u64,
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
    Name,
    Labels,
    Claims,
}

/// A cluster as its fleet knows it. Only a hub has labels and claims.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ClusterInfo {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub claims: BTreeMap<String, String>,
}

impl Fact {
    pub(super) const NAMED: [(&str, Self); 7] = [
        ("version", Self::Version),
        ("distribution", Self::Distribution),
        ("podCidr", Self::PodCidr),
        ("apis", Self::Apis),
        ("name", Self::Name),
        ("labels", Self::Labels),
        ("claims", Self::Claims),
    ];

    /// Its value where there is no cluster.
    pub fn unknown(self) -> Value {
        match self {
            Self::Apis => Value::Array(Vec::new()),
            Self::Labels | Self::Claims => Value::Object(Default::default()),
            _ => "".into(),
        }
    }
}

/// What the cluster may have already. All that is given must hold.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Unless {
    /// As `plural.group`.
    pub api: Option<String>,
    /// As `plural.group/name`, or `plural.group/namespace/name`.
    pub exists: Option<String>,
    pub network: bool,
}

/// A bundle's prompt.
pub(crate) struct Question<'a> {
    pub text: &'a str,
    pub default: Option<&'a str>,
    pub is_secret: bool,
}

/// The cluster and the terminal, as far as a source can ask about them.
pub(crate) trait RenderEnv: RunContext {
    fn cluster(&self) -> Option<Cluster> {
        None
    }

    fn default_namespace(&self) -> String {
        "default".into()
    }

    /// The installs of this name, in one namespace or in all. For a chart, Helm's releases count too.
    fn records<'a>(
        &'a self,
        _namespace: Option<&'a str>,
        _name: &'a str,
        _form: SourceForm,
    ) -> LocalBoxFuture<'a, Result<Vec<Recorded>>> {
        ok(Vec::new()).boxed_local()
    }

    fn fact(&self, fact: Fact) -> LocalBoxFuture<'_, Result<Value>> {
        ok(fact.unknown()).boxed_local()
    }

    fn has<'a>(&'a self, _what: &'a Unless) -> LocalBoxFuture<'a, Result<bool>> {
        ok(false).boxed_local()
    }

    /// `None` when there is nobody to ask.
    fn ask(&self, _question: &Question<'_>) -> Option<Result<String>> {
        None
    }

    /// Keeps this text out of every message from now on.
    fn conceal(&self, _secret: &str) {}
}

pub(super) struct OfflineEnv;

impl RunContext for OfflineEnv {}

impl RenderEnv for OfflineEnv {}
