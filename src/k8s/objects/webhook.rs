//! What the API server calls: admission and conversion webhooks, and aggregated APIs.

use serde_json::Value;

use crate::json::Json;

/// An entry of a Mutating- or ValidatingWebhookConfiguration's `webhooks`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Webhook<'a>(pub &'a Value);

impl<'a> Webhook<'a> {
    /// Every webhook of a configuration.
    pub fn all(configuration: &'a Value) -> impl Iterator<Item = Self> {
        configuration.items("webhooks").iter().map(Self)
    }

    pub fn name(self) -> &'a str {
        self.0.text("name")
    }

    /// Whether a request is refused when the call fails, as it is by default.
    pub fn fails_closed(self) -> bool {
        self.0.text("failurePolicy") != "Ignore"
    }

    pub fn client(self) -> ClientConfig<'a> {
        ClientConfig(self.0.at("clientConfig"))
    }

    pub fn namespace_selector(self) -> &'a Value {
        self.0.at("namespaceSelector")
    }

    pub fn object_selector(self) -> &'a Value {
        self.0.at("objectSelector")
    }

    /// The label keys that its namespace selector looks at.
    pub fn namespace_selector_keys(self) -> impl Iterator<Item = &'a str> {
        let selector = self.namespace_selector();
        let labels = selector.entries("matchLabels").map(|(key, _)| key.as_str());
        let terms = selector.items("matchExpressions").iter();
        labels.chain(terms.map(|term| term.text("key")))
    }

    pub fn has_match_conditions(self) -> bool {
        !self.0.items("matchConditions").is_empty()
    }

    /// Whether one of its rules covers the creation of a pod.
    pub fn covers_new_pods(self) -> bool {
        self.0.items("rules").iter().any(|rule| {
            lists_one_of(rule, "apiGroups", &["", "*"])
                && lists_one_of(rule, "apiVersions", &["v1", "*"])
                && lists_one_of(rule, "resources", &["pods", "pods/*", "*", "*/*"])
                && lists_one_of(rule, "operations", &["CREATE", "*"])
                && rule.text("scope") != "Cluster"
        })
    }
}

fn lists_one_of(rule: &Value, field: &str, wanted: &[&str]) -> bool {
    rule.texts(field).any(|listed| wanted.contains(&listed))
}

/// How the API server reaches a webhook or an aggregated API.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClientConfig<'a>(pub &'a Value);

/// The Service that a client config names.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ServiceReference<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub port: i64,
}

impl<'a> ClientConfig<'a> {
    pub fn of_conversion(crd: &'a Value) -> Self {
        Self(crd.at("spec.conversion.webhook.clientConfig"))
    }

    pub fn of_api_service(api_service: &'a Value) -> Self {
        Self(api_service.at("spec"))
    }

    /// `None` if it calls a URL.
    pub fn service(self) -> Option<ServiceReference<'a>> {
        let service = self.0.at("service");
        Some(ServiceReference {
            namespace: service.text("namespace"),
            name: service.at("name").as_str()?,
            port: service.int("port").unwrap_or(443),
        })
    }

    pub fn has_ca_bundle(self) -> bool {
        !self.0.text("caBundle").is_empty()
    }
}
