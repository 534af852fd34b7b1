//! Which kinds the cluster serves, and what people call them.

use serde_json::Value;

use super::resource::Resource;
use crate::failure::Failure;
use crate::manifest::Json;
use crate::text;

/// One version of one kind.
#[derive(Clone, Debug)]
pub(crate) struct Served {
    pub resource: Resource,
    pub verbs: Vec<String>,
    /// With the singular name, where that is not just the kind.
    pub short_names: Vec<String>,
}

/// What the server said that it serves.
#[derive(Clone, Debug, Default)]
pub(crate) struct Discovery {
    /// Every served version of every kind, the preferred one first.
    pub served: Vec<Served>,
    /// Registered but not answering, as `group/version`.
    pub stale: Vec<String>,
}

impl Discovery {
    fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.served.iter().map(|served| &served.resource)
    }

    pub fn exact(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.resources()
            .find(|resource| resource.serves(api_version, kind))
    }

    pub fn preferred(&self, group: &str, kind: &str) -> Option<&Resource> {
        self.resources()
            .find(|resource| resource.group == group && resource.kind == kind)
    }

    /// What kubectl understands by `deploy`, `Deployment`, `deployments.apps`, `deployments.v1.apps` or `sc.storage`.
    pub fn named(&self, word: &str) -> Option<&Resource> {
        let word = word.to_lowercase();
        let Some((name, qualifier)) = word.split_once('.') else {
            return self.find(&word, |_| true);
        };
        let (version, group) = qualifier.split_once('.').unwrap_or((qualifier, ""));

        self.find(name, |resource| resource.group == qualifier)
            .or_else(|| {
                self.find(name, |resource| {
                    resource.version == version && resource.group == group
                })
            })
            .or_else(|| {
                self.find(name, |resource| {
                    resource.group.split('.').next() == Some(qualifier)
                })
            })
    }

    /// For when `named` finds nothing. The advice is given unless the word looks like a typo.
    pub fn no_such_kind(&self, word: &str, advice: &str) -> Failure {
        let message = if self.stale.is_empty() {
            format!("The cluster has no kind named {word}.")
        } else {
            let silent = text::list(&self.stale, 3);
            format!(
                "The cluster has no kind named {word}, unless it is in an API that does not answer: {silent}."
            )
        };

        let name = word.split('.').next().unwrap_or(word);
        let plurals = self.listable().map(|resource| &*resource.plural);
        let fix = match text::closest(name, plurals) {
            Some(likely) => format!("Did you mean {likely}?"),
            None => advice.to_owned(),
        };
        Failure::bad_input(message).fix(fix)
    }

    /// A real name comes before another kind's short one.
    fn find(&self, name: &str, fits: impl Fn(&Resource) -> bool) -> Option<&Resource> {
        let mut candidates = self.served.iter().filter(|served| fits(&served.resource));
        let by_name = candidates.clone().find(|served| {
            served.resource.plural == name || served.resource.kind.eq_ignore_ascii_case(name)
        });
        by_name
            .or_else(|| candidates.find(|served| served.short_names.iter().any(|it| it == name)))
            .map(|served| &served.resource)
    }

    /// The preferred version of each kind that can be listed.
    pub fn listable(&self) -> impl Iterator<Item = &Resource> {
        let mut seen = std::collections::HashSet::new();
        self.served
            .iter()
            .filter(move |served| seen.insert((&served.resource.group, &served.resource.kind)))
            .filter(|served| served.verbs.iter().any(|verb| verb == "list"))
            .map(|served| &served.resource)
    }

    fn add(&mut self, resource: Resource, entry: &Value, singular: &str) {
        let mut short_names: Vec<_> = entry.texts("shortNames").map(str::to_owned).collect();
        if !singular.is_empty() && !resource.kind.eq_ignore_ascii_case(singular) {
            short_names.push(singular.to_owned());
        }
        self.served.push(Served {
            resource,
            verbs: entry.texts("verbs").map(str::to_owned).collect(),
            short_names,
        });
    }

    /// Reads an `APIGroupDiscoveryList`.
    pub(super) fn add_aggregated(&mut self, document: &Value) {
        for group in document.items("items") {
            for served in group.items("versions") {
                let version = served.text("version");
                if served.text("freshness") == "Stale" {
                    self.stale.push(format!("{}/{version}", group.name()));
                }
                for entry in served.items("resources") {
                    let kind = entry.text("responseKind.kind");
                    let plural = entry.text("resource");
                    let resource = Resource {
                        namespaced: entry.text("scope") == "Namespaced",
                        ..Resource::new(group.name(), version, kind, plural)
                    };
                    self.add(resource, entry, entry.text("singularResource"));
                }
            }
        }
    }

    /// Reads an `APIResourceList`, leaving out subresources.
    pub(super) fn add_group(&mut self, group: &str, version: &str, list: &Value) {
        for entry in list.items("resources") {
            let plural = entry.text("name");
            if !plural.contains('/') {
                let resource = Resource {
                    namespaced: entry.is_true("namespaced"),
                    ..Resource::new(group, version, entry.kind(), plural)
                };
                self.add(resource, entry, entry.text("singularName"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kind_is_not_called_absent_while_an_api_is_silent() {
        let mut discovery = Discovery::default();
        assert_eq!(
            discovery.no_such_kind("box", "").message,
            "The cluster has no kind named box."
        );
        discovery.stale.push("b.example.org/v1".into());
        assert!(
            discovery
                .no_such_kind("box", "")
                .message
                .ends_with("does not answer: b.example.org/v1.")
        );
    }

    #[test]
    fn kinds_are_spelt_as_for_kubectl() {
        let mut discovery = Discovery::default();
        for (group, version, kind, plural, singular, short) in [
            ("", "v1", "Pod", "pods", "pod", "po"),
            ("apps", "v1", "Deployment", "deployments", "", "deploy"),
            ("a.example.org", "v2", "Thing", "things", "item", "box"),
            ("a.example.org", "v1", "Thing", "things", "item", "box"),
            ("b.example.org", "v1", "Box", "boxes", "box", "bx"),
        ] {
            let entry = json!({"kind": kind, "name": plural, "singularName": singular, "shortNames": [short]});
            discovery.add_group(group, version, &json!({"resources": [entry]}));
        }

        for (word, expected) in [
            ("PO", Some("v1")),
            ("pods.v1.", Some("v1")),
            ("Deployment.apps", Some("apps/v1")),
            ("deploy.v1.apps", Some("apps/v1")),
            ("deployments.v2.apps", None),
            ("item", Some("a.example.org/v2")),
            ("things.a", Some("a.example.org/v2")),
            ("things.a.example", None),
            ("Thing.v1.a.example.org", Some("a.example.org/v1")),
            ("box", Some("b.example.org/v1")),
        ] {
            let found = discovery.named(word).map(Resource::api_version);
            assert_eq!(found.as_deref(), expected, "{word}");
        }
    }
}
