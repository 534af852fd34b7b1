//! Every check, gathered from the lists in the folders.

use futures::future::join_all;

use super::check::{Check, Outcome};
use super::context::{CheckContext, PlanCheck};
use super::pods::PodCheck;
use super::pods::workload::Workload;
use super::{cluster, files, images, pods, requirements};

const IMAGES: PodCheck = PodCheck {
    check: Check::IMAGES,
    run: |context, workloads| Box::pin(images::check(context, workloads)),
};

/// The checks that work from one another's answers, or that must come first, and so are called by
/// name.
const CALLED_BY_NAME: [Check; 8] = [
    files::LOADING,
    files::FIELDS,
    files::PODS,
    cluster::version::CHECK,
    cluster::terminating::CHECK,
    Check::OWNERS,
    Check::DRY_RUN,
    images::packaged::CHECK,
];

fn plan_checks() -> impl Iterator<Item = &'static PlanCheck> {
    cluster::CHECKS.iter().chain(requirements::CHECKS)
}

fn pod_checks() -> impl Iterator<Item = &'static PodCheck> {
    pods::CHECKS.iter().chain([&IMAGES])
}

pub(super) fn every_check() -> impl Iterator<Item = Check> {
    CALLED_BY_NAME
        .into_iter()
        .chain(files::CHECKS.iter().map(|listed| listed.check))
        .chain(plan_checks().map(|listed| listed.check))
        .chain(pod_checks().map(|listed| listed.check))
}

/// A skipped check is never started, so it sends no request.
pub(super) async fn run_plan_checks(context: &CheckContext<'_>) -> Vec<(Check, Outcome)> {
    let wanted = plan_checks().filter(|listed| !context.skips.check(listed.check));
    join_all(wanted.map(async |listed| (listed.check, (listed.run)(context).await))).await
}

pub(super) async fn run_pod_checks(
    context: &CheckContext<'_>,
    workloads: &[Workload<'_>],
) -> Vec<(Check, Outcome)> {
    let wanted = pod_checks().filter(|listed| !context.skips.check(listed.check));
    join_all(wanted.map(async |listed| (listed.check, (listed.run)(context, workloads).await)))
        .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_check_with_its_findings() {
        let manual = include_str!("../../docs/preflight.md");
        for check in every_check() {
            let row = manual
                .lines()
                .find(|line| line.starts_with(&format!("| `{}` |", check.name)))
                .expect(check.name);
            for id in check.findings {
                assert!(row.contains(&format!("`{id}`")), "{id}");
            }
        }
    }
}
