//! `rollback` on a fleet. It takes back the latest rollout, and only where that got to.

use std::collections::HashMap;

use super::going_back::Standing;
use super::members::Fleet;
use super::task::{Order, Task};
use crate::failure::Exit;
use crate::release::Rollout;
use crate::rollout::{Detail, Member, Outcome};

/// What the clusters have said of their last revisions.
#[derive(Default)]
pub(super) struct Survey {
    /// An error for a cluster that gave no answer.
    standings: HashMap<String, Result<Standing, Box<Outcome>>>,
    /// `None` if no rollout made any of them. Each cluster then goes back by itself.
    latest: Option<Rollout>,
}

impl Survey {
    /// Empty for any task but a rollback to no particular revision.
    pub async fn for_task(fleet: &Fleet<'_>, task: &Task) -> Self {
        let mut survey = Self::default();
        if !matches!(task, Task::Rollback(args) if args.revision.is_none_or(|number| number == 0)) {
            return survey;
        }

        let carrier = fleet.carrier();
        let ask = async |member: &Member, progress| {
            carrier
                .carry(
                    member,
                    fleet.order(member, Task::Survey(fleet.name.clone())),
                    progress,
                )
                .await
        };
        let pass = fleet.pass("history", Detail::LineForEachWave);
        pass.run(&fleet.everyone(), ask, |visit| {
            let standing = Standing::from_survey(&visit.outcome).ok_or(Box::new(visit.outcome));
            survey
                .standings
                .insert(visit.member.name().to_owned(), standing);
        })
        .await;

        let rollouts = survey
            .standings
            .values()
            .flatten()
            .filter_map(|it| it.rollout.as_ref());
        survey.latest = rollouts.max_by_key(|rollout| rollout.began).cloned();
        survey
    }

    /// Fits the order to what its cluster has said. The error is the outcome of one that has nothing to do.
    pub fn adjust(&self, mut order: Order) -> Result<Order, Box<Outcome>> {
        let Some(standing) = self
            .standings
            .get(&order.brief.cluster.name)
            .cloned()
            .transpose()?
        else {
            return Ok(order);
        };
        let (Some(latest), Task::Rollback(args)) = (&self.latest, &mut order.task) else {
            return Ok(order);
        };

        let stays = |why: &str| Err(Box::new(Outcome::ended(Exit::Done, why)));
        if standing.rollout.is_none_or(|own| own.id != latest.id) {
            return stays("Left as it is: the latest rollout is not what it has.");
        }
        if standing.is_undone {
            return stays("Left as it is: the latest rollout is taken back already.");
        }
        args.revision = standing.back_to;
        order.brief.author.rollout = Some(latest.undoing());
        Ok(order)
    }
}
