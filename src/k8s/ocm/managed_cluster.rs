//! A cluster's entry on its hub, and the certificate requests of its agent.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::json::Json;
use crate::k8s::Condition;

/// A cluster's entry on its hub.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ManagedCluster<'a>(pub &'a Value);

impl<'a> ManagedCluster<'a> {
    /// The label that puts a cluster in a set.
    pub const SET_LABEL: &'static str = "cluster.open-cluster-management.io/clusterset";
    /// Our annotation for the UID of the cluster's `kube-system`. Names are chosen by people, and may be used twice.
    pub const OWNER: &'static str = "hubwright/cluster-uid";
    /// Our annotation on an entry for which a second agent was approved while the first may have been working.
    pub const SHARED: &'static str = "hubwright/several-agents";
    /// Our annotation on an entry that `join` made for an agent that has its certificate, and so sends no request.
    pub const REJOINED: &'static str = "hubwright/rejoined";

    pub fn name(self) -> &'a str {
        self.0.name()
    }

    /// The identity of the cluster that it was marked as belonging to.
    pub fn owner(self) -> Option<&'a str> {
        self.0.annotation(Self::OWNER)
    }

    pub fn is_shared(self) -> bool {
        self.0.annotation(Self::SHARED).is_some()
    }

    pub fn is_rejoined(self) -> bool {
        self.0.annotation(Self::REJOINED).is_some()
    }

    pub fn set(self) -> Option<&'a str> {
        self.0.label(Self::SET_LABEL)
    }

    /// Whether the hub's administrator lets it in.
    pub fn is_accepted(self) -> bool {
        self.0.is_true("spec.hubAcceptsClient")
    }

    /// Absent until it is first accepted, and true once the hub has granted the agent its permissions.
    pub fn acceptance(self) -> Option<Condition<'a>> {
        Condition::of(self.0, "HubAcceptedManagedCluster")
    }

    pub fn has_permissions(self) -> bool {
        self.acceptance().is_some_and(Condition::is_true)
    }

    /// Whether it was let in once, and is not now. The conditions need not show that.
    pub fn is_denied(self) -> bool {
        !self.is_accepted() && (self.acceptance().is_some() || self.has_joined())
    }

    pub fn has_joined(self) -> bool {
        self.0.condition_is("ManagedClusterJoined", "True")
    }

    pub fn availability(self) -> Option<Condition<'a>> {
        Condition::of(self.0, "ManagedClusterConditionAvailable")
    }

    /// The hub's word, which stands for five missed heartbeats after the agent has gone.
    pub fn is_available(self) -> bool {
        self.availability().is_some_and(Condition::is_true)
    }

    /// The awsirsa driver registers without certificate requests.
    pub fn uses_csr(self) -> bool {
        self.0
            .annotation("agent.open-cluster-management.io/managed-cluster-arn")
            .is_none()
    }

    /// The CA bundles, in PEM, that its agent reported for the cluster's own API server.
    pub fn ca_bundles(self) -> impl Iterator<Item = Vec<u8>> {
        self.0
            .items("spec.managedClusterClientConfigs")
            .iter()
            .filter_map(|config| BASE64.decode(config.text("caBundle")).ok())
    }

    /// What the cluster says of itself, by name.
    pub fn claims(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let claims = self.0.items("status.clusterClaims").iter();
        claims.map(|claim| (claim.text("name"), claim.text("value")))
    }

    pub fn capacity(self, resource: &str) -> &'a str {
        self.0.at("status.capacity").text(resource)
    }

    pub fn kubernetes_version(self) -> &'a str {
        self.0.text("status.version.kubernetes")
    }

    /// When the agent last renewed this Lease.
    pub fn heartbeat(lease: &Value) -> Option<Timestamp> {
        lease.time("spec.renewTime")
    }

    /// How often the agent renews its Lease. It adds up to a quarter at random.
    pub fn heartbeat_period(self) -> SignedDuration {
        let seconds = self
            .0
            .int("spec.leaseDurationSeconds")
            .filter(|seconds| *seconds > 0);
        SignedDuration::from_secs(seconds.unwrap_or(60).min(i32::MAX.into()))
    }

    /// Whether the heartbeat after this one is overdue.
    pub fn has_missed_heartbeat(self, last: Timestamp, now: Timestamp) -> bool {
        now.duration_since(last) > self.heartbeat_period() * 3 / 2
    }
}

/// A CertificateSigningRequest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Csr<'a>(pub &'a Value);

impl<'a> Csr<'a> {
    pub const CLUSTER_LABEL: &'static str = "open-cluster-management.io/cluster-name";
    /// On the requests, and the works, that belong to an add-on.
    pub const ADDON_LABEL: &'static str = "open-cluster-management.io/addon-name";

    pub fn name(self) -> &'a str {
        self.0.name()
    }

    pub fn created(self) -> Option<Timestamp> {
        self.0.time("metadata.creationTimestamp")
    }

    /// Orders two requests, which timestamps of whole seconds cannot.
    pub fn revision(self) -> u128 {
        let version = self.0.text("metadata.resourceVersion");
        version.parse().unwrap_or_default()
    }

    /// Whether it comes from this cluster's agent. Its add-ons' requests carry the cluster's label too.
    pub fn is_from_agent_of(self, cluster: &str) -> bool {
        self.0.label(Self::CLUSTER_LABEL) == Some(cluster)
            && self.0.label(Self::ADDON_LABEL).is_none()
    }

    pub fn signer(self) -> &'a str {
        self.0.text("spec.signerName")
    }

    pub fn usages(self) -> impl Iterator<Item = &'a str> {
        self.0.texts("spec.usages")
    }

    /// The PKCS #10 request, in PEM.
    pub fn request(self) -> Option<Vec<u8>> {
        BASE64.decode(self.0.text("spec.request")).ok()
    }

    pub fn sender(self) -> &'a str {
        self.0.text("spec.username")
    }

    pub fn sender_groups(self) -> impl Iterator<Item = &'a str> {
        self.0.texts("spec.groups")
    }

    /// Whether it was sent with the token that has this credential ID.
    pub fn was_sent_with(self, credential_id: &str) -> bool {
        let extra = self.0.at("spec.extra");
        extra
            .get("authentication.kubernetes.io/credential-id")
            .is_some_and(|ids| ids.texts("").any(|id| id == credential_id))
    }

    pub fn is_approved(self) -> bool {
        self.0.condition("Approved").is_some() && self.0.condition("Failed").is_none()
    }

    pub fn is_denied(self) -> bool {
        self.0.condition("Denied").is_some()
    }

    pub fn is_pending(self) -> bool {
        ["Approved", "Denied", "Failed"]
            .iter()
            .all(|outcome| self.0.condition(outcome).is_none())
    }

    pub fn is_signed(self) -> bool {
        !self.0.text("status.certificate").is_empty()
    }
}
