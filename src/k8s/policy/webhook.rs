//! What an admission webhook applies to.

use serde_json::Value;

use crate::json::Json;
use crate::k8s::objects::Webhook;
use crate::k8s::selector;

impl<'a> Webhook<'a> {
    pub fn covers_namespace(self, labels: &Value) -> bool {
        selector::selects(self.namespace_selector(), labels)
    }

    /// The API groups that its rules name, `*` included.
    pub fn api_groups(self) -> impl Iterator<Item = &'a str> {
        let rules = self.0.items("rules").iter();
        rules.flat_map(|rule| rule.texts("apiGroups"))
    }
}
