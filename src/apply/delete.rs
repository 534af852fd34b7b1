//! Deletes objects phase by phase, and waits until each phase is gone.

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::watch;

use crate::cluster::Cluster;
use crate::deadline::Backoff;
use crate::deletion::DeleteTarget;
use crate::diagnose::Scope;
use crate::event::{Change, Event, StepState};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::wait::{self, Applying, Goal, Target, Wait};

/// Reports under the step's name, and leaves ending the step to the caller. Finalizers are waited for, never removed.
pub(crate) async fn remove(
    cluster: &Cluster,
    step: &str,
    phases: &[Vec<DeleteTarget>],
    scope: &Scope,
    options: wait::Options,
) -> Result<()> {
    for phase in phases {
        cluster.events().step(
            step,
            StepState::Running,
            format!("deleting {}", crate::text::count(phase.len(), "object")),
        );
        stream::iter(phase)
            .map(|doomed| delete(cluster, doomed))
            .buffer_unordered(32)
            .try_collect::<()>()
            .await?;
        let gone = |doomed: &DeleteTarget| {
            Target::new(
                doomed.resource(),
                doomed.key().namespace.as_deref(),
                &doomed.key().name,
            )
            .with_goal(Goal::Gone(Some(doomed.uid().to_owned())))
        };
        let (_nothing_to_apply, applying) = watch::channel(Applying::default());
        Wait::open(
            cluster,
            step,
            phase.iter().map(gone).collect(),
            scope,
            options,
        )
        .await
        .follow(applying)
        .await?;
        for doomed in phase {
            cluster.events().emit(Event::Object {
                key: doomed.key().clone(),
                change: Change::Deleted,
            });
        }
    }
    Ok(())
}

/// Asks for one deletion without waiting for it, and says whether there was anything to delete.
pub(crate) async fn request_deletion(
    cluster: &Cluster,
    target: &DeleteTarget,
) -> crate::cluster::ApiResult<bool> {
    let key = target.key();
    cluster
        .delete(
            target.resource(),
            key.namespace.as_deref(),
            &key.name,
            Some(target.uid()),
        )
        .await
}

async fn delete(cluster: &Cluster, target: &DeleteTarget) -> Result<()> {
    let key = target.key();
    let patience = cluster
        .deadline()
        .within(std::time::Duration::from_secs(30));
    let mut backoff = Backoff::up_to(std::time::Duration::from_secs(1));
    loop {
        match request_deletion(cluster, target).await {
            Ok(_) => return Ok(()),
            Err(error) if error.is_transient() || error.code == 401 => return Err(error.into()),
            // A webhook may be restarting, or refuse until a neighbour in the same phase has gone.
            Err(error)
                if error.message.contains("webhook")
                    && patience.pause(backoff.next_pause()).await => {}
            Err(error) => {
                let finding = Finding::certain(
                    "request-refused",
                    format!("The API server refuses to delete {}.", key.located()),
                );
                return Err(Failure::from_finding(
                    Exit::Failed,
                    finding.about(key.clone()).evidence(error.message),
                ));
            }
        }
    }
}
