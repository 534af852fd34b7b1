//! What a refused write means: how long it is worth trying again, and what to say when it is not.

use std::time::Duration;

use crate::cluster::ApiError;
use crate::failure::{Exit, Failure};
use crate::finding::{Finding, FindingId};
use crate::manifest::Json;
use crate::plan::Item;
use crate::redact;

/// How long a refusal must last to be certain. A webhook may refuse only until something else has started.
const PATIENCE: Duration = Duration::from_secs(10);
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(30);
/// The server's words for something that is missing or going, which time may mend.
const AWAITS_SOMETHING: [&str; 5] = [
    "not found",
    "no PriorityClass",
    "being terminated",
    "terminating",
    "status unknown for quota",
];

/// Whether no retry can help. A port or an address may be given up by another Service of the same run.
pub(super) fn is_final(error: &ApiError) -> bool {
    error.code == 401 || (error.is_invalid() && !error.message.contains("already allocated"))
}

/// How long this refusal may last before it is certain; `None` if it can always still heal.
pub(super) fn patience(error: &ApiError) -> Option<Duration> {
    let awaits_something = AWAITS_SOMETHING
        .iter()
        .any(|sign| error.message.contains(sign));
    if error.message.contains("denied the request") {
        Some(WEBHOOK_PATIENCE)
    } else if error.is_webhook_down()
        || error.is_not_found()
        || (awaits_something && !error.is_forbidden())
    {
        None
    } else {
        Some(PATIENCE)
    }
}

pub(super) fn refused(item: &Item, error: &ApiError) -> Failure {
    if error.code == 401 {
        return error.clone().into();
    }
    let field = error.causes.first().map_or("", |cause| cause.text("field"));
    let origin = item.object.origin_of(field);
    let cause = format!("The API server refuses {}.", item.key.located());
    let mut finding = Finding::certain(FindingId::ApplyRefused, cause).about(item.key.clone());

    if let Some(explained) = item.explain_refusal(error) {
        finding = finding.at(explained.origin).evidence(explained.cause);
        finding.evidence.extend(explained.evidence);
        finding.fix = explained.fix;
        return Failure::from_finding(Exit::Failed, finding);
    }

    let fix = if error.is_forbidden() {
        "Ask for the permission named above, or use another context.".to_owned()
    } else if error.is_conflict() {
        "Run again with --take-over to take those fields.".to_owned()
    } else {
        format!("Change the object at {origin}.")
    };
    let evidence = redact::scrub_quotation(&error.message);
    Failure::from_finding(Exit::Failed, finding.at(origin).evidence(evidence).fix(fix))
}

/// Another install has claimed the object since the plan was made.
pub(super) fn lost(item: &Item, owner: &str) -> Failure {
    let cause = format!(
        "The hubwright install {owner} took {} while this run was under way.",
        item.key.located()
    );
    let finding = Finding::certain(FindingId::KeptByAnother, cause)
        .about(item.key.clone())
        .at(item.object.origin.clone())
        .fix("Leave it out of one of the two. To take it anyway, run again with --take-over.");
    Failure::from_finding(Exit::Failed, finding)
}
