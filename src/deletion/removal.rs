//! The outcome of a decision: what goes, in which order, and what stays.

use std::fmt;

use super::DeleteTarget;
use crate::cluster::Resource;
use crate::finding::Finding;
use crate::manifest::ObjectKey;

#[derive(Clone, Default)]
pub(crate) struct Removal {
    /// These go before anything is applied, since they stand in the way of what replaces them.
    pub early: Vec<DeleteTarget>,
    /// Each phase must be gone before the next begins.
    pub phases: Vec<Vec<DeleteTarget>>,
    pub kept: Vec<Kept>,
    /// To be done before any deletion, or Kubernetes would delete PVCs that are to stay.
    pub detachments: Vec<Detachment>,
    pub warnings: Vec<Finding>,
}

#[derive(Clone, Debug)]
pub(crate) struct Kept {
    pub resource: Resource,
    pub key: ObjectKey,
    pub uid: String,
    pub reason: KeepReason,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KeepReason {
    /// Deleting it loses data, and takes `--purge`.
    Data,
    /// The source may be incomplete, for this reason.
    PartlyRead(String),
    /// This workload, pod or PVC still needs it.
    InUse(String),
    /// A namespace or CRD that would take these along.
    HoldsOthers(String),
    /// The namespace of the record, which must outlive what it lists.
    HoldsRecord,
    /// Another install shares it.
    Shared,
    /// This other installer has taken it.
    ManagedBy(String),
    /// A namespace that was there before.
    NotMadeByUs,
}

/// A change that keeps the garbage collector away from a PVC.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Detachment {
    /// Makes a StatefulSet's retention policy `Retain`. Its controller would otherwise own the PVCs again.
    RetainPvcs(ObjectKey),
    /// Removes a PVC's owner references.
    Disown(ObjectKey),
}

impl Removal {
    /// Everything that goes, in order.
    pub fn targets(&self) -> impl Iterator<Item = &DeleteTarget> {
        self.early.iter().chain(self.phases.iter().flatten())
    }

    /// The objects that stay for others, and only lose this install's mark.
    pub fn released(&self) -> impl Iterator<Item = &Kept> {
        self.kept.iter().filter(|kept| kept.reason.releases())
    }
}

impl KeepReason {
    /// Whether the object stops being this install's.
    pub fn releases(&self) -> bool {
        matches!(self, Self::Shared | Self::ManagedBy(_) | Self::NotMadeByUs)
    }

    /// Whether a later install should decide again.
    pub fn is_for_now(&self) -> bool {
        matches!(self, Self::PartlyRead(_) | Self::InUse(_))
    }
}

impl fmt::Display for KeepReason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data => write!(out, "deleting would lose data"),
            Self::PartlyRead(gap) => write!(out, "{gap}"),
            Self::InUse(consumer) => write!(out, "still needed by {consumer}"),
            Self::HoldsOthers(others) => write!(out, "as long as it also holds {others}"),
            Self::HoldsRecord => write!(out, "holds the record of what is kept"),
            Self::Shared => write!(out, "shared with another install"),
            Self::ManagedBy(installer) => write!(out, "now managed by {installer}"),
            Self::NotMadeByUs => write!(out, "was there before this install"),
        }
    }
}
