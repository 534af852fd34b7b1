//! One revision of a Helm release, in the form that Helm 3 and 4 store.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::manifest::{self, Json, ObjectKey};
use crate::release::{Operation, Outcome, Revision, Snapshot, StoredComponent, marks, packing};
use crate::stack::{
    ChartContents, ChartHook, ChartHooks, ChartInfo, Hook, HookEvent, InstallId, Provenance,
    SourceForm,
};

/// The API server's limit on a Secret's data, less room for the description of a failure.
const MAX_STORED_BYTES: usize = (1 << 20) - 8192;
/// Our own key in a release. Helm passes over it, and drops it when it rewrites that revision.
const OURS: &str = "hubwright";
/// Recorded beside a chart's values, and not among them.
const RESERVED_VALUES: &str = "hubwright/";

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

pub(super) const DEPLOYED: &str = "deployed";
pub(super) const SUPERSEDED: &str = "superseded";
pub(super) const FAILED: &str = "failed";

pub(super) struct Release(Value);

/// What Helm's format has no place for.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Ours {
    revision: Revision,
    values: BTreeMap<String, Value>,
    provenance: Option<Provenance>,
    repository: Option<String>,
}

impl Release {
    /// A revision that is about to be applied.
    pub fn pending(
        install: &InstallId,
        revision: &Revision,
        snapshot: &Snapshot<'_>,
        chart: &ChartInfo,
        first: &Revision,
    ) -> Self {
        let (reserved, config): (BTreeMap<_, _>, BTreeMap<_, _>) = snapshot
            .values
            .clone()
            .into_iter()
            .partition(|(key, _)| key.starts_with(RESERVED_VALUES));
        let ours = Ours {
            revision: revision.clone(),
            values: reserved,
            provenance: snapshot.provenance.clone(),
            repository: chart.repository.clone(),
        };
        let status = match revision.operation {
            Operation::Install => "pending-install",
            Operation::Rollback => "pending-rollback",
            Operation::Upgrade | Operation::Found => "pending-upgrade",
        };
        let own = snapshot.hooks.iter();
        let own = own.filter(|chart| chart.component == install.name);
        let hooks = own.flat_map(|chart| &chart.hooks);

        Self(json!({
            "name": install.name,
            "namespace": install.namespace,
            "version": revision.number,
            "apply_method": "ssa",
            "info": {
                "first_deployed": first.time,
                "last_deployed": revision.time,
                "status": status,
                "description": "Under way in hubwright",
                "notes": snapshot.notes.as_deref().unwrap_or_default(),
            },
            "chart": {"metadata": metadata_of(chart), "values": chart.contents.default_values},
            "config": config,
            "manifest": manifest_of(snapshot, chart),
            "hooks": Vec::from_iter(hooks.map(stored_hook)),
            OURS: ours,
        }))
    }

    pub fn from_secret(secret: &Value) -> Option<Self> {
        let encoded = BASE64.decode(secret.text("data.release")).ok()?;
        packing::unpack(&BASE64.decode(encoded).ok()?).map(Self)
    }

    /// `None` if it is too large for Helm.
    pub fn to_secret(&self, install: &InstallId) -> Option<Value> {
        let encoded = BASE64.encode(packing::pack_tightly(&self.0));
        if encoded.len() > MAX_STORED_BYTES {
            return None;
        }
        let number = self.number();
        let labels = json!({"owner": "helm", "name": install.name, "status": self.status(), "version": number.to_string()});
        Some(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "helm.sh/release.v1",
            "metadata": {"name": marks::helm_secret_name(install, number), "namespace": install.namespace, "labels": labels},
            "data": {"release": BASE64.encode(encoded)},
        }))
    }

    pub fn number(&self) -> u32 {
        self.0
            .int("version")
            .and_then(|number| number.try_into().ok())
            .unwrap_or(0)
    }

    pub fn status(&self) -> &str {
        self.0.text("info.status")
    }

    pub fn set_status(&mut self, status: &str) {
        self.0.set("info.status", status);
    }

    /// Notes how a run of ours has ended.
    pub fn end(&mut self, revision: &Revision) {
        let description = match (revision.why_failed(), revision.operation, revision.restores) {
            (Some(why), ..) => format!("Failed: {why}"),
            (None, _, Some(number)) => format!("Rollback to {number}"),
            (None, Operation::Install, _) => "Install complete".to_owned(),
            (None, ..) => "Upgrade complete".to_owned(),
        };
        self.set_status(if revision.succeeded() {
            DEPLOYED
        } else {
            FAILED
        });
        self.0.set("info.description", description);
        self.0
            .map_mut(OURS)
            .insert("revision".into(), json!(revision));
    }

    fn ours(&self) -> Option<Ours> {
        Ours::deserialize(self.0.get(OURS)?).ok()
    }

    pub fn revision(&self) -> Revision {
        let revision = self
            .ours()
            .map_or_else(|| self.revision_by_helm(), |ours| ours.revision);
        Revision {
            number: self.number(),
            ..revision
        }
    }

    fn revision_by_helm(&self) -> Revision {
        let description = self.0.text("info.description");
        let restores = description
            .strip_prefix("Rollback to ")
            .and_then(|number| number.parse().ok());
        // Helm also marks a failed revision as superseded, and then only its description tells.
        let outcome = match self.status() {
            FAILED => Outcome::Failed,
            SUPERSEDED if description.contains(" failed: ") => Outcome::Failed,
            status if status.starts_with("pending") => Outcome::Unfinished,
            _ => Outcome::Applied,
        };
        let operation = match (restores, self.number()) {
            (Some(_), _) => Operation::Rollback,
            (None, 1) => Operation::Install,
            (None, _) => Operation::Upgrade,
        };

        let chart = self.chart();
        Revision {
            operation,
            restores,
            outcome,
            source: chart.name,
            version: Some(chart.version),
            digest: marks::digest(self.0.at("manifest")),
            user: Revision::BY_HELM.into(),
            time: self.0.time("info.last_deployed").unwrap_or_default(),
            error: (outcome == Outcome::Failed)
                .then(|| crate::redact::scrub_quotation(description)),
            ..Revision::default()
        }
    }

    /// Which chart it is of, without the chart's contents.
    pub fn chart(&self) -> ChartInfo {
        let metadata = self.0.at("chart.metadata");
        ChartInfo {
            name: metadata.text("name").to_owned(),
            version: metadata.text("version").to_owned(),
            app_version: metadata.at("appVersion").as_str().map(str::to_owned),
            repository: self.ours().and_then(|ours| ours.repository),
            contents: ChartContents::default(),
        }
    }

    pub fn snapshot(&self) -> Result<Snapshot<'static>> {
        let file = format!("revision {} of the Helm release", self.number());
        let objects = manifest::parse(&file, self.0.text("manifest").as_bytes())?;
        let mut chart = self.chart();
        chart.contents.metadata = self.0.at("chart.metadata").clone();
        chart.contents.default_values = self.0.at("chart.values").clone();

        let ours = self.ours().unwrap_or_default();
        let mut values = ours.values;
        values.extend(
            self.0
                .entries("config")
                .map(|(key, value)| (key.clone(), value.clone())),
        );
        let component = StoredComponent {
            name: self.0.text("name").to_owned(),
            objects: objects
                .into_iter()
                .map(|object| Cow::Owned(self.without_what_applying_adds(object.value)))
                .collect(),
            ..StoredComponent::default()
        };
        Ok(Snapshot {
            components: vec![component],
            values,
            notes: Some(self.0.text("info.notes").to_owned()).filter(|notes| !notes.is_empty()),
            provenance: ours.provenance.or(Some(Provenance {
                form: SourceForm::Chart,
                ..Provenance::default()
            })),
            chart: Some(chart),
            hooks: vec![self.hooks(&file)?],
            ..Snapshot::default()
        })
    }

    fn hooks(&self, file: &str) -> Result<ChartHooks> {
        let mut hooks = Vec::new();
        for hook in self.0.items("hooks") {
            for object in manifest::parse(file, hook.text("manifest").as_bytes())? {
                hooks.push(ChartHook {
                    template: hook.text("path").to_owned(),
                    object: object.value,
                });
            }
        }
        Ok(ChartHooks {
            component: self.0.text("name").to_owned(),
            hooks,
            ..ChartHooks::default()
        })
    }

    /// We store an object with its namespace and Helm's label, and Helm may not, which must not show as a difference.
    fn without_what_applying_adds(&self, mut object: Value) -> Value {
        if object.label(MANAGED_BY) == Some("Helm") {
            object.map_mut("metadata.labels").remove(MANAGED_BY);
            if object.map_mut("metadata.labels").is_empty() {
                object.remove("metadata.labels");
            }
        }
        if object.namespace() == Some(self.0.text("namespace")) {
            object.remove("metadata.namespace");
        }
        object
    }
}

fn metadata_of(chart: &ChartInfo) -> Value {
    let mut metadata = chart.contents.metadata.clone();
    metadata.set("name", chart.name.as_str());
    // In YAML these may have been written as numbers, which Helm's JSON does not take.
    metadata.set("version", chart.version.as_str());
    metadata.set("appVersion", chart.app_version.as_deref());
    metadata
        .map_mut("")
        .entry("apiVersion")
        .or_insert("v2".into());
    metadata
}

/// Helm never upgrades or deletes what came from `crds/`, so that is no part of its manifest.
fn manifest_of(snapshot: &Snapshot<'_>, chart: &ChartInfo) -> String {
    let mut text = String::new();
    for object in snapshot
        .objects()
        .filter(|object| !chart.contents.crds.contains(&ObjectKey::of(object)))
    {
        let mut object = object.clone();
        marks::remove(&mut object);
        text.push_str("---\n");
        text.push_str(&manifest::to_yaml(&object));
    }
    text
}

fn stored_hook(hook: &ChartHook) -> Value {
    let view = Hook(&hook.object);
    json!({
        "name": hook.object.name(),
        "kind": hook.object.kind(),
        "path": hook.template,
        "manifest": manifest::to_yaml(&hook.object),
        "events": Vec::from_iter(view.events().into_iter().map(HookEvent::as_str)),
        "weight": view.weight(),
        "delete_policies": view.delete_policies(),
        "output_log_policies": view.log_policies(),
        "last_run": {"phase": ""},
    })
}
