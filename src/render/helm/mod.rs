//! Helm charts. The `helm` program downloads and renders them, and never writes to the cluster.

mod api_view;
mod chart;
mod pack;
mod program;
mod pull;
mod template;
mod workspace;

pub(super) use chart::{CHART_FILE, Chart, RENDERED, Release, is_hook, is_in_crds_folder};
pub(super) use program::Helm;
pub(crate) use program::RepositoryAccess;
pub(super) use pull::RemoteChart;
