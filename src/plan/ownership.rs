//! Who keeps an object: us, a tool whose work we adopt, or another installer.

use serde_json::{Value, json};

use super::Owner;
use crate::cluster::{ApiError, FIELD_MANAGER};
use crate::manifest::Json;
use crate::release::marks;
use crate::stack::InstallId;
use crate::text;

/// They apply a whole manifest, as we do, so what they hold becomes ours.
const FOLDED: [&str; 4] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "clusteradm",
];

pub(crate) fn shared_manager(install: &InstallId) -> String {
    text::clip(&format!("{FIELD_MANAGER}/{install}"), 128)
}

/// The other hubwright install that has marked this object as its own.
pub(super) fn other_install(live: &Value, us: &InstallId) -> Option<InstallId> {
    let (namespace, name) = live.annotation(marks::OWNER)?.split_once('/')?;
    Some(InstallId {
        namespace: namespace.into(),
        name: name.into(),
    })
    .filter(|other| other != us)
}

/// The installer whose marks are on the live object and not in our own manifest.
pub(super) fn by_marks(live: &Value, ours: &Value) -> Option<Owner> {
    if live.annotation(marks::OWNER).is_some() {
        return None;
    }
    let mark = |key: &str| {
        live.annotation(key)
            .or(live.label(key))
            .filter(|_| ours.annotation(key).or(ours.label(key)).is_none())
    };
    let rancher = if live
        .annotation("objectset.rio.cattle.io/owner-gvk")
        .is_some_and(|kind| kind.contains("k3s.cattle.io"))
    {
        "the k3s add-on"
    } else {
        "Rancher's"
    };
    let known = [
        ("kustomize.toolkit.fluxcd.io/name", "Flux Kustomization"),
        ("helm.toolkit.fluxcd.io/name", "Flux HelmRelease"),
        ("argocd.argoproj.io/tracking-id", "Argo CD application"),
        ("argocd.argoproj.io/instance", "Argo CD application"),
        ("meta.helm.sh/release-name", "Helm release"),
        ("olm.owner", "OLM, for"),
        ("olm.managed", "OLM, marked"),
        ("objectset.rio.cattle.io/owner-name", rancher),
        ("kapp.k14s.io/app", "kapp application"),
        (
            "addonmanager.kubernetes.io/mode",
            "the cluster's add-on manager, in mode",
        ),
    ];
    let marked = known.into_iter().find_map(|(key, installer)| {
        let value = mark(key).filter(|value| *value != "EnsureExists")?;
        let name = value.split(':').next().unwrap_or(value);
        Some(Owner {
            name: format!("{installer} {name}"),
            sign: format!("{key}={value}"),
        })
    });
    marked.or_else(|| {
        let mut managers = live
            .items("metadata.managedFields")
            .iter()
            .filter(|entry| entry.text("subresource").is_empty());
        managers.find_map(|entry| {
            let manager = entry.text("manager");
            Some(Owner {
                name: installer_behind(manager)?.into(),
                sign: format!("field manager {manager}"),
            })
        })
    })
}

fn installer_behind(manager: &str) -> Option<&'static str> {
    match manager {
        "argocd-controller" | "argocd-application-controller" => Some("Argo CD"),
        "kustomize-controller" | "helm-controller" => Some("Flux"),
        _ if manager.starts_with("deploy@") => Some("a k3s add-on"),
        _ => None,
    }
}

/// Who holds the fields that an apply conflicts on, unless it is only tools that act by hand, whose edits are drift.
pub(super) fn by_conflict(conflict: &ApiError) -> Option<Owner> {
    let held = conflict.causes.iter().filter_map(|cause| {
        Some((
            cause.text("message").split('"').nth(1)?,
            cause.text("field"),
        ))
    });
    let by_hand = |manager: &str| {
        manager.starts_with("kubectl")
            || matches!(
                manager,
                FIELD_MANAGER | "clusteradm" | "oc" | "k9s" | "before-first-apply"
            )
    };
    let held: Vec<_> = held.filter(|(manager, _)| !by_hand(manager)).collect();
    let (manager, _) = held.first()?;
    let name = match manager.strip_prefix("hubwright/") {
        Some(install) => format!("the hubwright install {install}"),
        None => installer_behind(manager).unwrap_or(manager).to_owned(),
    };
    let fields = text::list(
        held.iter()
            .filter(|(holder, _)| holder == manager)
            .map(|(_, field)| field),
        3,
    );
    Some(Owner {
        name,
        sign: format!("field manager {manager} holds {fields}"),
    })
}

/// The `managedFields` with kubectl's and clusteradm's entries made ours, so that a field which our manifest lacks
/// is removed rather than left with an owner who never returns. `None` if there is nothing to fold.
pub(crate) fn folded(live: &Value) -> Option<Value> {
    let entries = live.items("metadata.managedFields");
    let is_folded = |entry: &Value| {
        FOLDED.contains(&entry.text("manager"))
            && entry.text("subresource").is_empty()
            && entry.api_version() == live.api_version()
    };
    if !entries.iter().any(is_folded)
        || entries
            .iter()
            .any(|entry| entry.text("manager") == FIELD_MANAGER)
    {
        return None;
    }
    let (theirs, mut others): (Vec<Value>, Vec<Value>) =
        entries.iter().cloned().partition(is_folded);
    let mut fields = json!({});
    theirs
        .iter()
        .for_each(|entry| unite(&mut fields, entry.at("fieldsV1")));
    others.push(json!({
        "manager": FIELD_MANAGER, "operation": "Apply", "apiVersion": live.api_version(),
        "fieldsType": "FieldsV1", "fieldsV1": fields,
    }));
    Some(others.into())
}

fn unite(into: &mut Value, fields: &Value) {
    for (key, nested) in fields.entries("") {
        unite(
            into.map_mut("").entry(key).or_insert_with(|| json!({})),
            nested,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn installers_are_known_by_marks_that_our_manifest_lacks() {
        let marked = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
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
            let live = marked(key, value);
            assert_eq!(by_marks(&live, &json!({})).unwrap().name, owner);
            assert_eq!(by_marks(&live, &live), None);
        }
    }

    #[test]
    fn an_edit_by_hand_is_drift_and_a_controllers_field_is_not() {
        let conflict = |manager: &str| {
            let mut error = ApiError::unanswered("");
            error.causes = vec![
                json!({"message": format!("conflict with \"{manager}\" using v1"), "field": ".data.a"}),
            ];
            by_conflict(&error)
        };
        assert_eq!(conflict("kubectl-edit"), None);
        assert_eq!(
            conflict("istiod").unwrap().sign,
            "field manager istiod holds .data.a"
        );
    }
}
