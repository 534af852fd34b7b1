//! The rules for OCM's resources.
