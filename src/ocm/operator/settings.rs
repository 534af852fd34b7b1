//! The values of the hub or klusterlet bundle: its defaults, then what is installed, then the flags.
//!
//! The cluster is the record of earlier choices, so it makes no difference which tool made the install.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::images::{self, ImageOptions};
use super::side::Side;
use crate::failure::{Failure, Result};
use crate::json::Json;
use crate::k8s::Workload;
use crate::k8s::ocm::{Klusterlet, OperatorResource};
use crate::{redact, render};

const SYNC_LABELS: &str = "--enable-sync-labels";

/// The values for one operator's bundle.
#[derive(Clone)]
pub(in crate::ocm) struct Settings {
    pub side: &'static Side,
    pub values: Value,
    /// The images that the cluster asks for now, by their key.
    pub(super) installed: BTreeMap<&'static str, String>,
}

impl Settings {
    /// The settings that would leave this operator and its resource as they are.
    pub fn new(
        side: &'static Side,
        operator: Option<&Value>,
        resource: Option<&Value>,
    ) -> Result<Self> {
        let mut settings = Self {
            side,
            values: json!(render::embedded_defaults(side.bundle)?),
            installed: BTreeMap::new(),
        };
        if let Some(resource) = resource {
            settings.keep_spec(resource);
        }
        if let Some(operator) = operator {
            settings.keep_operator(operator);
        }
        settings.keep_registry_and_tag();
        settings.values.set("images", json!(settings.installed));
        Ok(settings)
    }

    fn keep_registry_and_tag(&mut self) {
        let Some(image) = self.installed.get("operator") else {
            return;
        };
        let (repository, _) = images::split(image);
        if let Some(registry) = repository.strip_suffix("/registration-operator")
            && let Some(tag) = images::tag(image)
        {
            self.values.set("registry", registry);
            self.values.set("tag", tag);
        }
    }

    fn keep_spec(&mut self, resource: &Value) {
        let mut spec = OperatorResource(resource).spec().clone();
        for slot in self.side.images {
            if let Some(Value::String(image)) = spec.remove(slot.field).filter(|image| image != "")
            {
                self.installed.insert(slot.key, image);
            }
        }
        if let Some(name) = spec.remove("clusterName") {
            self.values.set("clusterName", name);
        }
        for path in ["resourceRequirement.type", "deployOption.mode", "namespace"] {
            if spec.text(path).is_empty() && !self.spec().text(path).is_empty() {
                spec.set(path, self.spec().text(path));
            }
        }
        self.values.set("spec", spec);
    }

    fn keep_operator(&mut self, deployment: &Value) {
        let workload = Workload(deployment);
        let pod = workload.template();
        let Some(container) = pod
            .containers()
            .find(|container| container.args().next() == Some("/registration-operator"))
        else {
            return;
        };
        self.installed
            .insert("operator", container.image().to_owned());

        let extra_env = container
            .env()
            .filter(|variable| !matches!(variable.name(), "POD_NAME" | "AGENT_IMAGE"))
            .map(|variable| variable.0.clone());
        self.values.set("extraEnv", extra_env.collect::<Value>());
        self.values
            .set("extraArgs", container.args().skip(2).collect::<Value>());
        if let Some(replicas) = workload.replicas() {
            self.values.set("replicas", replicas);
        }

        let pod_spec = pod.0.at("spec");
        self.keep("podSecurityContext", pod.security_context());
        for field in [
            "affinity",
            "nodeSelector",
            "tolerations",
            "priorityClassName",
        ] {
            self.keep(field, pod_spec.at(field));
        }
        for field in ["imagePullPolicy", "resources", "securityContext"] {
            self.keep(field, container.0.at(field));
        }
    }

    fn keep(&mut self, key: &str, value: &Value) {
        if !value.is_null() {
            self.values.set(key, value.clone());
        }
    }

    /// The values as the Klusterlet that they describe. The cluster's name is apart, in `cluster_name`.
    pub fn as_klusterlet(&self) -> Klusterlet<'_> {
        Klusterlet(&self.values)
    }

    pub fn cluster_name(&self) -> &str {
        self.values.text("clusterName")
    }

    /// The name of the ClusterManager or Klusterlet.
    pub fn resource_name(&self) -> &str {
        self.values
            .at("name")
            .as_str()
            .unwrap_or(self.side.operator)
    }

    /// One key of a Secret in the agent's namespace.
    pub fn secret(&self, name: &str, key: &str) -> Option<&str> {
        self.values.at("secrets").get(name)?.get(key)?.as_str()
    }

    pub fn set_secret(&mut self, name: &str, key: &str, text: &str) {
        if key == "kubeconfig" {
            redact::remember(text);
        }
        let secret = self
            .values
            .map_mut("secrets")
            .entry(name)
            .or_insert(Value::Null);
        secret.map_mut("").insert(key.to_owned(), text.into());
    }

    pub fn spec(&self) -> &Value {
        self.values.at("spec")
    }

    pub fn set_spec(&mut self, path: &str, value: impl Into<Value>) {
        self.values.set(&format!("spec.{path}"), value);
    }

    /// The image for one key of the bundle's `images`.
    pub fn image(&self, key: &str) -> String {
        if let Some(image) = self.values.at("images").at(key).as_str() {
            return image.to_owned();
        }
        let slot = self.side.images.iter().find(|slot| slot.key == key);
        format!(
            "{}/{}:{}",
            self.values.text("registry"),
            slot.map_or("", |slot| slot.repository),
            self.values.text("tag")
        )
    }

    /// Moves every image to another registry or tag, and keeps the half that is not given.
    pub fn move_images(&mut self, registry: Option<&str>, tag: Option<&str>) {
        for slot in self.side.images {
            let image = self.image(slot.key);
            let (repository, version) = images::split(&image);
            let repository = match registry {
                Some(registry) => format!("{registry}/{}", slot.repository),
                None => repository.to_owned(),
            };
            let version = tag.map_or_else(|| version.to_owned(), |tag| format!(":{tag}"));
            self.values
                .set(&format!("images.{}", slot.key), repository + &version);
        }

        if let Some(registry) = registry {
            self.values.set("registry", registry);
        }
        if let Some(tag) = tag {
            self.values.set("tag", tag);
        }
    }

    pub fn choose_images(&mut self, options: &ImageOptions) -> Result<()> {
        self.move_images(options.image_registry.as_deref(), options.tag()?.as_deref());
        Ok(())
    }

    pub fn is_installed(&self) -> bool {
        !self.installed.is_empty()
    }

    pub fn changes_images(&self) -> bool {
        self.installed
            .iter()
            .any(|(key, image)| *image != self.image(key))
    }

    /// For `upgrade`: the default version, unless another is asked for.
    pub fn choose_upgrade(&mut self, options: &ImageOptions) -> Result<()> {
        self.move_images(None, Some(&format!("v{}", images::DEFAULT_BUNDLE)));
        self.choose_images(options)
    }

    pub fn set_pull_credentials(&mut self, config: &str, source: &str) -> Result<()> {
        if !serde_json::from_str::<Value>(config).is_ok_and(|config| config.is_object()) {
            return Err(Failure::bad_input(format!(
                "The pull credentials in {source} are not a Docker config.json."
            )));
        }
        redact::remember(config);
        self.values.set("pullCredentials", config);
        Ok(())
    }

    /// Has the operator copy its resource's labels, or not. `None` leaves that as it is.
    pub fn sync_labels(&mut self, choice: Option<bool>) {
        let mut arguments: Vec<String> =
            self.values.texts("extraArgs").map(str::to_owned).collect();
        let is_on = arguments.iter().any(|argument| argument == SYNC_LABELS);
        if choice.is_none_or(|wanted| wanted == is_on) {
            return;
        }

        arguments.retain(|argument| !argument.starts_with(SYNC_LABELS));
        if !is_on {
            arguments.push(SYNC_LABELS.to_owned());
        }
        self.values.set("extraArgs", arguments);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ocm::operator::side::HUB;

    fn installed(registry: &str, tag: &str) -> Settings {
        let container = json!({
            "image": format!("{registry}/registration-operator:{tag}"),
            "args": ["/registration-operator", "hub", SYNC_LABELS],
            "env": [{"name": "POD_NAME"}, {"name": "HTTPS_PROXY", "value": "http://proxy"}],
        });
        let operator = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"replicas": 1, "template": {"spec": {"containers": [container]}}}});
        let spec = json!({"workImagePullSpec": "elsewhere/my-work@sha256:ab", "nodePlacement": {"nodeSelector": {"a": "b"}}});
        Settings::new(&HUB, Some(&operator), Some(&json!({"spec": spec}))).unwrap()
    }

    #[test]
    fn a_new_tag_keeps_every_other_setting() {
        let mut settings = installed("mirror:5000/ocm", "v1.2.0");
        settings.move_images(None, Some("v1.3.1"));
        assert_eq!(
            settings.image("operator"),
            "mirror:5000/ocm/registration-operator:v1.3.1"
        );
        assert_eq!(
            settings.image("placement"),
            "mirror:5000/ocm/placement:v1.3.1"
        );
        assert_eq!(settings.image("work"), "elsewhere/my-work:v1.3.1");
        assert_eq!(settings.values["replicas"], 1);
        assert_eq!(settings.values["extraArgs"], json!([SYNC_LABELS]));
        assert_eq!(
            settings.values["extraEnv"],
            json!([{"name": "HTTPS_PROXY", "value": "http://proxy"}])
        );
        assert_eq!(settings.spec().text("nodePlacement.nodeSelector.a"), "b");
        assert!(settings.changes_images());
    }

    #[test]
    fn no_flags_change_nothing() {
        let mut settings = installed("mirror", "v1.2.0");
        settings.choose_images(&ImageOptions::default()).unwrap();
        assert!(!settings.changes_images());
    }
}
