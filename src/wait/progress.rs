//! One moment of a wait: what is not ready, in words for the step's line and as symptoms for diagnosis.

use super::tracker::{Applying, ObjectStatus};
use crate::diagnose::Symptom;
use crate::k8s::readiness::Readiness;
use crate::text;

pub(super) struct Progress {
    pub statuses: Vec<ObjectStatus>,
    pub symptoms: Vec<Symptom>,
    /// Objects still to be written.
    pub remaining: usize,
}

impl Progress {
    pub fn new(statuses: Vec<ObjectStatus>, applying: &Applying) -> Self {
        let refused = applying.refused.iter().map(|(key, refusal)| Symptom {
            key: key.clone(),
            live: None,
            reason: "not accepted yet".into(),
            refusal: Some(refusal.clone()),
        });
        let unready = statuses
            .iter()
            .filter(|status| !status.readiness.is_settled() && status.observed && status.written)
            .map(|status| Symptom {
                key: status.key.clone(),
                live: status.live.clone(),
                reason: status.readiness.reason().to_owned(),
                refusal: None,
            });
        Self {
            symptoms: refused.chain(unready).collect(),
            statuses,
            remaining: applying.remaining,
        }
    }

    pub fn unready(&self) -> impl Iterator<Item = &ObjectStatus> {
        self.statuses
            .iter()
            .filter(|status| !status.readiness.is_settled())
    }

    pub fn is_done(&self) -> bool {
        self.remaining == 0 && self.unready().next().is_none()
    }

    pub fn first_failed(&self) -> Option<&ObjectStatus> {
        self.unready()
            .find(|status| matches!(status.readiness, Readiness::Failed(_)))
    }

    /// With nothing in sight there is nothing to learn, and what was known is not thereby healed.
    pub fn can_be_diagnosed(&self) -> bool {
        !self.symptoms.is_empty() || self.unready().all(|status| status.observed)
    }

    /// Such as `Deployment/web: 0/1 available, and 2 more`.
    pub fn detail(&self) -> String {
        let refusals = self.symptoms.iter().filter(|it| it.refusal.is_some());
        let refused = refusals.count();
        if self.remaining > refused {
            return format!("applying, {} to go", self.remaining);
        }

        let first = text::clip(&self.most_telling().unwrap_or_default(), 160);
        let written = self.unready().filter(|status| status.written).count();
        match (refused + written).saturating_sub(1) {
            0 => first,
            more => format!("{first}, and {more} more"),
        }
    }

    fn most_telling(&self) -> Option<String> {
        let status = match (self.first_failed(), self.symptoms.first()) {
            (Some(failed), _) => failed,
            (None, Some(symptom)) => return Some(format!("{}: {}", symptom.key, symptom.reason)),
            (None, None) => self.unready().next()?,
        };
        Some(format!("{}: {}", status.key, status.readiness.reason()))
    }
}
