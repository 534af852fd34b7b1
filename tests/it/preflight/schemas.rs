//! Keeps the table of built-in schemas in step with a real API server.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

const TABLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/src/preflight/files/kubernetes.schema"
);
const UPDATE: &str = "HUBWRIGHT_UPDATE_SCHEMAS";

struct Table<'a> {
    definitions: &'a Value,
    begun: BTreeSet<String>,
    finished: BTreeMap<String, String>,
}

impl Table<'_> {
    fn type_of(&mut self, schema: &Value) -> String {
        if let Some(name) = schema["$ref"].as_str() {
            return self.define(name.trim_start_matches("#/definitions/"));
        }
        match (schema["type"].as_str(), schema["format"].as_str()) {
            (_, Some("int-or-string")) => "int-or-string".into(),
            (_, Some("byte")) => "base64".into(),
            (Some("array"), _) => {
                let keys = schema["x-kubernetes-list-map-keys"]
                    .as_array()
                    .into_iter()
                    .flatten();
                let keys: Vec<_> = keys.filter_map(Value::as_str).collect();
                format!("[{}]{}", keys.join(","), self.type_of(&schema["items"]))
            }
            (Some("object"), _) if schema["additionalProperties"].is_object() => {
                format!("{{}}{}", self.type_of(&schema["additionalProperties"]))
            }
            (Some("object") | None, _) => "any".into(),
            (Some(plain), _) => plain.into(),
        }
    }

    fn define(&mut self, name: &str) -> String {
        let schema = &self.definitions[name];
        let Some(properties) = schema["properties"].as_object() else {
            return if name.ends_with(".Quantity") {
                "quantity".into()
            } else {
                self.type_of(schema)
            };
        };
        let kind = &schema["x-kubernetes-group-version-kind"][0];
        let short = match ["group", "version", "kind"].map(|part| kind[part].as_str()) {
            [Some(group), Some(version), Some(kind)] => format!("{group}/{version}/{kind}")
                .trim_start_matches('/')
                .into(),
            _ => name
                .split('.')
                .skip(name.split('.').count() - 3)
                .collect::<Vec<_>>()
                .join("."),
        };
        if self.begun.insert(short.clone()) {
            // Nobody writes an object's status, so its types are left out.
            let is_status = |field: &str| field == "status" && kind.is_object();
            let fields = properties.iter().map(|(field, schema)| {
                format!(
                    " {field}:{}",
                    if is_status(field) {
                        "any".into()
                    } else {
                        self.type_of(schema)
                    }
                )
            });
            let line = fields.collect();
            self.finished.insert(short.clone(), line);
        }
        short
    }
}

#[test]
fn the_table_is_what_the_api_server_publishes() {
    let version = shared().request("GET", "/version", None).unwrap();
    let version = format!(
        "{}.{}",
        version["major"].as_str().unwrap(),
        version["minor"].as_str().unwrap()
    );
    let (committed, updating) = (
        std::fs::read_to_string(TABLE).unwrap(),
        std::env::var_os(UPDATE).is_some(),
    );
    if !updating && committed.lines().next() != Some(&version) {
        return skip(&format!(
            "the table of schemas is not for Kubernetes {version}"
        ));
    }
    let openapi = shared().request("GET", "/openapi/v2", None).unwrap();
    let mut table = Table {
        definitions: &openapi["definitions"],
        begun: BTreeSet::new(),
        finished: BTreeMap::new(),
    };
    for (name, schema) in openapi["definitions"].as_object().unwrap() {
        // Other tests' CRDs are published too, under their own domains.
        let is_built_in = ["api", "apiextensions-apiserver", "kube-aggregator"]
            .iter()
            .any(|home| name.starts_with(&format!("io.k8s.{home}.")));
        if is_built_in
            && schema["x-kubernetes-group-version-kind"].is_array()
            && !name.ends_with("List")
        {
            table.define(name);
        }
    }
    let lines: String = table
        .finished
        .iter()
        .map(|(name, fields)| format!("{name}{fields}\n"))
        .collect();
    let generated = format!("{version}\n{lines}");
    if updating {
        std::fs::write(TABLE, &generated).unwrap();
    }
    assert!(
        updating || generated == committed,
        "the table is out of date; run this test with {UPDATE}=1"
    );
}
