//! Who manages an object and its fields: we, a person, a controller, or another installer.

use serde_json::Value;

use super::helm;
use crate::cluster::{ApiError, FIELD_MANAGER};
use crate::k8s::FieldManager;
use crate::manifest::Json;
use crate::release::marks;
use crate::stack::InstallId;
use crate::text;

/// The server's name for whoever wrote an object before it tracked managers.
pub(super) const UNTRACKED: &str = "before-first-apply";
const RANCHER_OWNER: &str = "objectset.rio.cattle.io/owner-name";

/// The labels and annotations by which installers mark their objects. These drive Helm releases too.
const GITOPS_MARKS: [(&str, &str); 4] = [
    ("kustomize.toolkit.fluxcd.io/name", "Flux Kustomization"),
    ("helm.toolkit.fluxcd.io/name", "Flux HelmRelease"),
    ("argocd.argoproj.io/tracking-id", "Argo CD application"),
    ("argocd.argoproj.io/instance", "Argo CD application"),
];
const OTHER_MARKS: [(&str, &str); 6] = [
    (helm::RELEASE_NAME, "Helm release"),
    ("olm.owner", "OLM, for"),
    ("olm.managed", "OLM, marked"),
    (RANCHER_OWNER, "Rancher's"),
    ("kapp.k14s.io/app", "kapp application"),
    (
        "addonmanager.kubernetes.io/mode",
        "the cluster's add-on manager, in mode",
    ),
];

/// Field managers of tools that a person runs, beside kubectl. A browser is `Mozilla`, and Lens is `node-fetch`.
const HAND_TOOLS: [&str; 6] = [
    "clusteradm",
    "curl",
    "dashboard",
    "headlamp",
    "Mozilla",
    "node-fetch",
];

/// Someone else who manages an object, or a field that we would change.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Owner {
    /// In words, such as `Helm release shop/web` or `the k3s add-on metrics-apiservice`.
    pub name: String,
    /// The label, annotation or field manager that shows it.
    pub sign: String,
}

/// The field manager with which an install applies the objects that it shares with others.
pub(crate) fn shared_manager(install: &InstallId) -> String {
    text::clip(&format!("{FIELD_MANAGER}/{install}"), 128)
}

/// The other hubwright install that has marked this object as its own.
pub(super) fn other_install(live: &Value, us: &InstallId) -> Option<InstallId> {
    let (namespace, name) = live.annotation(marks::OWNER)?.split_once('/')?;
    let marked = InstallId {
        namespace: namespace.into(),
        name: name.into(),
    };
    (marked != *us).then_some(marked)
}

/// The installer whose marks are on the live object and not in our own manifest.
pub(super) fn by_marks(live: &Value, manifest: &Value) -> Option<Owner> {
    if live.annotation(marks::OWNER).is_none() {
        return first_mark(&GITOPS_MARKS, live, manifest)
            .or_else(|| first_mark(&OTHER_MARKS, live, manifest))
            .or_else(|| by_field_manager(live));
    }
    // Flux or Argo CD may have come to drive the release that we made.
    manifest.annotation(helm::RELEASE_NAME)?;
    first_mark(&GITOPS_MARKS, live, manifest)
}

fn first_mark(known: &[(&str, &str)], live: &Value, manifest: &Value) -> Option<Owner> {
    for &(key, installer) in known {
        let Some(value) = mark(live, key) else {
            continue;
        };
        let is_ours = if key == helm::RELEASE_NAME {
            helm::is_same_release(live, manifest)
        } else {
            mark(manifest, key).is_some()
        };
        if is_ours || value == "EnsureExists" {
            continue;
        }

        let installer = if key == RANCHER_OWNER && is_k3s_add_on(live) {
            "the k3s add-on"
        } else {
            installer
        };
        let name = value.split(':').next().unwrap_or(value);
        return Some(Owner {
            name: format!("{installer} {name}"),
            sign: format!("{key}={value}"),
        });
    }
    None
}

fn by_field_manager(live: &Value) -> Option<Owner> {
    let mut managers = FieldManager::all(live).filter(|manager| subresource(*manager).is_empty());
    managers.find_map(|manager| {
        Some(Owner {
            name: installer_behind(manager.name())?.into(),
            sign: format!("field manager {}", manager.name()),
        })
    })
}

fn mark<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object.annotation(key).or(object.label(key))
}

fn is_k3s_add_on(live: &Value) -> bool {
    live.annotation("objectset.rio.cattle.io/owner-gvk")
        .is_some_and(|kind| kind.contains("k3s.cattle.io"))
}

/// The installer that runs in a cluster and writes as this field manager.
pub(super) fn installer_behind(manager: &str) -> Option<&'static str> {
    match manager {
        "argocd-controller" | "argocd-application-controller" => Some("Argo CD"),
        "kustomize-controller" | "helm-controller" => Some("Flux"),
        _ if manager.starts_with("deploy@") => Some("a k3s add-on"),
        _ => None,
    }
}

/// Whether this field manager is a tool that a person runs. What it changes is drift.
pub(super) fn is_by_hand(manager: &str) -> bool {
    manager.starts_with("kubectl")
        || matches!(manager, "oc" | "k9s")
        || HAND_TOOLS.contains(&manager)
}

/// `status` or `scale`; empty for a write to the object itself.
pub(super) fn subresource(manager: FieldManager<'_>) -> &str {
    manager.0.text("subresource")
}

/// Whether this field manager has set the replicas through the `scale` subresource.
pub(super) fn has_scaled(live: &Value, name: &str) -> bool {
    FieldManager::all(live).any(|manager| manager.name() == name && subresource(manager) == "scale")
}

/// Whether this is the entry that a server-side apply by `name` replaces.
pub(super) fn is_apply_by(manager: FieldManager<'_>, name: &str) -> bool {
    manager.name() == name
        && manager.0.text("operation") == "Apply"
        && subresource(manager).is_empty()
}

/// Who holds the fields that an apply conflicts on. Drift does not count, nor what `may_take` allows, given the
/// manager and the field.
pub(super) fn by_conflict(
    conflict: &ApiError,
    may_take: impl Fn(&str, &str) -> bool,
) -> Option<Owner> {
    let mut held = Vec::new();
    for cause in &conflict.causes {
        let field = cause.text("field");
        let Some(manager) = cause.text("message").split('"').nth(1) else {
            continue;
        };
        let is_drift = is_by_hand(manager) || matches!(manager, FIELD_MANAGER | UNTRACKED);
        if !is_drift && !may_take(manager, field) {
            held.push((manager, field));
        }
    }

    let (manager, _) = held.first()?;
    let name = match manager.strip_prefix("hubwright/") {
        Some(install) => format!("the hubwright install {install}"),
        None => installer_behind(manager).unwrap_or(manager).to_owned(),
    };
    let theirs = held.iter().filter(|(holder, _)| holder == manager);
    let fields = text::list(theirs.map(|(_, field)| field), 3);
    Some(Owner {
        name,
        sign: format!("field manager {manager} holds {fields}"),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn installers_are_known_by_marks_that_our_manifest_lacks() {
        for (key, value, owner) in [
            ("meta.helm.sh/release-name", "web", "Helm release web"),
            (
                "argocd.argoproj.io/tracking-id",
                "shop:apps/Deployment:a/b",
                "Argo CD application shop",
            ),
            (
                "kustomize.toolkit.fluxcd.io/name",
                "infra",
                "Flux Kustomization infra",
            ),
        ] {
            let live = json!({"metadata": {"annotations": {key: value}}});
            assert_eq!(by_marks(&live, &json!({})).unwrap().name, owner);
            assert_eq!(by_marks(&live, &live), None);
        }
    }

    fn owner_in_conflict_with(manager: &str) -> Option<Owner> {
        let message = format!("conflict with \"{manager}\" using v1");
        let mut error = ApiError::unanswered("");
        error.causes = vec![json!({"message": message, "field": ".data.a"})];
        by_conflict(&error, |_, _| false)
    }

    #[test]
    fn an_edit_by_hand_is_drift_and_a_controllers_field_is_not() {
        assert_eq!(owner_in_conflict_with("kubectl-edit"), None);
        assert_eq!(
            owner_in_conflict_with("istiod").unwrap().sign,
            "field manager istiod holds .data.a"
        );
    }
}
