//! What a CRD says about the status that its objects will get.

use serde_json::Value;

use crate::json::Json;

/// How much a CRD promises. Each step includes the one before.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Expectation {
    #[default]
    Nothing,
    /// An object without conditions has not been looked at yet.
    Conditions,
    /// `Ready` or `Available` will be among them.
    ReadyCondition,
}

impl Expectation {
    /// What the columns that a CRD prints promise.
    pub fn from_crd(crd: &Value, version: &str) -> Self {
        let mut versions = crd.items("spec.versions").iter();
        let Some(version) = versions.find(|served| served.text("name") == version) else {
            return Self::Nothing;
        };

        let printed: Vec<&str> = version
            .items("additionalPrinterColumns")
            .iter()
            .map(|column| column.text("jsonPath"))
            .filter(|path| path.starts_with(".status.conditions"))
            .collect();

        let mut quoted_words = printed.iter().flat_map(|path| path.split(['"', '\'']));
        if quoted_words.any(|word| matches!(word, "Ready" | "Available")) {
            Self::ReadyCondition
        } else if !printed.is_empty() {
            Self::Conditions
        } else {
            Self::Nothing
        }
    }

    /// Where the install brings the operator that writes them, conditions in the schema are a promise too.
    pub fn with_operator(crd: &Value, version: &str) -> Self {
        let declares_conditions = crd.items("spec.versions").iter().any(|served| {
            served.text("name") == version
                && !served
                    .at("schema.openAPIV3Schema.properties.status.properties.conditions")
                    .is_null()
        });
        match Self::from_crd(crd, version) {
            Self::Nothing if declares_conditions => Self::Conditions,
            printed => printed,
        }
    }
}
