//! An object of the files, with whatever the plan and the server have added.

use serde_json::Value;

use super::fields::schema;
use crate::finding::Finding;
use crate::k8s::Workload;
use crate::manifest::{Object, ObjectKey};
use crate::plan::{Item, Stage};
use crate::preflight::cluster::{version, webhooks};
use crate::preflight::context::CheckContext;
use crate::preflight::dry_run::Answer;
use crate::preflight::planned::is_changed;

pub(in crate::preflight) struct Entry<'a> {
    pub object: &'a Object,
    /// The namespace that it goes to, if its kind has them.
    pub namespace: Option<&'a str>,
    /// The plan's name for it.
    pub key: Option<&'a ObjectKey>,
    pub is_changed: bool,
    /// Whether others' fields, or the server's leniency with old values, may make up for what it
    /// lacks.
    pub exists: bool,
    pub answer: &'a Answer,
    /// Whether the server may know more fields than the table of schemas does.
    pub may_be_newer: bool,
    /// Whether a webhook may rewrite its pods.
    pub may_be_mutated: bool,
}

impl<'a> Entry<'a> {
    pub fn offline(object: &'a Object, namespace: Option<&'a str>) -> Self {
        Self {
            object,
            namespace,
            key: None,
            is_changed: true,
            exists: false,
            answer: &Answer::NotAsked,
            may_be_newer: false,
            may_be_mutated: false,
        }
    }

    pub async fn planned(context: &CheckContext<'_>, item: &'a Item, answer: &'a Answer) -> Self {
        let namespace = item.key.namespace.as_deref();
        let may_be_mutated = is_changed(item)
            && Workload::of(&item.object.value).is_some()
            && webhooks::mutates_pods(context, namespace.unwrap_or_default()).await == Ok(true);

        Self {
            object: &item.object,
            namespace,
            key: Some(&item.key),
            is_changed: is_changed(item),
            exists: item.live.is_some(),
            answer,
            may_be_newer: item.stage != Stage::CustomResources
                && is_newer_than_table(context.cluster.version()),
            may_be_mutated,
        }
    }

    pub fn value(&self) -> &'a Value {
        &self.object.value
    }

    pub fn is_accepted(&self) -> bool {
        matches!(
            self.answer,
            Answer::Accepted | Answer::AcceptedInRehearsal { .. }
        )
    }

    /// Points a finding at one of the object's fields.
    pub fn pin(&self, finding: Finding, path: &str) -> Finding {
        let key = self.key.cloned().unwrap_or_else(|| self.object.key());
        finding.about(key).at(self.object.origin_of(path))
    }
}

fn is_newer_than_table(server: &str) -> bool {
    match (version::parse(server), version::parse(schema::version())) {
        (Some(server), Some(table)) => server.minor > table.minor,
        _ => true,
    }
}
