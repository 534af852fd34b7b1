//! The kinds that Open Cluster Management defines.
