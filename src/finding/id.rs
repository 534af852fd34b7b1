//! The id of every finding. Scripts match on these, so none is ever renamed or removed.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! finding_ids {
    ($($variant:ident = $text:literal,)*) => {
        /// Printed in brackets, given as `id` in JSON, and a heading in `docs/findings.md`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub(crate) enum FindingId {
            $(#[serde(rename = $text)] $variant,)*
        }

        impl FindingId {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

finding_ids! {
    // Connecting and running
    KubeconfigMissing = "kubeconfig-missing",
    KubeconfigInvalid = "kubeconfig-invalid",
    ContextUnknown = "context-unknown",
    ClusterUnreachable = "cluster-unreachable",
    CertificateUntrusted = "certificate-untrusted",
    LoginRefused = "login-refused",
    CredentialPluginFailed = "credential-plugin-failed",
    ControlPlaneDown = "control-plane-down",
    RequestRefused = "request-refused",
    ApplyRefused = "apply-refused",
    ServerWarning = "server-warning",
    NotVerified = "not-verified",
    InstallLocked = "install-locked",
    RecordTooNew = "record-too-new",
    RecordUnreadable = "record-unreadable",
    DataKept = "data-kept",
    ObjectMissing = "object-missing",
    RunUnfinished = "run-unfinished",

    // Sources and bundles
    DuplicateKey = "duplicate-key",
    DuplicateObject = "duplicate-object",
    StrayFile = "stray-file",
    HookNotRun = "hook-not-run",
    SecretsHidden = "secrets-hidden",
    DownloadFailed = "download-failed",
    DigestMismatch = "digest-mismatch",
    ProgramMissing = "program-missing",
    RenderFailed = "render-failed",
    AmbiguousValue = "ambiguous-value",
    ValuesReused = "values-reused",

    // Packages
    PackageDamaged = "package-damaged",
    PackageTooNew = "package-too-new",
    SignatureInvalid = "signature-invalid",
    SignatureUnchecked = "signature-unchecked",
    PullFailed = "pull-failed",
    PushFailed = "push-failed",
    LayersMissing = "layers-missing",
    TagMoved = "tag-moved",
    DiskFull = "disk-full",
    ImageNotPackaged = "image-not-packaged",
    PlatformNotPackaged = "platform-not-packaged",

    // Preflight
    UnknownField = "unknown-field",
    MisplacedField = "misplaced-field",
    WrongType = "wrong-type",
    DuplicateEntry = "duplicate-entry",
    InvalidValue = "invalid-value",
    MountWithoutVolume = "mount-without-volume",
    SelectorMismatch = "selector-mismatch",
    Placeholder = "placeholder",
    FloatingTag = "floating-tag",
    BindingNamespace = "binding-namespace",
    ApiRemoved = "api-removed",
    KindNotServed = "kind-not-served",
    ApiServiceDown = "api-service-down",
    KubernetesTooOld = "kubernetes-too-old",
    NamespaceMissing = "namespace-missing",
    BeingDeleted = "being-deleted",
    RightsMissing = "rights-missing",
    KeptByAnother = "kept-by-another",
    InvalidObject = "invalid-object",
    ImmutableField = "immutable-field",
    PolicyDenied = "policy-denied",
    WebhookDown = "webhook-down",
    PodSecurity = "pod-security",
    QuotaExceeded = "quota-exceeded",
    LimitRange = "limit-range",
    NoNodeFits = "no-node-fits",
    TooFewNodes = "too-few-nodes",
    NoStorageClass = "no-storage-class",
    NoVolume = "no-volume",
    ReferenceMissing = "reference-missing",
    ImageMissing = "image-missing",
    ImageArchitecture = "image-architecture",
    RequirementUnmet = "requirement-unmet",
    VendorCheck = "vendor-check",
    CheckNotRun = "check-not-run",

    // Diagnosis
    AccountMissing = "account-missing",
    ClassMissing = "class-missing",
    ControllersDown = "controllers-down",
    SchedulerMissing = "scheduler-missing",
    SchedulingGate = "scheduling-gate",
    NodeNotReady = "node-not-ready",
    ClaimMissing = "claim-missing",
    ClaimUnbound = "claim-unbound",
    ImageInvalid = "image-invalid",
    ImageDenied = "image-denied",
    ImageRateLimited = "image-rate-limited",
    RegistryUnreachable = "registry-unreachable",
    ImagePullFailed = "image-pull-failed",
    ImageStillPulling = "image-still-pulling",
    ConfigMissing = "config-missing",
    KeyMissing = "key-missing",
    MountFailed = "mount-failed",
    PodNetwork = "pod-network",
    SandboxFailed = "sandbox-failed",
    PodRejected = "pod-rejected",
    CannotStart = "cannot-start",
    HookFailed = "hook-failed",
    ContainerCrashed = "container-crashed",
    ContainerExits = "container-exits",
    VariableMissing = "variable-missing",
    OutOfMemory = "out-of-memory",
    PodEvicted = "pod-evicted",
    ProbeFailing = "probe-failing",
    ReadinessGate = "readiness-gate",
    InitBlocked = "init-blocked",
    SidecarHoldsJob = "sidecar-holds-job",
    JobFailed = "job-failed",
    RolloutPaused = "rollout-paused",
    RolloutStuck = "rollout-stuck",
    ServiceMissing = "service-missing",
    ServiceNoEndpoints = "service-no-endpoints",
    ServiceWrongPort = "service-wrong-port",
    DnsDown = "dns-down",
    LoadBalancerPending = "load-balancer-pending",
    WebhookUntrusted = "webhook-untrusted",
    OperatorForbidden = "operator-forbidden",
    OperatorError = "operator-error",
    OperatorMissing = "operator-missing",
    OperatorStopped = "operator-stopped",
    OperatorNotLeader = "operator-not-leader",
    ResourceFailing = "resource-failing",
    FinalizerStuck = "finalizer-stuck",
    DeletionBlocked = "deletion-blocked",
    CauseUnknown = "cause-unknown",
    HubUnreachable = "hub-unreachable",
    HubCaWrong = "hub-ca-wrong",
    HubTokenRefused = "hub-token-refused",
    HubBootstrapMissing = "hub-bootstrap-missing",
    HubBootstrapForbidden = "hub-bootstrap-forbidden",
    HubCredentialsBroken = "hub-credentials-broken",
    WaitingForAccept = "waiting-for-accept",
    ClusterDenied = "cluster-denied",
    ClusterSilent = "cluster-silent",
    ManagedKubeconfigUnusable = "managed-kubeconfig-unusable",
    FeatureGateUnknown = "feature-gate-unknown",
    WebhookBlocksItself = "webhook-blocks-itself",

    // Open Cluster Management
    NotAHub = "not-a-hub",
    HubTokenMissing = "hub-token-missing",
    HubTokenLifetime = "hub-token-lifetime",
    HubCaUnverified = "hub-ca-unverified",
    ClusterInfoMissing = "cluster-info-missing",
    JoinedElsewhere = "joined-elsewhere",
    ClusterNameTaken = "cluster-name-taken",
    CsrMissing = "csr-missing",
    CsrUnfit = "csr-unfit",
    CsrRivals = "csr-rivals",
    ClusterFailed = "cluster-failed",
    ClusterInUse = "cluster-in-use",
    HubInUse = "hub-in-use",
    KlusterletMissing = "klusterlet-missing",
    ClustersetBound = "clusterset-bound",
    OcmDowngrade = "ocm-downgrade",
    OcmValueIgnored = "ocm-value-ignored",
    OcmNamespaceKept = "ocm-namespace-kept",
    HubHasWorks = "hub-has-works",
    HubEntryKept = "hub-entry-kept",
    OcmNamespaceShared = "ocm-namespace-shared",
    OcmDeletedAlong = "ocm-deleted-along",
    WorkObjectsDeleted = "work-objects-deleted",
    WorkAbandoned = "work-abandoned",
    WorkKept = "work-kept",
    WorkOwned = "work-owned",
    WorkNotApplied = "work-not-applied",
    WorkAwaitsAgent = "work-awaits-agent",
    PlacementUnsatisfied = "placement-unsatisfied",
    PlacementFollowed = "placement-followed",
    AddonPlaced = "addon-placed",
    FeatureGateOff = "feature-gate-off",

    // Fleets
    ClusterNotReached = "cluster-not-reached",
    ClusterNotChosen = "cluster-not-chosen",
    ClusterValuesMissing = "cluster-values-missing",
    CatchUpLeft = "catch-up-left",
    RunnerFailed = "runner-failed",

    // Upgrading, deleting and going back
    AnotherStack = "another-stack",
    PruneSkipped = "prune-skipped",
    StillNeeded = "still-needed",
    SecretWouldChange = "secret-would-change",
    RecreateLosesData = "recreate-loses-data",
    ScaleDownLosesData = "scale-down-loses-data",
    AddedByHand = "added-by-hand",
    LeftToController = "left-to-controller",
    RestartNeeded = "restart-needed",
    HistoryNotStored = "history-not-stored",
    RevisionUnreadable = "revision-unreadable",
    NotUndone = "not-undone",
    RolledBack = "rolled-back",
    RollbackFailed = "rollback-failed",
    HelmReleaseStays = "helm-release-stays",
    HelmReleasePending = "helm-release-pending",
}

impl fmt::Display for FindingId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

/// Tests name an id as scripts do.
#[cfg(test)]
impl PartialEq<&str> for FindingId {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == *text
    }
}

#[cfg(test)]
mod tests {
    use super::FindingId;

    #[test]
    fn the_docs_have_one_section_for_each_id() {
        let mut documented = Vec::new();
        for section in include_str!("../../docs/findings.md")
            .split("\n### ")
            .skip(1)
        {
            let (id, words) = section.split_once('\n').unwrap();
            assert!(
                !words.trim().is_empty() && !words.trim_start().starts_with('#'),
                "{id} has no text"
            );
            documented.push(id);
        }
        let mut ids: Vec<&str> = FindingId::ALL.iter().map(|id| id.as_str()).collect();
        documented.sort_unstable();
        ids.sort_unstable();
        assert_eq!(documented, ids);
    }

    #[test]
    fn a_snapshot_shows_each_id_as_it_is_printed() {
        let pattern = concat!(env!("CARGO_MANIFEST_DIR"), "/[st]*[cs]/**/*.snap");
        let files = glob::glob(pattern)
            .unwrap()
            .map(|file| std::fs::read_to_string(file.unwrap()).unwrap());
        let snapshots: String = files.collect();

        let mut unseen = FindingId::ALL.to_vec();
        unseen.retain(|id| !snapshots.contains(&format!("[{id}]")));
        assert!(unseen.is_empty(), "no test provokes {unseen:?}");
    }
}
