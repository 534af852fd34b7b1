//! The options that `init` and `join` share, and the checks of what they and a values file add up to.

use serde_json::json;

use super::gates::{self, GateChoice};
use super::images::ImageOptions;
use super::settings::Settings;
use crate::failure::{Failure, Result};
use crate::json::Json;
use crate::k8s::quantity;
use crate::ocm::input::{self, InputFile};
use crate::text;

/// The ways in which OCM's containers can ask for resources.
pub(crate) const QOS_CLASSES: [&str; 3] = ["Default", "BestEffort", "ResourceRequirement"];
/// The ways in which a cluster can register.
pub(crate) const DRIVERS: [&str; 3] = ["csr", "awsirsa", "grpc"];

/// What is not given stays as it is installed.
#[derive(Clone, Default)]
pub(crate) struct SharedOptions {
    pub images: ImageOptions,
    pub image_pull_credential_file: Option<InputFile>,
    pub feature_gates: Vec<GateChoice>,
    pub create_namespace: bool,
    pub resource_qos_class: Option<String>,
    pub resource_limits: Vec<(String, String)>,
    pub resource_requests: Vec<(String, String)>,
    pub enable_sync_labels: Option<bool>,
}

impl SharedOptions {
    pub(in crate::ocm) fn apply_to(&self, settings: &mut Settings) -> Result<()> {
        settings.choose_images(&self.images)?;
        settings
            .values
            .set("createNamespace", self.create_namespace);
        settings.sync_labels(self.enable_sync_labels);
        if let Some(file) = &self.image_pull_credential_file {
            settings.set_pull_credentials(&file.text, &file.name)?;
        }

        let mut spec = settings.spec().clone();
        for choice in &self.feature_gates {
            gates::set(&mut spec, settings.side.gates, choice)?;
        }
        settings.values.set("spec", spec);

        self.apply_resources(settings)
    }

    fn apply_resources(&self, settings: &mut Settings) -> Result<()> {
        let has_amounts = !self.resource_limits.is_empty() || !self.resource_requests.is_empty();
        let class = match self.resource_qos_class.as_deref() {
            None if !has_amounts => return Ok(()),
            None => "ResourceRequirement",
            Some(class) => class,
        };
        if has_amounts && class != "ResourceRequirement" {
            return Err(Failure::bad_input(
                "Limits and requests need --resource-qos-class ResourceRequirement.",
            ));
        }

        settings.set_spec("resourceRequirement", json!({"type": class}));
        for (key, amounts) in [
            ("limits", &self.resource_limits),
            ("requests", &self.resource_requests),
        ] {
            if !amounts.is_empty() {
                let path = format!("resourceRequirement.resourceRequirements.{key}");
                settings.set_spec(&path, input::pairs_to_map(amounts));
            }
        }
        Ok(())
    }
}

/// Our CRDs leave the spec open, so what the operator would choke on is refused here.
pub(super) fn validate(settings: &Settings) -> Result<()> {
    validate_resources(settings)?;
    for (_, section) in settings.spec().entries("") {
        for gate in section.items("featureGates") {
            let mode = gate.at("mode").as_str().unwrap_or("Disable");
            one_of("A feature gate's mode", mode, &["Enable", "Disable"])?;
        }
    }
    Ok(())
}

fn validate_resources(settings: &Settings) -> Result<()> {
    let requirement = settings.spec().at("resourceRequirement");
    let class = requirement.text("type");
    one_of("The resource type", class, &QOS_CLASSES)?;

    let limits = requirement.at("resourceRequirements.limits");
    let requests = requirement.at("resourceRequirements.requests");
    let amounts: Vec<_> = limits.entries("").chain(requests.entries("")).collect();
    if class == "ResourceRequirement" && amounts.is_empty() {
        return Err(Failure::bad_input(
            "The class ResourceRequirement needs --resource-limits or --resource-requests.",
        ));
    }
    for (name, amount) in amounts {
        if quantity::millis(amount).is_none_or(|millis| millis < 0) {
            let message = format!("{amount} is not an amount of {name}.");
            return Err(Failure::bad_input(message).fix("Write it as 500m or 256Mi."));
        }
    }

    for (name, limit) in limits.entries("") {
        if let Some(request) = requests.get(name)
            && quantity::millis(request) > quantity::millis(limit)
        {
            return Err(Failure::bad_input(format!(
                "The {name} request {request} is above its limit {limit}."
            )));
        }
    }
    Ok(())
}

pub(in crate::ocm) fn one_of(what: &str, value: &str, allowed: &[&str]) -> Result<()> {
    if allowed.contains(&value) {
        return Ok(());
    }
    Err(Failure::bad_input(format!("{what} cannot be {value:?}."))
        .fix(format!("The choices are {}.", text::list(allowed, 8))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ocm::operator::side::KLUSTERLET;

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
            options.apply_to(&mut settings).unwrap();
            assert!(validate(&settings).unwrap_err().message.contains(complaint));
        }
    }
}
