//! A pod's volumes, and the files that ConfigMaps and Secrets put in them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::json::Json;
use crate::k8s::{Container, Pod, VolumeMount};

/// An entry of a pod's `volumes`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Volume<'a>(pub &'a Value);

/// What stands behind a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VolumeKind<'a> {
    /// ConfigMaps, Secrets or the downward API, which are always read-only.
    Config,
    EmptyDir,
    /// With the name of the PVC.
    Pvc(&'a str),
    /// Storage whose ownership the kubelet leaves alone, whatever `fsGroup` says.
    Unmanaged(&'static str),
    Other,
}

/// A ConfigMap or Secret that supplies files to a volume.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileSource<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub is_optional: bool,
    items: &'a [Value],
}

impl<'a> FileSource<'a> {
    /// Empty if it takes whichever there are.
    pub fn wanted_keys(self) -> Vec<&'a str> {
        self.items.iter().map(|item| item.text("key")).collect()
    }

    /// Where in the volume a key lands. `None` if `items` leaves it out.
    pub fn path_of(self, key: &str) -> Option<String> {
        if self.items.is_empty() {
            return Some(key.to_owned());
        }
        let item = self.items.iter().find(|item| item.text("key") == key)?;
        Some(item.text("path").to_owned())
    }

    /// The permission bits that `items` gives this key, in place of the volume's.
    pub fn mode_of(self, key: &str) -> Option<i64> {
        let item = self.items.iter().find(|item| item.text("key") == key)?;
        item.int("mode")
    }
}

impl<'a> Volume<'a> {
    pub fn all_of(pod: Pod<'a>) -> impl Iterator<Item = Self> {
        pod.volumes().iter().map(Self)
    }

    pub fn behind(pod: Pod<'a>, mount: VolumeMount<'_>) -> Option<Self> {
        Self::all_of(pod).find(|volume| volume.name() == mount.volume())
    }

    /// A PersistentVolume names its storage with the same fields.
    pub fn of_persistent_volume(volume: &'a Value) -> Self {
        Self(volume.at("spec"))
    }

    pub fn name(self) -> &'a str {
        self.0.text("name")
    }

    pub fn kind(self) -> VolumeKind<'a> {
        let config = ["configMap", "secret", "projected", "downwardAPI"];
        if self.first_of(&config).is_some() {
            VolumeKind::Config
        } else if self.0.get("emptyDir").is_some() {
            VolumeKind::EmptyDir
        } else if let Some(pvc) = self.0.get("persistentVolumeClaim") {
            VolumeKind::Pvc(pvc.text("claimName"))
        } else {
            self.first_of(&["hostPath", "nfs"])
                .map_or(VolumeKind::Other, VolumeKind::Unmanaged)
        }
    }

    fn first_of(self, fields: &[&'static str]) -> Option<&'static str> {
        let mut fields = fields.iter().copied();
        fields.find(|field| self.0.get(field).is_some())
    }

    /// The permission bits of a config volume's files.
    pub fn file_mode(self) -> i64 {
        let mut sources = self.0.entries("");
        let written = sources.find_map(|(_, source)| source.int("defaultMode"));
        written.unwrap_or(0o644)
    }

    /// Whether the kubelet adds files of its own, such as a token or the downward API's.
    pub fn has_generated_files(self) -> bool {
        let projected = self.0.items("projected.sources");
        self.0.get("downwardAPI").is_some() || projected.len() > self.file_sources().len()
    }

    pub fn file_sources(self) -> Vec<FileSource<'a>> {
        let mut sources = Vec::new();
        for holder in std::iter::once(self.0).chain(self.0.items("projected.sources")) {
            for (field, kind) in [("configMap", "ConfigMap"), ("secret", "Secret")] {
                let Some(source) = holder.get(field) else {
                    continue;
                };
                let name = source.at("secretName").as_str();
                sources.push(FileSource {
                    kind,
                    name: name.unwrap_or(source.text("name")),
                    is_optional: source.is_true("optional"),
                    items: source.items("items"),
                });
            }
        }
        sources
    }
}

impl<'a> Container<'a> {
    /// The innermost mount that holds this path.
    pub fn mount_holding(self, path: &str) -> Option<VolumeMount<'a>> {
        self.volume_mounts()
            .filter(|mount| is_under(path, mount.path()))
            .max_by_key(|mount| mount.path().len())
    }
}

/// Whether `path` is `folder` or lies in it.
pub(crate) fn is_under(path: &str, folder: &str) -> bool {
    !folder.is_empty() && std::path::Path::new(path).starts_with(folder)
}

/// The keys and values of a ConfigMap or Secret.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ConfigData<'a>(pub &'a Value);

impl<'a> ConfigData<'a> {
    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        let entries = self.0.entries("data").chain(self.0.entries("binaryData"));
        entries.map(|(key, _)| key.as_str())
    }

    /// `None` if the key is absent or does not hold text.
    pub fn value(self, key: &str) -> Option<String> {
        let stored = self.0.at("data").get(key)?.as_str()?;
        if self.0.kind() != "Secret" {
            return Some(stored.to_owned());
        }
        String::from_utf8(STANDARD.decode(stored).ok()?).ok()
    }
}
