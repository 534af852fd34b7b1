//! Values files written for upstream's Helm charts, which clusteradm also takes. They beat the flags.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use self::Shape::{Count, List, Map, Switch, Text};
use super::settings::Settings;
use crate::event::Events;
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::ocm::{BOOTSTRAP_SECRET, MANAGED_SECRET};
use crate::ocm::input::InputFile;
use crate::{manifest, redact, text};

/// The type that a value must have.
#[derive(Clone, Copy)]
enum Shape {
    Map,
    List,
    Text,
    Switch,
    Count,
}

impl Shape {
    fn fits(self, value: &Value) -> bool {
        match self {
            Map => value.is_object(),
            List => value.is_array(),
            Text => value.is_string(),
            Switch => value.is_boolean(),
            Count => value.is_u64(),
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Map => "a map",
            List => "a list",
            Text => "text, in quotes",
            Switch => "true or false",
            Count => "a whole number",
        }
    }
}

/// A path in the chart's values, the shape it must have, and its path in the bundle's values.
type Row = (&'static str, Shape, &'static str);

const SHARED: &[Row] = &[
    ("createNamespace", Switch, "createNamespace"),
    ("replicaCount", Count, "replicas"),
    ("images.imagePullPolicy", Text, "imagePullPolicy"),
    ("images.overrides.operatorImage", Text, "images.operator"),
    (
        "images.overrides.registrationImage",
        Text,
        "images.registration",
    ),
    ("images.overrides.workImage", Text, "images.work"),
    ("podSecurityContext", Map, "podSecurityContext"),
    ("securityContext", Map, "securityContext"),
    ("resources", Map, "resources"),
    ("nodeSelector", Map, "nodeSelector"),
    ("tolerations", List, "tolerations"),
    ("affinity", Map, "affinity"),
];

const OF_HUB: &[Row] = &[
    ("images.overrides.placementImage", Text, "images.placement"),
    (
        "images.overrides.addOnManagerImage",
        Text,
        "images.addOnManager",
    ),
    ("clusterManager.mode", Text, "spec.deployOption.mode"),
    (
        "clusterManager.resourceRequirement",
        Map,
        "spec.resourceRequirement",
    ),
    (
        "clusterManager.registrationConfiguration",
        Map,
        "spec.registrationConfiguration",
    ),
    (
        "clusterManager.workConfiguration",
        Map,
        "spec.workConfiguration",
    ),
    (
        "clusterManager.addOnManagerConfiguration",
        Map,
        "spec.addOnManagerConfiguration",
    ),
    (
        "clusterManager.placementConfiguration",
        Map,
        "spec.placementConfiguration",
    ),
    (
        "clusterManager.serverConfiguration",
        Map,
        "spec.serverConfiguration",
    ),
];

const OF_KLUSTERLET: &[Row] = &[
    ("klusterlet.name", Text, "name"),
    ("klusterlet.clusterName", Text, "clusterName"),
    ("klusterlet.mode", Text, "spec.deployOption.mode"),
    ("klusterlet.namespace", Text, "spec.namespace"),
    (
        "klusterlet.externalServerURLs",
        List,
        "spec.externalServerURLs",
    ),
    ("klusterlet.nodePlacement", Map, "spec.nodePlacement"),
    (
        "klusterlet.resourceRequirement",
        Map,
        "spec.resourceRequirement",
    ),
    (
        "klusterlet.registrationConfiguration",
        Map,
        "spec.registrationConfiguration",
    ),
    (
        "klusterlet.workConfiguration",
        Map,
        "spec.workConfiguration",
    ),
    ("priorityClassName", Text, "spec.priorityClassName"),
];

/// clusteradm sets these itself, whatever the file says.
const FIXED: [&str; 4] = [
    "clusterManager.create",
    "klusterlet.create",
    "images.imageCredentials.createImageCredentials",
    "bootstrapHubKubeConfig",
];

/// What has not been taken from a values file yet.
pub(in crate::ocm) struct Chart<'a> {
    name: &'a str,
    rest: Value,
}

impl<'a> Chart<'a> {
    pub fn read(file: Option<&'a InputFile>) -> Result<Self> {
        let Some(file) = file else {
            return Ok(Self {
                name: "",
                rest: json!({}),
            });
        };
        match manifest::parse_values(&file.name, file.text.as_bytes())?.as_slice() {
            [] | [Value::Null] => Ok(Self {
                name: &file.name,
                rest: json!({}),
            }),
            [values] if values.is_object() => Ok(Self {
                name: &file.name,
                rest: values.clone(),
            }),
            _ => Err(Failure::bad_input(format!(
                "{} must hold one map of chart values.",
                file.name
            ))),
        }
    }

    /// Looks at a text without taking it.
    pub fn text(&self, path: &str) -> Option<&str> {
        Some(self.rest.text(path)).filter(|text| !text.is_empty())
    }

    fn take(&mut self, path: &str, shape: Shape) -> Result<Option<Value>> {
        match self
            .rest
            .remove(path)
            .filter(|value| !value.is_null() && value != "")
        {
            Some(value) if !shape.fits(&value) => Err(Failure::bad_input(format!(
                "In {}, {path} must be {}.",
                self.name,
                shape.in_words()
            ))),
            value => Ok(value),
        }
    }

    fn take_text(&mut self, path: &str) -> Result<Option<String>> {
        Ok(self
            .take(path, Text)?
            .and_then(|text| text.as_str().map(str::to_owned)))
    }

    pub fn take_switch(&mut self, path: &str) -> Result<Option<bool>> {
        Ok(self.take(path, Switch)?.and_then(|switch| switch.as_bool()))
    }

    pub fn merge_into(mut self, settings: &mut Settings, events: &Events) -> Result<()> {
        settings.move_images(
            self.take_text("images.registry")?.as_deref(),
            self.take_text("images.tag")?.as_deref(),
        );

        let is_hub = settings.side.is_hub();
        for (from, shape, to) in SHARED
            .iter()
            .chain(if is_hub { OF_HUB } else { OF_KLUSTERLET })
        {
            if let Some(value) = self.take(from, *shape)? {
                settings
                    .values
                    .set(to, merged(settings.values.at(to), value));
            }
        }
        settings.sync_labels(self.take_switch("enableSyncLabels")?);
        self.take_credentials(settings)?;
        if !is_hub {
            self.take_klusterlet_extras(settings)?;
        }

        self.warn_of_rest(events);
        Ok(())
    }

    fn warn_of_rest(mut self, events: &Events) {
        for path in FIXED {
            self.rest.remove(path);
        }
        let ignored = leaves(&self.rest);
        if !ignored.is_empty() {
            let cause = format!(
                "{} sets {}, which the chart does not have.",
                self.name,
                text::list(ignored, 5)
            );
            events.notice(
                Finding::may_heal(FindingId::OcmValueIgnored, cause)
                    .fix("Check the spelling and the indentation."),
            );
        }
    }

    fn take_credentials(&mut self, settings: &mut Settings) -> Result<()> {
        let user = self.take_text("images.imageCredentials.userName")?;
        let password = self.take_text("images.imageCredentials.password")?;
        let config = self.take_text("images.imageCredentials.dockerConfigJson")?;
        let login = user.zip(password).map(|(user, password)| {
            redact::remember(&password);
            json!({"auths": {settings.values.text("registry"): {"auth": BASE64.encode(format!("{user}:{password}"))}}})
                .to_string()
        });
        login.or(config).map_or(Ok(()), |config| {
            settings.set_pull_credentials(&config, self.name)
        })
    }

    fn take_klusterlet_extras(&mut self, settings: &mut Settings) -> Result<()> {
        if self.take_switch("noOperator")? == Some(true) {
            settings.values.set("operator", false);
        }
        if let Some(class) = settings.spec().get("priorityClassName").cloned() {
            settings.values.set("priorityClassName", class);
        }
        for (path, secret, key) in [
            ("grpcConfig", BOOTSTRAP_SECRET, "config.yaml"),
            ("externalManagedKubeConfig", MANAGED_SECRET, "kubeconfig"),
        ] {
            if let Some(text) = self.take_text(path)? {
                settings.set_secret(secret, key, &text);
            }
        }
        for hub in self
            .take("multiHubBootstrapHubKubeConfigs", List)?
            .unwrap_or_default()
            .items("")
        {
            settings.set_secret(hub.text("name"), "kubeconfig", hub.text("kubeConfig"));
        }
        Ok(())
    }
}

/// Maps merge key by key and anything else replaces, as in Helm.
fn merged(base: &Value, over: Value) -> Value {
    let (Some(base), Value::Object(over)) = (base.as_object(), &over) else {
        return over;
    };
    let mut result = base.clone();
    for (key, value) in over {
        match value {
            Value::Null => result.remove(key),
            _ => result.insert(
                key.clone(),
                merged(base.get(key).unwrap_or(&Value::Null), value.clone()),
            ),
        };
    }
    result.into()
}

fn leaves(values: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    for (key, value) in values.entries("") {
        match value {
            Value::Null => {}
            Value::Object(_) => {
                paths.extend(leaves(value).iter().map(|leaf| format!("{key}.{leaf}")));
            }
            _ => paths.push(key.clone()),
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::event::Event;
    use crate::ocm::operator::side::HUB;

    fn merge(text: &str) -> Result<(Settings, Vec<String>)> {
        let notices = Arc::new(Mutex::new(Vec::new()));
        let heard = notices.clone();
        let events = Events::new(move |event| {
            if let Event::Notice(finding) = event {
                heard
                    .lock()
                    .unwrap()
                    .push(crate::report::describe(&[finding]));
            }
        });
        let mut settings = Settings::new(&HUB, None, None)?;
        Chart::read(Some(&InputFile {
            name: "v.yaml".into(),
            text: text.into(),
        }))?
        .merge_into(&mut settings, &events)?;
        Ok((settings, notices.lock().unwrap().clone()))
    }

    #[test]
    fn maps_merge_and_an_override_beats_the_registry() {
        let text = "images: {registry: mirror, tag: '', overrides: {workImage: mine:1}}\nresources: {requests: {cpu: 1}}\nreplica: 2";
        let (settings, notices) = merge(text).unwrap();
        assert_eq!(
            (
                settings.image("work").as_str(),
                settings.image("placement").as_str()
            ),
            ("mine:1", "mirror/placement:v1.3.1")
        );
        assert_eq!(
            settings.values["resources"],
            json!({"requests": {"cpu": 1, "memory": "16Mi"}})
        );
        insta::assert_snapshot!(notices.concat());
    }

    #[test]
    fn a_value_of_the_wrong_shape_is_named() {
        assert_eq!(
            merge("tolerations: {a: b}").err().unwrap().message,
            "In v.yaml, tolerations must be a list."
        );
        assert!(merge("- a list").is_err());
    }
}
