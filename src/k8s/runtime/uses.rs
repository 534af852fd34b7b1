//! Which part of a pod uses which ConfigMap or Secret.

use super::Volume;
use crate::k8s::{Container, Pod};

/// One use of a ConfigMap or Secret.
#[derive(Clone, Debug)]
pub(crate) struct ConfigUse<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    /// Empty if it takes whichever there are.
    pub keys: Vec<&'a str>,
    pub is_optional: bool,
    /// `volume tls` or `variable PASSWORD`.
    pub user: String,
}

impl<'a> Pod<'a> {
    /// Those of volumes first, as the kubelet needs them.
    pub fn config_uses(self) -> Vec<ConfigUse<'a>> {
        let of_volumes = Volume::all_of(self).flat_map(of_volume);
        of_volumes
            .chain(self.containers().flat_map(of_container))
            .collect()
    }
}

fn of_volume(volume: Volume<'_>) -> impl Iterator<Item = ConfigUse<'_>> {
    volume
        .file_sources()
        .into_iter()
        .map(move |source| ConfigUse {
            kind: source.kind,
            name: source.name,
            keys: source.wanted_keys(),
            is_optional: source.is_optional,
            user: format!("volume {}", volume.name()),
        })
}

fn of_container(container: Container<'_>) -> Vec<ConfigUse<'_>> {
    let mut uses = Vec::new();
    for variable in container.env() {
        uses.extend(variable.key_ref().map(|reference| ConfigUse {
            kind: reference.kind,
            name: reference.name,
            keys: vec![reference.key],
            is_optional: variable.is_optional(),
            user: format!("variable {}", variable.name()),
        }));
    }
    uses.extend(container.env_sources().map(|source| ConfigUse {
        kind: source.kind,
        name: source.name,
        keys: Vec::new(),
        is_optional: source.is_optional,
        user: format!("envFrom of container {}", container.name()),
    }));
    uses
}
