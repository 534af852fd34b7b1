//! The values of the hub or klusterlet bundle: its defaults, then what is installed, then the flags.
//!
//! The cluster is the record of earlier choices, so it makes no difference which tool made the install.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::gates::{self, Gate};
use super::images::{self, ImageOptions};
use super::input::{self, InputFile};
use super::{CLUSTER_MANAGERS, KLUSTERLETS, NAMESPACE, refusal};
use crate::cluster::{Cluster, Resource};
use crate::failure::{Failure, Result};
use crate::finding::Finding;
use crate::k8s::{pod, quantity};
use crate::manifest::Json;
use crate::{redact, render, text};

/// What differs between the two operators.
pub(crate) struct Side {
    pub bundle: &'static str,
    /// The name of the operator's Deployment, account, role and binding, and the usual one of its resource.
    pub operator: &'static str,
    pub resource: Resource,
    /// Where its replicas elect their leader.
    pub(super) lease: &'static str,
    /// The key of each image among the bundle's values, its field in the resource, and its repository's name.
    pub(super) images: &'static [(&'static str, &'static str, &'static str)],
    gates: &'static [Gate],
}

const OPERATOR_IMAGE: (&str, &str, &str) = ("operator", "imagePullSpec", "registration-operator");
const REGISTRATION_IMAGE: (&str, &str, &str) =
    ("registration", "registrationImagePullSpec", "registration");
const WORK_IMAGE: (&str, &str, &str) = ("work", "workImagePullSpec", "work");

pub(crate) static HUB: Side = Side {
    bundle: "hub",
    operator: "cluster-manager",
    resource: CLUSTER_MANAGERS,
    lease: "clustermanager-lock",
    images: &[
        OPERATOR_IMAGE,
        REGISTRATION_IMAGE,
        WORK_IMAGE,
        ("placement", "placementImagePullSpec", "placement"),
        ("addOnManager", "addOnManagerImagePullSpec", "addon-manager"),
    ],
    gates: gates::OF_HUB,
};

pub(crate) static KLUSTERLET: Side = Side {
    bundle: "klusterlet",
    operator: "klusterlet",
    resource: KLUSTERLETS,
    lease: "klusterlet-lock",
    images: &[OPERATOR_IMAGE, REGISTRATION_IMAGE, WORK_IMAGE],
    gates: gates::OF_KLUSTERLET,
};

impl Side {
    pub async fn deployment(&self, cluster: &Cluster) -> Result<Option<Value>> {
        Ok(cluster
            .get(&Resource::DEPLOYMENTS, Some(NAMESPACE), self.operator)
            .await?)
    }
}

const SYNC_LABELS: &str = "--enable-sync-labels";
const QOS_CLASSES: [&str; 3] = ["Default", "BestEffort", "ResourceRequirement"];

/// The flags that `init` and `join` share.
#[derive(Clone, Default, clap::Args)]
pub(crate) struct SharedOptions {
    #[command(flatten)]
    pub images: ImageOptions,
    /// A Docker config.json with which to pull the images
    #[arg(long, value_name = "FILE", value_parser = input::file)]
    pub image_pull_credential_file: Option<InputFile>,
    /// Gates to turn on or off
    #[arg(long, value_name = "GATE=BOOL", value_delimiter = ',', value_parser = gates::parse)]
    pub feature_gates: Vec<(String, bool)>,
    /// Create the namespace open-cluster-management [default: true]
    #[arg(long, action = clap::ArgAction::SetTrue, default_value = "true")]
    pub create_namespace: bool,
    /// How the components' containers ask for resources
    #[arg(long, value_name = "CLASS", value_parser = QOS_CLASSES)]
    pub resource_qos_class: Option<String>,
    /// The components' limits, such as cpu=800m,memory=800Mi
    #[arg(long, value_name = "NAME=AMOUNT", value_delimiter = ',', value_parser = input::pair)]
    pub resource_limits: Vec<(String, String)>,
    /// The components' requests
    #[arg(long, value_name = "NAME=AMOUNT", value_delimiter = ',', value_parser = input::pair)]
    pub resource_requests: Vec<(String, String)>,
    /// Have the operator copy its resource's labels to what it creates
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    pub enable_sync_labels: Option<bool>,
}

#[derive(Clone)]
pub(super) struct Settings {
    pub side: &'static Side,
    pub values: Value,
    /// The images that run now, by their key.
    installed: BTreeMap<&'static str, String>,
}

impl Settings {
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
        if let Some(image) = settings.installed.get("operator")
            && let (Some(registry), Some(tag)) = (
                images::split(image)
                    .0
                    .strip_suffix("/registration-operator"),
                images::tag(image),
            )
        {
            settings.values.set("registry", registry);
            settings.values.set("tag", tag);
        }
        settings.values.set("images", json!(settings.installed));
        Ok(settings)
    }

    fn keep_spec(&mut self, resource: &Value) {
        let mut spec = resource.at("spec").clone();
        for (key, field, _) in self.side.images {
            if let Some(Value::String(image)) = spec.remove(field).filter(|image| image != "") {
                self.installed.insert(key, image);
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
        let pod = deployment.at("spec.template");
        let runs_operator =
            |container: &&Value| container.texts("args").next() == Some("/registration-operator");
        let Some(container) = pod::containers(pod).find(runs_operator) else {
            return;
        };
        self.installed
            .insert("operator", container.text("image").to_owned());
        let own = |variable: &&Value| matches!(variable.text("name"), "POD_NAME" | "AGENT_IMAGE");
        self.values.set(
            "extraEnv",
            container
                .items("env")
                .iter()
                .filter(|variable| !own(variable))
                .cloned()
                .collect::<Value>(),
        );
        self.values.set(
            "extraArgs",
            container.texts("args").skip(2).collect::<Value>(),
        );
        let kept = [
            ("replicas", deployment.at("spec.replicas")),
            ("podSecurityContext", pod.at("spec.securityContext")),
            ("affinity", pod.at("spec.affinity")),
            ("nodeSelector", pod.at("spec.nodeSelector")),
            ("tolerations", pod.at("spec.tolerations")),
            ("priorityClassName", pod.at("spec.priorityClassName")),
            ("imagePullPolicy", container.at("imagePullPolicy")),
            ("resources", container.at("resources")),
            ("securityContext", container.at("securityContext")),
        ];
        for (key, value) in kept.into_iter().filter(|(_, value)| !value.is_null()) {
            self.values.set(key, value.clone());
        }
    }

    pub fn spec(&self) -> &Value {
        self.values.at("spec")
    }

    pub fn set_spec(&mut self, path: &str, value: impl Into<Value>) {
        self.values.set(&format!("spec.{path}"), value);
    }

    pub fn image(&self, key: &str) -> String {
        let repository = self
            .side
            .images
            .iter()
            .find(|image| image.0 == key)
            .map_or("", |image| image.2);
        let usual = || {
            format!(
                "{}/{repository}:{}",
                self.values.text("registry"),
                self.values.text("tag")
            )
        };
        self.values
            .at("images")
            .get(key)
            .and_then(Value::as_str)
            .map_or_else(usual, str::to_owned)
    }

    /// Moves every image to another registry or tag, and keeps the half that is not given.
    pub fn move_images(&mut self, registry: Option<&str>, tag: Option<&str>) {
        for (key, _, name) in self.side.images {
            let image = self.image(key);
            let (repository, version) = images::split(&image);
            let repository = registry.map_or_else(
                || repository.to_owned(),
                |registry| format!("{registry}/{name}"),
            );
            let version = tag.map_or_else(|| version.to_owned(), |tag| format!(":{tag}"));
            self.values
                .set(&format!("images.{key}"), repository + &version);
        }
        for (key, value) in [("registry", registry), ("tag", tag)] {
            value
                .into_iter()
                .for_each(|value| self.values.set(key, value));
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

    pub fn choose(&mut self, options: &SharedOptions) -> Result<()> {
        self.choose_images(&options.images)?;
        self.values.set("createNamespace", options.create_namespace);
        if let Some(file) = &options.image_pull_credential_file {
            self.set_pull_credentials(&file.text, &file.name)?;
        }
        if let Some(on) = options.enable_sync_labels {
            self.sync_labels(on);
        }
        let mut spec = self.spec().clone();
        for (name, on) in &options.feature_gates {
            gates::set(&mut spec, self.side.gates, name, *on)?;
        }
        self.values.set("spec", spec);
        let has_amounts =
            !options.resource_limits.is_empty() || !options.resource_requests.is_empty();
        if let Some(class) = options
            .resource_qos_class
            .as_deref()
            .or(has_amounts.then_some("ResourceRequirement"))
        {
            if has_amounts && class != "ResourceRequirement" {
                return Err(Failure::bad_input(
                    "Limits and requests need --resource-qos-class ResourceRequirement.",
                ));
            }
            self.set_spec("resourceRequirement", json!({"type": class}));
        }
        for (key, amounts) in [
            ("limits", &options.resource_limits),
            ("requests", &options.resource_requests),
        ] {
            if !amounts.is_empty() {
                self.set_spec(
                    &format!("resourceRequirement.resourceRequirements.{key}"),
                    input::pairs_to_map(amounts),
                );
            }
        }
        Ok(())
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

    pub fn sync_labels(&mut self, on: bool) {
        let mut arguments: Vec<String> =
            self.values.texts("extraArgs").map(str::to_owned).collect();
        if on != arguments.iter().any(|argument| argument == SYNC_LABELS) {
            arguments.retain(|argument| !argument.starts_with(SYNC_LABELS));
            arguments.extend(on.then(|| SYNC_LABELS.to_owned()));
            self.values.set("extraArgs", arguments);
        }
    }

    /// Our CRDs leave the spec open, so what the operator would choke on is refused here.
    pub fn check(&self, may_downgrade: bool) -> Result<()> {
        self.check_resources()?;
        for gate in self
            .spec()
            .entries("")
            .flat_map(|(_, section)| section.items("featureGates"))
        {
            one_of(
                "A feature gate's mode",
                gate.at("mode").as_str().unwrap_or("Disable"),
                &["Enable", "Disable"],
            )?;
        }
        let older = self
            .installed
            .iter()
            .find(|(key, image)| images::is_downgrade(image, &self.image(key)));
        let Some((key, image)) = older.filter(|_| !may_downgrade) else {
            return Ok(());
        };
        let finding = Finding::certain(
            "ocm-downgrade",
            "This would go back to an older version of OCM, which may not read what the newer one stored.",
        )
        .evidence(format!("runs now:  {image}"))
        .evidence(format!("asked for: {}", self.image(key)))
        .fix("Choose a version that is not older with --bundle-version, or add --force.");
        Err(refusal(finding))
    }

    fn check_resources(&self) -> Result<()> {
        let class = self.spec().text("resourceRequirement.type");
        one_of("The resource type", class, &QOS_CLASSES)?;
        let amounts = self.spec().at("resourceRequirement.resourceRequirements");
        let all = || amounts.entries("limits").chain(amounts.entries("requests"));
        if class == "ResourceRequirement" && all().next().is_none() {
            return Err(Failure::bad_input(
                "The class ResourceRequirement needs --resource-limits or --resource-requests.",
            ));
        }
        if let Some((name, amount)) =
            all().find(|(_, amount)| quantity::millis(amount).is_none_or(|millis| millis < 0))
        {
            return Err(
                Failure::bad_input(format!("{amount} is not an amount of {name}."))
                    .fix("Write it as 500m or 256Mi."),
            );
        }
        for (name, limit) in amounts.entries("limits") {
            if let Some(request) = amounts
                .at("requests")
                .get(name)
                .filter(|request| quantity::millis(request) > quantity::millis(limit))
            {
                return Err(Failure::bad_input(format!(
                    "The {name} request {request} is above its limit {limit}."
                )));
            }
        }
        Ok(())
    }
}

pub(super) fn one_of(what: &str, value: &str, allowed: &[&str]) -> Result<()> {
    if allowed.contains(&value) {
        return Ok(());
    }
    Err(Failure::bad_input(format!("{what} cannot be {value:?}."))
        .fix(format!("The choices are {}.", text::list(allowed, 8))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn installed(registry: &str, tag: &str) -> Settings {
        let container = json!({
            "image": format!("{registry}/registration-operator:{tag}"),
            "args": ["/registration-operator", "hub", SYNC_LABELS],
            "env": [{"name": "POD_NAME"}, {"name": "HTTPS_PROXY", "value": "http://proxy"}],
        });
        let operator =
            json!({"spec": {"replicas": 1, "template": {"spec": {"containers": [container]}}}});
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
        assert!(settings.changes_images() && settings.check(false).is_ok());
    }

    #[test]
    fn no_flags_change_nothing() {
        let mut settings = installed("mirror", "v1.2.0");
        settings.choose(&SharedOptions::default()).unwrap();
        assert!(!settings.changes_images());
    }

    #[test]
    fn a_downgrade_needs_force() {
        let mut settings = installed("mirror", "v1.3.1");
        settings.move_images(None, Some("v1.2.1"));
        assert_eq!(
            settings.check(false).unwrap_err().findings[0].id,
            "ocm-downgrade"
        );
        assert!(settings.check(true).is_ok());
    }

    #[test]
    fn amounts_must_make_sense() {
        let memory = |amount: &str| vec![("memory".to_owned(), amount.to_owned())];
        for (limit, request, complaint) in [
            ("1Gi", "2Gi", "above its limit"),
            ("lots", "1Gi", "not an amount"),
        ] {
            let options = SharedOptions {
                resource_limits: memory(limit),
                resource_requests: memory(request),
                ..Default::default()
            };
            let mut settings = Settings::new(&KLUSTERLET, None, None).unwrap();
            settings.choose(&options).unwrap();
            assert!(
                settings
                    .check(false)
                    .unwrap_err()
                    .message
                    .contains(complaint)
            );
        }
    }
}
