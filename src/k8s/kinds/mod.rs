//! What is known about other projects' kinds, kept as data: when they are ready, and who supplies them.

mod built_in;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

pub(crate) use built_in::{is_built_in, is_cluster_wide};

use crate::stack::ReadyRule;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    suppliers: Vec<Supplier>,
    ready: Vec<ReadyRule>,
    /// By group, the kinds that are only configuration.
    configuration: BTreeMap<String, Vec<String>>,
}

/// A product that serves some API groups.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Supplier {
    groups: Vec<String>,
    pub product: String,
    /// The command that installs it, where there is one to paste.
    #[serde(default)]
    pub install: Option<String>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table: Table = serde_yaml::from_str(include_str!("kinds.yaml")).unwrap_or_default();
    for (group, kinds) in std::mem::take(&mut table.configuration) {
        table.ready.extend(kinds.into_iter().map(|kind| ReadyRule {
            group: Some(group.clone()),
            kind,
            ..ReadyRule::default()
        }));
    }
    table
});

/// The product that serves a well-known API group.
pub(crate) fn supplier(group: &str) -> Option<&'static Supplier> {
    TABLE
        .suppliers
        .iter()
        .find(|supplier| supplier.groups.iter().any(|known| known == group))
}

/// The rule for a known kind. One with no conditions and no fields says that the kind has no status to wait for.
pub(crate) fn ready_rule(group: &str, kind: &str) -> Option<&'static ReadyRule> {
    TABLE
        .ready
        .iter()
        .find(|rule| rule.kind == kind && rule.group.as_deref() == Some(group))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_names_each_group_and_kind_once() {
        serde_yaml::from_str::<Table>(include_str!("kinds.yaml")).unwrap();
        let mut seen = std::collections::HashSet::new();
        for group in TABLE.suppliers.iter().flat_map(|supplier| &supplier.groups) {
            assert!(seen.insert((group, None)), "{group}");
        }
        for rule in &TABLE.ready {
            let group = rule.group.as_ref().unwrap();
            assert!(
                seen.insert((group, Some(&rule.kind))) && supplier(group).is_some(),
                "{rule:?}"
            );
            assert!(
                rule.fields
                    .keys()
                    .all(|path| jsonpath_rust::parser::parse_json_path(path).is_ok()),
                "{rule:?}"
            );
        }
        assert!(
            ready_rule("monitoring.coreos.com", "ServiceMonitor")
                .unwrap()
                .conditions
                .is_empty()
        );
    }

    #[test]
    fn every_install_command_names_a_catalog_entry() {
        let commands = TABLE
            .suppliers
            .iter()
            .filter_map(|supplier| supplier.install.as_deref());
        for name in commands.filter_map(|command| command.strip_prefix("hubwright install ")) {
            assert!(
                std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("manifests/catalog")
                    .join(name)
                    .is_dir(),
                "{name}"
            );
        }
    }
}
