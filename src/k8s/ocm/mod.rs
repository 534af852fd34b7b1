//! Views of Open Cluster Management's resources.
