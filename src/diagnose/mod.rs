//! From what is not ready to why: gathers evidence, applies pure rules, and picks the root.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::manifest::{ObjectKey, Origin};

/// Something that is being waited for.
#[derive(Clone, Debug)]
pub(crate) struct Symptom {
    pub key: ObjectKey,
    /// `None` if it does not exist.
    pub live: Option<Arc<Value>>,
    /// Why it does not count yet, such as `0/1 available`.
    pub reason: String,
    /// What the server answers when it is applied, while that keeps failing.
    pub refusal: Option<String>,
}

/// Every object of the install, and where each is written.
pub(crate) type Scope = BTreeMap<ObjectKey, Option<Origin>>;

/// Lives for one wait, and remembers what it has read.
#[derive(Default)]
pub(crate) struct Diagnoser {}

impl Diagnoser {
    /// Root causes, most telling first; empty while nothing is known to be wrong. `last` says that the wait is
    /// over: every symptom must then be accounted for, if only as `cause-unknown` with what was seen.
    pub async fn diagnose(
        &mut self,
        _cluster: &Cluster,
        symptoms: &[Symptom],
        _scope: &Scope,
        last: bool,
    ) -> Vec<Finding> {
        let unknown = |symptom: &Symptom| {
            Finding::may_heal("cause-unknown", format!("{} is not ready: {}.", symptom.key, symptom.reason))
                .about(symptom.key.clone())
        };
        symptoms.iter().filter(|_| last).map(unknown).collect()
    }
}
