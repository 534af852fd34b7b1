//! Asks the server what it would say to each object.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures::{StreamExt, stream};

use super::{AT_ONCE, Check, CheckContext};
use crate::cluster::{ApiError, ApplyOptions, Request, Resource};
use crate::manifest::Json;
use crate::plan::{Action, Item, Stage};

/// Long enough for a slow webhook, or for the API server to restart.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) enum Answer {
    Accepted,
    /// Accepted as a plain create, which minds less than an apply does.
    AcceptedInRehearsal,
    Refused(Box<ApiError>),
    /// Refused when tried as a new object, perhaps in another namespace: only validation errors count.
    RefusedInRehearsal(Box<ApiError>),
    /// The server cannot judge it yet.
    NotAsked,
}

impl Answer {
    pub fn error(&self) -> Option<&ApiError> {
        match self {
            Self::Refused(error) | Self::RefusedInRehearsal(error) => Some(error),
            _ => None,
        }
    }

    pub fn is_invalid(&self) -> bool {
        self.error()
            .is_some_and(|error| error.is_invalid() && !super::refusal::is_policy(error))
    }
}

/// One answer for each of the plan's items, in its order.
pub(super) async fn ask<'a>(inspection: &CheckContext<'a>) -> Vec<(&'a Item, Answer)> {
    let homes = inspection
        .plan
        .installs
        .iter()
        .filter(|install| !install.namespace_is_new);
    let stand_in = homes
        .map(|install| install.id.namespace.as_str())
        .next_back()
        .unwrap_or("default");
    let asker = Asker {
        inspection,
        stand_in,
        stalled: Mutex::default(),
    };
    let asked = inspection
        .plan
        .items()
        .enumerate()
        .map(async |(place, item)| (place, item, asker.answer(item).await));
    let mut answers: Vec<_> = stream::iter(asked)
        .buffer_unordered(AT_ONCE)
        .collect()
        .await;
    answers.sort_unstable_by_key(|(place, ..)| *place);
    answers
        .into_iter()
        .map(|(_, item, answer)| (item, answer))
        .collect()
}

struct Asker<'a> {
    inspection: &'a CheckContext<'a>,
    /// An existing namespace, to try objects whose own does not exist yet.
    stand_in: &'a str,
    /// Kinds that ran into a time limit. Asking for each of their objects would cost that time again.
    stalled: Mutex<HashMap<Resource, ApiError>>,
}

impl Asker<'_> {
    async fn answer(&self, item: &Item) -> Answer {
        let CheckContext { shipped, skips, .. } = self.inspection;
        let Some(resource) = &item.resource else {
            return Answer::NotAsked;
        };
        if item.action == Action::Unchanged {
            return Answer::Accepted;
        }
        // The server would judge it by a schema that is about to be replaced.
        if item.stage == Stage::CustomResources
            && shipped.changes(&Resource::CRDS, None, &resource.full_name())
        {
            return Answer::NotAsked;
        }
        match (item.action, &item.refusal) {
            (Action::Recreate, Some(refusal)) if refusal.is_immutable() => {}
            (_, Some(refusal)) => return Answer::Refused(Box::new(refusal.clone())),
            (Action::Update | Action::Unchanged, None) => return Answer::Accepted,
            (Action::Create | Action::Recreate, None) => {}
        }
        if skips.check(Check::DRY_RUN) {
            return Answer::NotAsked;
        }
        let stalled = || self.stalled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(error) = stalled().get(resource) {
            return Answer::Refused(Box::new(error.clone()));
        }
        let began = tokio::time::Instant::now();
        let answer = self.try_out(item, resource).await;
        if let Some(error) = answer.error() {
            let is_slow_webhook =
                error.is_webhook_down() && began.elapsed() > Duration::from_secs(2);
            if error.is_transient() || (is_slow_webhook && matches!(answer, Answer::Refused(_))) {
                stalled().insert(resource.clone(), error.clone());
            }
        }
        answer
    }

    async fn try_out(&self, item: &Item, resource: &Resource) -> Answer {
        let CheckContext {
            cluster, shipped, ..
        } = self.inspection;
        let namespace = item.key.namespace.as_deref();
        if namespace.is_some_and(|name| shipped.is_new_namespace(name)) {
            return self.rehearse(item, resource, Some(self.stand_in)).await;
        }
        if item.action == Action::Recreate {
            return self.rehearse(item, resource, namespace).await;
        }
        let options = ApplyOptions {
            dry_run: true,
            ..ApplyOptions::default()
        };
        match cluster
            .within(PATIENCE)
            .apply(resource, &item.object.value, options)
            .await
        {
            Ok(_) => Answer::Accepted,
            Err(error) if lacks_namespace(&error) => {
                match self.rehearse(item, resource, Some(self.stand_in)).await {
                    invalid if invalid.is_invalid() => invalid,
                    _ => Answer::Refused(Box::new(error)),
                }
            }
            Err(error) => Answer::Refused(Box::new(error)),
        }
    }

    /// A create, not an apply: it is validated as a new object even where a namesake exists.
    async fn rehearse(&self, item: &Item, resource: &Resource, namespace: Option<&str>) -> Answer {
        let mut object = item.object.value.clone();
        object.remove("metadata.resourceVersion");
        if let Some(namespace) = namespace {
            object.set("metadata.namespace", namespace);
        }
        let request = Request::post(resource.path(namespace), &object)
            .query("fieldValidation", "Strict")
            .dry_run(true);
        match self
            .inspection
            .cluster
            .within(PATIENCE)
            .send(&request)
            .await
        {
            // A limit that the other namespace fills in can make a pod invalid there.
            Err(error)
                if *resource == Resource::PODS
                    && error.message.contains("less than or equal to") =>
            {
                Answer::NotAsked
            }
            Err(error) if !error.is_conflict() => Answer::RefusedInRehearsal(Box::new(error)),
            _ => Answer::AcceptedInRehearsal,
        }
    }
}

pub(super) fn lacks_namespace(error: &ApiError) -> bool {
    error.is_not_found() && error.message.starts_with("namespaces \"")
}
