//! Whether a custom resource will get a status, by its CRD and the operators that come with it.

use std::collections::HashSet;

use serde_json::Value;

use crate::cluster::{Cluster, Resource};
use crate::k8s::kinds;
use crate::k8s::readiness::Expectation;
use crate::manifest::Json;

/// The signs that a stack ships an operator.
#[derive(Debug, Default)]
pub(super) struct Operators {
    has_workload: bool,
    has_roles: bool,
    /// The rules of its roles that allow changing something.
    write_rules: Vec<Value>,
    crd_names: HashSet<String>,
}

impl Operators {
    pub fn among(objects: &[&Value]) -> Self {
        let mut operators = Self::default();
        for object in objects {
            match (object.group(), object.kind()) {
                ("apps", _) => operators.has_workload = true,
                ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => {
                    operators.has_roles = true;
                    let rules = object.items("rules").iter().filter(|rule| writes(rule));
                    operators.write_rules.extend(rules.cloned());
                }
                ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                    operators.crd_names.insert(object.name().to_owned());
                }
                _ => {}
            }
        }
        operators
    }

    /// Whether there is a long-running workload, and a role that may write this kind's status.
    fn manage(&self, resource: &Resource) -> bool {
        let status = format!("{}/status", resource.plural);
        let names = [status.as_str(), &resource.plural, "*", "*/status"];
        let has_role = self.write_rules.iter().any(|rule| {
            rule.texts("apiGroups").any(|group| group == resource.group)
                && rule.texts("resources").any(|name| names.contains(&name))
        });
        let has_only_crd = !self.has_roles && self.crd_names.contains(&resource.full_name());
        self.has_workload && (has_role || has_only_crd)
    }

    /// A CRD that the stack does not ship is read from the cluster, if the user may.
    pub async fn expectation(
        &self,
        cluster: &Cluster,
        resource: &Resource,
        shipped_crd: Option<&Value>,
    ) -> Expectation {
        if kinds::is_built_in(&resource.group)
            || kinds::ready_rule(&resource.group, &resource.kind).is_some()
        {
            return Expectation::default();
        }

        let is_managed = self.manage(resource);
        let expect = if is_managed {
            Expectation::with_operator
        } else {
            Expectation::from_crd
        };
        if let Some(crd) = shipped_crd {
            return expect(crd, &resource.version);
        }
        let name = resource.full_name();
        match cluster.get(&Resource::CRDS, None, &name).await {
            Ok(Some(crd)) => expect(&crd, &resource.version),
            _ => Expectation::default(),
        }
    }
}

fn writes(rule: &Value) -> bool {
    rule.texts("verbs")
        .any(|verb| matches!(verb, "update" | "patch" | "*"))
}
