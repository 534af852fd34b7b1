//! Installing an ordinary stack for one of clusteradm's commands, which ask nothing.

use serde_json::Value;

use crate::cli::source::{self, SourceArgs};
use crate::cli::{Session, changes};
use crate::cluster::Cluster;
use crate::failure::Result;
use crate::install::{self, Summary};
use crate::ocm::RunMode;
use crate::ocm::operator::Run;
use crate::render::{Purpose, Request};

pub(super) fn request_for(source: String, session: &Session) -> Request {
    SourceArgs::of(vec![source], false).request(Purpose::Install, session)
}

/// Returns its objects.
pub(super) async fn install(
    request: &Request,
    cluster: &Cluster,
    run: &Run,
    session: &Session,
) -> Result<Vec<Value>> {
    let stack = source::load(request, session, Some(cluster)).await?.stack;
    let objects = stack.objects().map(|object| object.value.clone()).collect();
    let mut options = run.install.clone();
    options.apply.no_wait = !run.wait;

    let mut prepared = install::prepare(cluster, stack, &options).await?;
    let summary = Summary::of(&prepared.plan);
    changes::guard_ocm(cluster, &summary).await?;
    match run.mode {
        RunMode::DryRun => summary.announce(cluster),
        RunMode::Write => prepared.apply(cluster).await?,
    }
    Ok(objects)
}
