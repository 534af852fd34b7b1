//! The hub's registration controller.

use serde_json::{Value, json};

use super::hub_objects::NAMESPACE;
use super::objects::{DOMAIN, condition, namespace, object, report, role_for, set_finalizers};
use super::operator::write;
use super::{World, gate};
use crate::api::{Answer, Api, unless_code};
use crate::wait::{self, is_deleted, items, name_of, namespace_of, now, text};

const FINALIZERS: &[&str] = &[
    "cluster.open-cluster-management.io/resource-cleanup",
    "cluster.open-cluster-management.io/api-resource-cleanup",
];
const SET_LABEL: &str = "cluster.open-cluster-management.io/clusterset";
const AUTO_ACCEPTED: &str = "open-cluster-management.io/automatically-accepted-on";
const ACCEPTED: &str = "HubAcceptedManagedCluster";
const SECTION: &str = "registrationConfiguration";

pub(super) fn round(world: &World) -> Answer<()> {
    if !world.is_running(NAMESPACE, "cluster-manager-registration-controller") {
        return Ok(());
    }
    let api = &world.admin;
    let manager = api
        .try_list("ClusterManager", "")?
        .pop()
        .unwrap_or_default();
    if gate(&manager, SECTION, "DefaultClusterSet", true) && !is_deleted(&manager) {
        add_default_sets(api)?;
    }
    if gate(&manager, SECTION, "ManagedClusterAutoApproval", false) {
        approve_requests(api, &manager)?;
    }
    let results: Vec<_> = api
        .try_list("ManagedCluster", "")?
        .iter()
        .map(|found| reconcile(api, &manager, found))
        .collect();
    results.into_iter().collect()
}

fn reconcile(api: &Api, manager: &Value, cluster: &Value) -> Answer<()> {
    let name = name_of(cluster);
    if is_deleted(cluster) {
        return clean_up(api, cluster);
    }
    if set_finalizers(api, cluster, FINALIZERS, true)? {
        return Ok(());
    }
    if gate(manager, SECTION, "DefaultClusterSet", true)
        && cluster["metadata"]["labels"][SET_LABEL].is_null()
    {
        return api
            .try_patch(
                "ManagedCluster",
                "",
                name,
                &json!({"metadata": {"labels": {SET_LABEL: "default"}}}),
            )
            .map(drop);
    }
    let was_auto_accepted = !cluster["metadata"]["annotations"][AUTO_ACCEPTED].is_null();
    if gate(manager, SECTION, "ManagedClusterAutoApproval", false) && !was_auto_accepted {
        let patch = json!({"metadata": {"annotations": {AUTO_ACCEPTED: now()}}, "spec": {"hubAcceptsClient": true}});
        return api.try_patch("ManagedCluster", "", name, &patch).map(drop);
    }
    let accepted = match (
        cluster["spec"]["hubAcceptsClient"] == true,
        wait::condition(cluster, ACCEPTED) == Some("True"),
    ) {
        (true, false) => {
            agent_rights(name)
                .iter()
                .chain([&namespace(name)])
                .try_for_each(|object| write(api, object))?;
            condition(
                ACCEPTED,
                true,
                "HubClusterAdminAccepted",
                "Accepted by hub cluster admin",
            )
        }
        (false, true) => {
            revoke(api, name)?;
            condition(
                ACCEPTED,
                false,
                "HubClusterAdminDenied",
                "Denied by hub cluster admin",
            )
        }
        _ => return Ok(()),
    };
    report(api, cluster, vec![accepted], json!({}))
}

fn agent_rights(cluster: &str) -> [Value; 2] {
    let group =
        json!({"kind": "Group", "name": format!("system:open-cluster-management:{cluster}")});
    let rules =
        format!("cluster.ocm managedclusters,managedclusters/status READ,update,patch {cluster}");
    role_for(
        group,
        &format!("open-cluster-management:managedcluster:{cluster}"),
        &rules,
    )
}

fn revoke(api: &Api, cluster: &str) -> Answer<()> {
    agent_rights(cluster)
        .iter()
        .try_for_each(|object| api.try_delete(text(&object["kind"]), "", name_of(object)))
}

fn clean_up(api: &Api, cluster: &Value) -> Answer<()> {
    for kind in ["ManagedClusterAddOn", "ManifestWork"] {
        let left = unless_code(404, api.try_list(kind, name_of(cluster)))?.unwrap_or_default();
        if !left.is_empty() {
            return left.iter().try_for_each(|object| {
                api.try_delete(kind, namespace_of(object), name_of(object))
            });
        }
    }
    revoke(api, name_of(cluster))?;
    set_finalizers(api, cluster, FINALIZERS, false).map(drop)
}

fn add_default_sets(api: &Api) -> Answer<()> {
    let present = api.try_list("ManagedClusterSet", "")?;
    for (name, selector) in [
        (
            "default",
            json!({"selectorType": "ExclusiveClusterSetLabel"}),
        ),
        (
            "global",
            json!({"selectorType": "LabelSelector", "labelSelector": {}}),
        ),
    ] {
        if !present.iter().any(|set| name_of(set) == name) {
            let fields = json!({"spec": {"clusterSelector": selector}});
            api.try_create(&object(
                &format!("cluster.{DOMAIN}/v1beta2"),
                "ManagedClusterSet",
                "",
                name,
                fields,
            ))?;
        }
    }
    Ok(())
}

fn approve_requests(api: &Api, manager: &Value) -> Answer<()> {
    let configuration = &manager["spec"][SECTION];
    let drivers = items(&configuration["registrationDrivers"]).iter();
    let mut lists = drivers.map(|driver| items(&driver["csr"]["autoApprovedIdentities"]));
    let users = lists
        .find(|list| !list.is_empty())
        .unwrap_or(items(&configuration["autoApproveUsers"]));
    for mut request in api.try_list("CertificateSigningRequest", "")? {
        if users.contains(&request["spec"]["username"]) && request["status"]["conditions"].is_null()
        {
            let message =
                "Auto approving Managed cluster agent certificate after SubjectAccessReview.";
            request["status"]["conditions"] = json!([condition(
                "Approved",
                true,
                "AutoApprovedByHubCSRApprovingController",
                message
            )]);
            let path = api.path(
                "CertificateSigningRequest",
                "",
                &format!("{}/approval", name_of(&request)),
            )?;
            api.request("PUT", &path, Some(&request))?;
        }
    }
    Ok(())
}
