//! The options of `join`, and what those about registration set in the Klusterlet.

use serde_json::{Value, json};

use crate::json::Json;
use crate::ocm::input::InputFile;
use crate::ocm::operator::options::SharedOptions;
use crate::ocm::operator::settings::Settings;

const SECTION: &str = "spec.registrationConfiguration";
const ANNOTATION_PREFIX: &str = "agent.open-cluster-management.io/";

/// The options of `join`, apart from the cluster's name and the token.
#[derive(Clone, Default)]
pub(crate) struct JoinOptions {
    pub route: RouteOptions,
    pub shared: SharedOptions,
    /// Values of upstream's klusterlet chart.
    pub values_file: Option<InputFile>,
    pub singleton: Option<bool>,
    pub mode: Option<String>,
    pub managed_cluster_kubeconfig: Option<InputFile>,
    pub force_internal_endpoint_lookup_managed: bool,
    pub registration: RegistrationOptions,
}

/// How the agents reach the hub. Each `join` gives this in full.
#[derive(Clone, Default)]
pub(crate) struct RouteOptions {
    pub hub_apiserver: Option<String>,
    /// In PEM.
    pub ca: Option<Vec<u8>>,
    pub force_internal_endpoint_lookup: bool,
    pub proxy_url: Option<String>,
    pub proxy_ca_file: Option<InputFile>,
}

/// How the cluster registers. What is not given stays as it is installed.
#[derive(Clone, Default)]
pub(crate) struct RegistrationOptions {
    pub client_cert_expiration_seconds: Option<i32>,
    pub klusterlet_annotation: Vec<(String, String)>,
    pub registration_auth: Option<String>,
    pub hub_cluster_arn: Option<String>,
    pub managed_cluster_arn: Option<String>,
    pub grpc_server: Option<String>,
    pub grpc_ca_file: Option<InputFile>,
    pub addon_kubeclient_registration_auth: Option<String>,
    pub addon_token_expiration_seconds: Option<u32>,
}

impl RegistrationOptions {
    /// `context_cluster` is this cluster's ARN unless another is given.
    pub(super) fn apply_to(&self, settings: &mut Settings, context_cluster: &str) {
        let by_csr = json!({"authType": "csr"});
        if let Some(seconds) = self.client_cert_expiration_seconds {
            set(
                settings,
                "clientCertExpirationSeconds",
                seconds.into(),
                &json!(0),
            );
        }
        if let Some(driver) = self.driver(context_cluster) {
            set(settings, "registrationDriver", driver, &by_csr);
        }
        if let Some(driver) = self.addon_driver() {
            set(
                settings,
                "addOnKubeClientRegistrationDriver",
                driver,
                &by_csr,
            );
        }

        for (key, value) in &self.klusterlet_annotation {
            let key = key.strip_prefix(ANNOTATION_PREFIX).unwrap_or(key);
            settings
                .values
                .map_mut(&format!("{SECTION}.clusterAnnotations"))
                .insert(format!("{ANNOTATION_PREFIX}{key}"), value.as_str().into());
        }
    }

    fn driver(&self, context_cluster: &str) -> Option<Value> {
        let name = self.registration_auth.as_deref()?;
        let mut driver = json!({"authType": name});
        if name == "awsirsa" {
            let own = self
                .managed_cluster_arn
                .as_deref()
                .unwrap_or(context_cluster);
            driver.set(
                "awsIrsa",
                json!({"hubClusterArn": self.hub_cluster_arn, "managedClusterArn": own}),
            );
        }
        Some(driver)
    }

    fn addon_driver(&self) -> Option<Value> {
        let name = self.addon_kubeclient_registration_auth.as_deref()?;
        let mut driver = json!({"authType": name});
        if let Some(seconds @ 1..) = self.addon_token_expiration_seconds
            && name == "token"
        {
            driver.set("token.expirationSeconds", seconds);
        }
        Some(driver)
    }
}

/// A default is written only over another value, where leaving the field out might not remove it.
fn set(settings: &mut Settings, key: &str, value: Value, default: &Value) {
    let section = settings.values.map_mut(SECTION);
    if value != *default || section.contains_key(key) {
        section.insert(key.to_owned(), value);
    }
}
