//! What the hub's operator makes for a ClusterManager.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::gate;
use super::objects::{DOMAIN, account, definition, deployment, namespace, object};

pub(super) const NAMESPACE: &str = "open-cluster-management-hub";

// The operator cannot hand out a right that it lacks, so these roles put its own to the test.
const REGISTRATION_RULES: &str = "
    core namespaces,serviceaccounts,configmaps READ,create,update,delete
    core serviceaccounts/token create agent-registration-bootstrap
    core pods get
    core,events.k8s.io events create,update,patch
    apps replicasets get
    authentication.k8s.io tokenreviews create
    authorization.k8s.io subjectaccessreviews create
    certificates.k8s.io certificatesigningrequests READ,create
    certificates.k8s.io certificatesigningrequests/status,certificatesigningrequests/approval update
    certificates.k8s.io signers approve kubernetes.io/kube-apiserver-client
    coordination.k8s.io leases WRITE
    rbac.authorization.k8s.io clusterroles,roles,clusterrolebindings,rolebindings WRITE
    addon.ocm managedclusteraddons READ,delete
    cluster.ocm managedclusters READ,update,patch
    cluster.ocm managedclustersets WRITE
    cluster.ocm managedclusters/status,managedclustersets/status,managedclustersetbindings/status update,patch
    register.ocm managedclusters/clientcertificates renew
    register.ocm managedclusters/accept update
    work.ocm manifestworks WRITE,deletecollection,execute-as
    work.ocm manifestworkreplicasets READ,update,patch,delete,deletecollection
    work.ocm manifestworks/status,manifestworkreplicasets/status update,patch
    work.ocm manifestworkreplicasets/finalizers update";
const WEBHOOK_RULES: &str = "
    authorization.k8s.io subjectaccessreviews create
    flowcontrol.apiserver.k8s.io flowschemas,prioritylevelconfigurations READ";
const PLACEMENT_RULES: &str = "
    cluster.ocm managedclustersetbindings,placements,addonplacementscores READ
    cluster.ocm placementdecisions WRITE
    cluster.ocm placements/status,placementdecisions/status update,patch
    cluster.ocm placements/finalizers update";
const ADDON_RULES: &str = "
    addon.ocm managedclusteraddons WRITE
    addon.ocm clustermanagementaddons,addondeploymentconfigs,addontemplates READ
    addon.ocm managedclusteraddons/status,clustermanagementaddons/status update,patch
    addon.ocm managedclusteraddons/finalizers,clustermanagementaddons/finalizers update";

/// In the order of their deletion.
pub(super) fn definitions() -> Vec<Value> {
    vec![
        definition(
            "addon",
            "ManagedClusterAddOn",
            "Namespaced",
            &["v1alpha1", "v1beta1"],
        ),
        definition("work", "ManifestWork", "Namespaced", &["v1"]),
        definition("cluster", "ManagedCluster", "Cluster", &["v1"]),
        definition(
            "work",
            "ManifestWorkReplicaSet",
            "Namespaced",
            &["v1alpha1"],
        ),
        definition(
            "addon",
            "ClusterManagementAddOn",
            "Cluster",
            &["v1alpha1", "v1beta1"],
        ),
        definition(
            "addon",
            "AddOnDeploymentConfig",
            "Namespaced",
            &["v1alpha1", "v1beta1"],
        ),
        definition("addon", "AddOnTemplate", "Cluster", &["v1alpha1"]),
        definition("cluster", "ManagedClusterSet", "Cluster", &["v1beta2"]),
        definition(
            "cluster",
            "ManagedClusterSetBinding",
            "Namespaced",
            &["v1beta2"],
        ),
        definition("cluster", "Placement", "Namespaced", &["v1beta1"]),
        definition("cluster", "PlacementDecision", "Namespaced", &["v1beta1"]),
        definition(
            "cluster",
            "AddOnPlacementScore",
            "Namespaced",
            &["v1alpha1"],
        ),
    ]
}

pub(super) fn foundations(ca: &str) -> Vec<Value> {
    let bundle = object(
        "v1",
        "ConfigMap",
        NAMESPACE,
        "ca-bundle-configmap",
        json!({"data": {"ca-bundle.crt": ca}}),
    );
    let mut objects = vec![namespace(NAMESPACE), bundle];
    for (component, part, rules) in [
        ("registration", "controller", REGISTRATION_RULES),
        ("registration", "webhook", WEBHOOK_RULES),
        ("placement", "controller", PLACEMENT_RULES),
        ("addon-manager", "controller", ADDON_RULES),
    ] {
        let role = format!("cluster-manager-{component}:{part}");
        objects.extend(account(
            NAMESPACE,
            &format!("{component}-{part}-sa"),
            &role,
            rules,
        ));
    }
    for name in [
        "cluster-manager-registration-webhook",
        "cluster-manager-work-webhook",
    ] {
        let spec = json!({"selector": {"app": name}, "ports": [{"port": 9443}]});
        objects.push(object(
            "v1",
            "Service",
            NAMESPACE,
            name,
            json!({"spec": spec}),
        ));
    }
    objects
}

pub(super) fn deployments(manager: &Value) -> Vec<Value> {
    let add_ons = gate(
        manager,
        "addOnManagerConfiguration",
        "AddonManagement",
        true,
    );
    let replica_sets = gate(
        manager,
        "workConfiguration",
        "ManifestWorkReplicaSet",
        false,
    );
    let components = [
        ("registration-controller", "registration", true),
        ("registration-webhook", "registration", true),
        ("work-webhook", "work", true),
        ("placement-controller", "placement", true),
        ("addon-webhook", "addOnManager", true),
        ("addon-manager-controller", "addOnManager", add_ons),
        ("work-controller", "work", replica_sets),
    ];
    let make = |(component, image, _): (&str, &str, bool)| {
        let name = format!("cluster-manager-{component}");
        let app = if component.ends_with("controller") {
            format!("clustermanager-{component}")
        } else {
            name.clone()
        };
        deployment(
            NAMESPACE,
            &name,
            &app,
            &manager["spec"][format!("{image}ImagePullSpec")],
            1,
        )
    };
    components
        .into_iter()
        .filter(|(_, _, enabled)| *enabled)
        .map(make)
        .collect()
}

/// They fail closed, and the simulated pods behind them admit everything.
pub(super) fn webhooks(ca: &str) -> Vec<Value> {
    let make = |(kind, resource, role, group, server): (&str, &str, &str, &str, &str)| {
        let name = format!("{resource}{role}.admission.{group}.{DOMAIN}");
        let service = json!({"namespace": NAMESPACE, "name": format!("cluster-manager-{server}-webhook"), "port": 9443});
        let webhook = json!({
            "name": name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "clientConfig": {"caBundle": BASE64_STANDARD.encode(ca), "service": service},
            "rules": [{
                "operations": ["CREATE", "UPDATE"],
                "apiGroups": [format!("{group}.{DOMAIN}")],
                "apiVersions": ["*"],
                "resources": [format!("{resource}s")],
            }],
        });
        let kind = format!("{kind}WebhookConfiguration");
        object(
            "admissionregistration.k8s.io/v1",
            &kind,
            "",
            &name,
            json!({"webhooks": [webhook]}),
        )
    };
    let webhooks = [
        (
            "Validating",
            "managedcluster",
            "validators",
            "cluster",
            "registration",
        ),
        (
            "Mutating",
            "managedcluster",
            "mutators",
            "cluster",
            "registration",
        ),
        (
            "Validating",
            "managedclustersetbinding",
            "validators",
            "cluster",
            "registration",
        ),
        ("Validating", "manifestwork", "validators", "work", "work"),
    ];
    webhooks.map(make).into()
}
