//! The ways in which a hub lets clusters register, from the options to the ClusterManager's spec.

use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::json::Json;
use crate::ocm::operator::options::{DRIVERS, one_of};
use crate::ocm::operator::settings::Settings;

const DRIVER_LIST: &str = "registrationConfiguration.registrationDrivers";
const ENDPOINTS: &str = "serverConfiguration.endpointsExposure";

/// What is not given stays as it is installed.
#[derive(Clone, Default)]
pub(crate) struct DriverOptions {
    pub registration_drivers: Vec<String>,
    pub auto_approved_csr_identities: Vec<String>,
    pub auto_approved_grpc_identities: Vec<String>,
    pub auto_approved_arn_patterns: Vec<String>,
    pub hub_cluster_arn: Option<String>,
    pub aws_resource_tags: Vec<String>,
    pub grpc_server: Option<String>,
    pub grpc_endpoint_type: Option<String>,
}

impl DriverOptions {
    pub(super) fn approves_automatically(&self) -> bool {
        !self.auto_approved_csr_identities.is_empty()
            || !self.auto_approved_grpc_identities.is_empty()
            || !self.auto_approved_arn_patterns.is_empty()
    }

    /// `context_cluster` is the hub's ARN unless another is given.
    pub(super) fn apply_to(&self, settings: &mut Settings, context_cluster: &str) -> Result<()> {
        let mut drivers = self.chosen(settings.spec().items(DRIVER_LIST));
        self.set_lists(&mut drivers)?;

        if let Some(arn) = &self.hub_cluster_arn {
            needed(&mut drivers, "awsirsa", "--hub-cluster-arn")?
                .set("awsirsa.hubClusterArn", arn.as_str());
        }
        if let Some(aws) = find(&mut drivers, "awsirsa")
            && aws.text("awsirsa.hubClusterArn").is_empty()
        {
            aws.set("awsirsa.hubClusterArn", context_cluster);
        }

        if self.grpc_server.is_some() {
            needed(&mut drivers, "grpc", "--grpc-server")?;
        }
        if find(&mut drivers, "grpc").is_some() {
            self.expose_grpc(settings)?;
        }

        if !drivers.is_empty() {
            settings.set_spec(DRIVER_LIST, drivers);
        }
        Ok(())
    }

    /// A driver that stays keeps its settings.
    fn chosen(&self, installed: &[Value]) -> Vec<Value> {
        if self.registration_drivers.is_empty() {
            return installed.to_vec();
        }
        let mut drivers = Vec::new();
        for name in &self.registration_drivers {
            if find(&mut drivers, name).is_none() {
                let kept = installed
                    .iter()
                    .find(|driver| driver.text("authType") == name);
                drivers.push(kept.cloned().unwrap_or_else(|| json!({"authType": name})));
            }
        }
        drivers
    }

    fn set_lists(&self, drivers: &mut [Value]) -> Result<()> {
        const APPROVED: &str = "autoApprovedIdentities";
        let lists = [
            (
                "csr",
                APPROVED,
                "--auto-approved-csr-identities",
                &self.auto_approved_csr_identities,
            ),
            (
                "grpc",
                APPROVED,
                "--auto-approved-grpc-identities",
                &self.auto_approved_grpc_identities,
            ),
            (
                "awsirsa",
                APPROVED,
                "--auto-approved-arn-patterns",
                &self.auto_approved_arn_patterns,
            ),
            (
                "awsirsa",
                "tags",
                "--aws-resource-tags",
                &self.aws_resource_tags,
            ),
        ];
        for (name, field, flag, list) in lists {
            if !list.is_empty() {
                needed(drivers, name, flag)?.set(&format!("{name}.{field}"), list.clone());
            }
        }
        Ok(())
    }

    fn expose_grpc(&self, settings: &mut Settings) -> Result<()> {
        let installed = settings
            .spec()
            .items(ENDPOINTS)
            .first()
            .map(|endpoint| endpoint.at("grpc"));
        let is_asked = self.grpc_server.is_some() || self.grpc_endpoint_type.is_some();
        if !is_asked && (installed.is_some() || self.registration_drivers.is_empty()) {
            return Ok(());
        }

        let exposure = self
            .grpc_endpoint_type
            .as_deref()
            .or(installed.and_then(|grpc| grpc.at("type").as_str()))
            .unwrap_or("hostname");
        let host = self
            .grpc_server
            .as_deref()
            .or(installed.and_then(|grpc| grpc.at(exposure).at("host").as_str()));
        if exposure == "hostname" && host.is_none() {
            return Err(Failure::bad_input(
                "The grpc driver needs --grpc-server, or --grpc-endpoint-type loadBalancer.",
            ));
        }
        let address = host.map_or_else(|| json!({}), |host| json!({"host": host}));
        let endpoints =
            json!([{"protocol": "grpc", "grpc": {"type": exposure, exposure: address}}]);
        settings.set_spec(ENDPOINTS, endpoints);
        Ok(())
    }
}

fn find<'a>(drivers: &'a mut [Value], name: &str) -> Option<&'a mut Value> {
    drivers
        .iter_mut()
        .find(|driver| driver.text("authType") == name)
}

fn needed<'a>(drivers: &'a mut [Value], name: &str, flag: &str) -> Result<&'a mut Value> {
    find(drivers, name).ok_or_else(|| {
        Failure::bad_input(format!("{flag} needs {name} among --registration-drivers."))
    })
}

/// Refuses a driver that a values file has misspelt.
pub(super) fn validate(settings: &Settings) -> Result<()> {
    for driver in settings.spec().items(DRIVER_LIST) {
        if let Some(name) = driver.at("authType").as_str() {
            one_of("A registration driver", name, &DRIVERS)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ocm::operator::HUB;

    fn words(list: &str) -> Vec<String> {
        list.split(',').map(str::to_owned).collect()
    }

    fn spec(options: &DriverOptions) -> Result<Value> {
        let mut settings = Settings::new(&HUB, None, None)?;
        options.apply_to(&mut settings, "arn:hub")?;
        Ok(settings.spec().clone())
    }

    #[test]
    fn each_driver_gets_its_own_settings() {
        let options = DriverOptions {
            registration_drivers: words("awsirsa,grpc,grpc"),
            aws_resource_tags: words("a=b"),
            auto_approved_grpc_identities: words("me"),
            grpc_server: Some("hub.example:443".into()),
            ..Default::default()
        };
        let spec = spec(&options).unwrap();
        let drivers = json!([
            {"authType": "awsirsa", "awsirsa": {"hubClusterArn": "arn:hub", "tags": ["a=b"]}},
            {"authType": "grpc", "grpc": {"autoApprovedIdentities": ["me"]}},
        ]);
        assert_eq!(*spec.at(DRIVER_LIST), drivers);
        let endpoint = json!({"protocol": "grpc", "grpc": {"type": "hostname", "hostname": {"host": "hub.example:443"}}});
        assert_eq!(
            spec.items("serverConfiguration.endpointsExposure"),
            [endpoint]
        );
    }

    #[test]
    fn a_flag_without_its_driver_is_refused() {
        assert!(
            spec(&DriverOptions {
                auto_approved_arn_patterns: words(".*"),
                ..Default::default()
            })
            .is_err()
        );
        assert!(
            spec(&DriverOptions {
                registration_drivers: words("grpc"),
                ..Default::default()
            })
            .is_err()
        );
    }
}
