//! An object that the server finds invalid, in the server's own words.

use crate::cluster::ApiError;
use crate::finding::{Finding, FindingId};
use crate::manifest::Json;
use crate::plan::Item;
use crate::preflight::pinned;
use crate::{redact, text};

const MOST_COMPLAINTS: usize = 5;

pub(super) fn finding(item: &Item, error: &ApiError) -> Finding {
    let cause = format!("The API server rejects this {} as invalid.", item.key.kind);
    let mut finding = Finding::certain(FindingId::InvalidObject, cause);

    let causes = error
        .causes
        .iter()
        .filter(|cause| !cause.text("field").is_empty());
    let causes: Vec<_> = causes.take(MOST_COMPLAINTS).collect();
    for cause in &causes {
        let complaint = shorten(cause.text("message"));
        finding = finding.evidence(format!("{}: {complaint}", cause.text("field")));
    }
    if causes.is_empty() {
        finding = finding.evidence(quote(item, error));
    }

    let field = causes.first().map(|cause| cause.text("field"));
    let finding = pinned(
        finding,
        item,
        field.or(undeclared_field(error)).unwrap_or_default(),
    );
    let origin = finding.origin.as_ref().unwrap_or(&item.object.origin);
    let fix = if item.has_additions() {
        format!(
            "If it clashes with a field that was added by hand, add --remove-additions. Else correct it at {origin}."
        )
    } else {
        format!("Correct it at {origin}.")
    };
    finding.fix(fix)
}

/// A complaint may quote the whole of a large value, ahead of the words that matter.
fn shorten(complaint: &str) -> String {
    match (complaint.split_once(": "), complaint.rsplit_once("}: ")) {
        (Some((kind, _)), Some((_, why))) if complaint.len() > 120 => {
            format!("{kind}: {}", text::clip(why, 300))
        }
        _ => text::clip(complaint, 300),
    }
}

fn undeclared_field(error: &ApiError) -> Option<&str> {
    let (before, _) = error.message.split_once(": field not declared")?;
    before.rsplit(' ').next()?.strip_prefix('.')
}

/// The server's message, without the values that it may quote from a Secret.
pub(super) fn quote(item: &Item, error: &ApiError) -> String {
    let message = error.message.as_str();
    let shown = if item.key.is("", "Secret") {
        message.split(", got ").next().unwrap_or_default()
    } else {
        message
    };
    text::clip(&redact::scrub_quotation(shown).replace('\n', " "), 480)
}
