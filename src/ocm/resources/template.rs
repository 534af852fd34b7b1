//! `addon create`: an add-on that is nothing but manifests.

use serde_json::{Value, json};

use crate::cluster::ocm_kinds::{ADDON_TEMPLATES, ADDONS};
use crate::cluster::{Cluster, Resource};
use crate::deletion::ocm::works as decide;
use crate::failure::Result;
use crate::json::Json;
use crate::ocm::api::{self, RunMode};
use crate::ocm::{input, removal};

pub(crate) struct NewAddon {
    pub name: String,
    pub version: String,
    pub manifests: Vec<Value>,
    pub labels: Vec<(String, String)>,
    /// Whether its agent gets a certificate for the hub.
    pub registers: bool,
    /// What it may then do in its cluster's namespace there.
    pub cluster_role: Option<String>,
    /// The namespace and name of the placement whose clusters get it.
    pub placement: Option<(String, String)>,
    pub overwrite: bool,
}

impl NewAddon {
    pub async fn create(&self, hub: &Cluster, mode: RunMode) -> Result<Vec<String>> {
        // The template first, so that the add-on never refers to one that is absent.
        let template = self
            .write(hub, &ADDON_TEMPLATES, self.template(), mode)
            .await?;
        let definition = self.write(hub, &ADDONS, self.definition(), mode).await?;
        Ok(vec![
            format!("ClusterManagementAddon {} {definition}", self.name),
            format!("AddonTemplate {} {template}", self.template_name()),
        ])
    }

    fn template_name(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }

    fn template(&self) -> Value {
        let roles = self.cluster_role.iter();
        let permissions = roles.map(
            |role| json!({"type": "CurrentCluster", "currentCluster": {"clusterRoleName": role}}),
        );
        let registration = json!({"type": "KubeClient", "kubeClient": {"hubPermissions": Value::from_iter(permissions)}});
        let spec = json!({
            "addonName": self.name,
            "agentSpec": {"workload": {"manifests": self.manifests}},
            "registration": Value::from_iter(self.registers.then_some(registration)),
        });
        api::new_object(&ADDON_TEMPLATES, None, &self.template_name(), spec)
    }

    fn definition(&self) -> Value {
        let strategy = match &self.placement {
            Some((namespace, name)) => {
                json!({"type": "Placements", "placements": [{"namespace": namespace, "name": name}]})
            }
            None => json!({"type": "Manual", "placements": []}),
        };
        let config = json!({
            "group": ADDON_TEMPLATES.group,
            "resource": ADDON_TEMPLATES.plural,
            "defaultConfig": {"name": self.template_name()},
        });
        let spec = json!({"supportedConfigs": [config], "installStrategy": strategy});
        let mut definition = api::new_object(&ADDONS, None, &self.name, spec);
        definition.set(
            "metadata.annotations",
            json!({"addon.open-cluster-management.io/lifecycle": "addon-manager"}),
        );
        definition
    }

    /// Says what became of the object, in clusteradm's words.
    async fn write(
        &self,
        hub: &Cluster,
        resource: &Resource,
        mut object: Value,
        mode: RunMode,
    ) -> Result<&'static str> {
        object.set("metadata.labels", input::pairs_to_map(&self.labels));
        match hub.get(resource, None, object.name()).await? {
            None => {
                api::create(hub, resource, &object, mode).await?;
                Ok("is created")
            }
            Some(old) if self.overwrite => {
                removal::request(
                    hub,
                    &decide::overwrite_template(&old, &self.manifests),
                    mode,
                )
                .await?;
                api::patch(hub, resource, &old, &object, mode).await?;
                Ok("is updated")
            }
            Some(_) => Ok("is not updated when overwrite is disabled"),
        }
    }
}
