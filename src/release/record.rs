//! The record of an install, and how it is stored in a Secret. Every later release must read what this one writes.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::revision::Revision;
use super::{marks, packing};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::manifest::{Json, ObjectKey};
use crate::stack::{ChartInfo, InstallId, Provenance, ReadyRule};

const FORMAT: u32 = 1;
/// The API server's limit on a Secret's data.
const MAX_STORED_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub id: InstallId,
    pub version: Option<String>,
    pub source: String,
    pub state: State,
    pub ever_succeeded: bool,
    pub updated: Timestamp,
    pub values: BTreeMap<String, Value>,
    pub objects: Vec<Entry>,
    /// The bundle's own rules, so that `status` judges as `install` did.
    pub ready: Vec<ReadyRule>,
    /// As of the last run that read the whole source. Early records have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// Which chart it is of, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartInfo>,
    /// How far each chart of a bundle has got, by its component. Early records do not say.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub charts: BTreeMap<String, ChartState>,
    /// Of each chart's hooks for each event, under keys such as `database/pre-upgrade`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hook_digests: BTreeMap<String, String>,
    /// The delete hooks that an unfinished uninstall has run, by the same keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks_done: Vec<String>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Revision>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum State {
    /// Also what a killed run leaves.
    #[default]
    Installing,
    Ready,
    /// Applied with `--no-wait`.
    Applied,
    Failed,
    Uninstalling,
    /// Uninstalled without `--purge`. The record stays for the data that stayed, and the passwords that open it.
    Uninstalled,
}

/// It decides which of a chart's hooks the next run has to run, whatever became of the rest of its bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ChartState {
    NotInstalled,
    UpgradeUnfinished,
    Deployed,
}

impl State {
    /// Whether the last run ended well.
    pub fn succeeded(self) -> bool {
        matches!(self, Self::Ready | Self::Applied)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub component: String,
    /// Absent until the object has been seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// It existed before this install.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hook: bool,
    /// It left the source, and stays only because deleting it takes `--purge`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "retired")]
    pub orphaned: bool,
    /// It is in a Helm release's manifest, so it bears Helm's marks and, if Helm applied it last, not ours.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub helm: bool,
    /// A Job that was seen to finish, and may therefore be absent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub completed: bool,
    /// Of the object as it was sent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[serde(rename = "sent")]
    pub applied_hash: String,
    /// Of the object as the server then held it. While both digests match, there is nothing to apply.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[serde(rename = "held")]
    pub live_hash: String,
}

impl Entry {
    pub fn new(key: ObjectKey, component: &str) -> Self {
        let (applied_hash, live_hash) = Default::default();
        let component = component.to_owned();
        Self {
            key,
            component,
            uid: None,
            adopted: false,
            hook: false,
            orphaned: false,

            helm: false,
            completed: false,
            applied_hash,
            live_hash,
        }
    }
}

pub(crate) fn secret_name(install: &str) -> String {
    format!("hubwright.{install}")
}

impl Record {
    /// Whether its last revision is one of a Helm release.
    pub fn is_helm_release(&self) -> bool {
        self.history
            .last()
            .is_some_and(|last| last.helm_secret.is_some())
    }

    /// A chart's record is owned by Helm's Secrets, so that `helm uninstall` leaves nothing behind.
    fn owners(&self) -> Vec<Value> {
        if !self.is_helm_release() {
            return Vec::new();
        }
        let owners = self.history.iter().filter_map(|revision| {
            let name = marks::helm_secret_name(&self.id, revision.number);
            Some(json!({"apiVersion": "v1", "kind": "Secret", "name": name, "uid": revision.helm_secret.as_ref()?}))
        });
        owners.collect()
    }

    pub fn to_secret(&self) -> Result<Value> {
        let packed = packing::pack(self);
        if packed.len() >= MAX_STORED_BYTES {
            let message = format!(
                "The record of {} would be larger than the 1 MiB that a Secret holds.",
                self.id
            );
            return Err(Failure::bad_input(message)
                .fix("Split the stack into several installs, or pass smaller values."));
        }
        Ok(json!({
            "apiVersion": "v1", "kind": "Secret", "type": marks::RECORD,
            "metadata": {
                "name": secret_name(&self.id.name), "namespace": self.id.namespace,
                "ownerReferences": self.owners(),
                "labels": {marks::RECORD: self.id.name}, "annotations": {marks::FORMAT: FORMAT.to_string()},
            },
            "data": {"record": BASE64.encode(packed)},
        }))
    }

    pub fn from_secret(secret: &Value) -> Result<Self> {
        let key = ObjectKey::of(secret);
        let format = secret
            .annotation(marks::FORMAT)
            .and_then(|format| format.parse::<u64>().ok());
        if let Some(format) = format.filter(|format| *format > FORMAT.into()) {
            return Err(too_new(key, format));
        }

        let packed = BASE64
            .decode(secret.text("data.record"))
            .unwrap_or_default();
        let mut record: Self = packing::unpack(&packed).ok_or_else(|| unreadable(key))?;
        // A record that was copied elsewhere must not lead anyone to write where it came from.
        let name = secret
            .name()
            .strip_prefix(&secret_name(""))
            .unwrap_or(secret.name());
        record.id = InstallId {
            namespace: secret.namespace().unwrap_or_default().to_owned(),
            name: name.to_owned(),
        };
        Ok(record)
    }
}

fn too_new(key: ObjectKey, format: u64) -> Failure {
    let cause = format!(
        "A newer hubwright wrote this record, in format {format}; this one reads up to {FORMAT}."
    );
    let finding = Finding::certain(FindingId::RecordTooNew, cause)
        .about(key)
        .fix("Upgrade hubwright.");
    Failure::from_finding(Exit::Refused, finding)
}

fn unreadable(key: ObjectKey) -> Failure {
    let fix = format!(
        "Restore it from a backup, or delete it and install again, which adopts the objects:\n  kubectl delete {}",
        key.kubectl_words()
    );
    let finding = Finding::certain(
        FindingId::RecordUnreadable,
        "The record of this install cannot be read.",
    );
    Failure::from_finding(Exit::Refused, finding.about(key).fix(fix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixture() -> Value {
        let text = include_bytes!("../../tests/fixtures/record-format-1.yaml");
        let mut secret = crate::manifest::parse_values("fixture", text)
            .unwrap()
            .remove(0);
        secret.set("metadata.namespace", "shop");
        secret
    }

    #[test]
    fn format_1_opens_whole() {
        let record = Record::from_secret(&fixture()).unwrap();
        let packed = BASE64.decode(fixture().text("data.record")).unwrap();
        let stored: Value =
            serde_json::from_reader(flate2::read::GzDecoder::new(packed.as_slice())).unwrap();
        assert_eq!(json!(record), stored);
        assert_eq!(
            Record::from_secret(&record.to_secret().unwrap()).unwrap(),
            record
        );
    }

    #[test]
    fn the_most_objects_allowed_fit_in_a_secret() {
        let random = |seed: usize| marks::digest(&json!(seed));
        let entry = |n: usize| Entry {
            uid: Some(random(4 * n) + &random(4 * n + 1)),
            applied_hash: random(4 * n + 2),
            live_hash: random(4 * n + 3),
            ..Entry::new(
                ObjectKey::new(
                    "",
                    "ConfigMap",
                    Some("shop"),
                    &format!("page-{}", random(50_000 + n)),
                ),
                "web",
            )
        };
        assert!(
            Record {
                objects: (0..10_000).map(entry).collect(),
                ..Record::default()
            }
            .to_secret()
            .is_ok()
        );
    }

    #[test]
    fn a_damaged_record_is_refused() {
        let mut secret = fixture();
        secret.set("data.record", "H4sIAAAA");
        assert_eq!(
            Record::from_secret(&secret).unwrap_err().findings[0].id,
            "record-unreadable"
        );
    }
}
