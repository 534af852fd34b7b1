//! Asks the server what it would say to each object.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::cluster::version;
use super::{AT_ONCE, Check, CheckContext};
use crate::cluster::{ApiError, ApplyOptions, Resource};
use crate::manifest::Json;
use crate::plan::{self, Action, Item, Stage};

/// Long enough for a slow webhook, or for the API server to restart.
const PATIENCE: Duration = Duration::from_secs(30);
/// A webhook that takes longer than this to fail is not asked again for the same kind.
const SLOW_WEBHOOK: Duration = Duration::from_secs(2);

/// What the server said to one object. A rehearsal is a dry run of a create, where an apply cannot be tried.
pub(super) enum Answer {
    Accepted,
    /// Accepted as a plain create, which minds less than an apply does.
    AcceptedInRehearsal {
        /// Before Kubernetes 1.25, a create drops unknown fields without a word.
        fields_checked: bool,
    },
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
            .is_some_and(|error| error.is_invalid() && !is_policy(error))
    }
}

/// Whether an admission webhook or policy denied the request.
pub(super) fn is_policy(error: &ApiError) -> bool {
    error.message.contains("denied the request")
        || error.message.contains("ValidatingAdmissionPolicy '")
}

pub(super) fn lacks_namespace(error: &ApiError) -> bool {
    error.is_not_found() && error.message.starts_with("namespaces \"")
}

/// One answer for each of the plan's items, in its order.
pub(super) async fn ask<'a>(context: &CheckContext<'a>) -> Vec<(&'a Item, Answer)> {
    let mut installs = context.plan.installs.iter();
    let existing_home = installs.rfind(|install| !install.namespace_is_new);
    let asker = Asker {
        context,
        stand_in: existing_home.map_or("default", |install| &install.id.namespace),
        stalled: Mutex::default(),
    };

    let items = context.plan.items().enumerate();
    let asked = items.map(async |(place, item)| (place, (item, asker.answer(item).await)));
    let mut answers: Vec<_> = stream::iter(asked)
        .buffer_unordered(AT_ONCE)
        .collect()
        .await;
    answers.sort_unstable_by_key(|(place, _)| *place);
    answers.into_iter().map(|(_, answer)| answer).collect()
}

struct Asker<'a> {
    context: &'a CheckContext<'a>,
    /// An existing namespace, to try objects whose own does not exist yet.
    stand_in: &'a str,
    /// Kinds that ran into a time limit. Asking for each of their objects would cost that time again.
    stalled: Mutex<HashMap<Resource, ApiError>>,
}

impl Asker<'_> {
    async fn answer(&self, item: &Item) -> Answer {
        let Some(resource) = &item.resource else {
            return Answer::NotAsked;
        };
        self.pass_on(item, &item.warnings);
        if let Some(answer) = self.known_answer(item, resource) {
            return answer;
        }

        let began = Instant::now();
        let answer = self.try_out(item, resource).await;
        if let Some(error) = answer.error() {
            let is_slow_webhook = error.is_webhook_down() && began.elapsed() > SLOW_WEBHOOK;
            if error.is_transient() || (is_slow_webhook && matches!(answer, Answer::Refused(_))) {
                self.stalled().insert(resource.clone(), error.clone());
            }
        }
        answer
    }

    /// The answer that takes no request, as the plan has dry-run whatever exists.
    fn known_answer(&self, item: &Item, resource: &Resource) -> Option<Answer> {
        // The server would judge it by a schema that is about to be replaced.
        let awaits_schema = item.stage == Stage::CustomResources
            && self
                .context
                .shipped
                .changes(&Resource::CRDS, None, &resource.full_name());
        match (item.action, &item.refusal) {
            (Action::Unchanged, _) => return Some(Answer::Accepted),
            _ if awaits_schema => return Some(Answer::NotAsked),
            (Action::Recreate, Some(refusal)) if plan::needs_recreate(refusal) => {}
            (_, Some(refusal)) => return Some(Answer::Refused(Box::new(refusal.clone()))),
            (Action::Update, None) => return Some(Answer::Accepted),
            (Action::Create | Action::Recreate, None) => {}
        }

        if self.context.skips.check(Check::DRY_RUN) {
            return Some(Answer::NotAsked);
        }
        let earlier = self.stalled().get(resource).cloned()?;
        Some(Answer::Refused(Box::new(earlier)))
    }

    fn stalled(&self) -> MutexGuard<'_, HashMap<Resource, ApiError>> {
        self.stalled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn try_out(&self, item: &Item, resource: &Resource) -> Answer {
        let namespace = item.key.namespace.as_deref();
        if namespace.is_some_and(|name| self.context.shipped.is_new_namespace(name)) {
            return self.rehearse(item, resource, Some(self.stand_in)).await;
        }
        if item.action == Action::Recreate {
            return self.rehearse(item, resource, namespace).await;
        }

        let options = ApplyOptions {
            dry_run: true,
            ..ApplyOptions::default()
        };
        let cluster = self.context.cluster.within(PATIENCE);
        match cluster.apply(resource, &item.manifest(), options).await {
            Ok(applied) => {
                self.pass_on(item, &applied.warnings);
                Answer::Accepted
            }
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
        if let Some(namespace) = namespace {
            object.set("metadata.namespace", namespace);
        }

        let cluster = self.context.cluster.within(PATIENCE);
        let accepted = Answer::AcceptedInRehearsal {
            fields_checked: version::parse(cluster.version()).is_none_or(|it| it.minor >= 25),
        };
        match cluster.dry_run_create(resource, &object).await {
            Ok(applied) => {
                self.pass_on(item, &applied.warnings);
                accepted
            }
            Err(error) if error.is_conflict() => accepted,
            // A limit that the other namespace fills in can make a pod invalid there.
            Err(error)
                if *resource == Resource::PODS
                    && error.message.contains("less than or equal to") =>
            {
                Answer::NotAsked
            }
            Err(error) => Answer::RefusedInRehearsal(Box::new(error)),
        }
    }

    /// Pod security has a check of its own, which goes by the labels that the namespace will have.
    fn pass_on(&self, item: &Item, warnings: &[String]) {
        let mut warnings = warnings.to_vec();
        warnings.retain(|warning| !warning.contains("PodSecurity"));
        self.context
            .plan
            .warn(self.context.cluster.events(), item, &warnings);
    }
}
