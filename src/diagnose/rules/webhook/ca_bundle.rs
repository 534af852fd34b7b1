//! A webhook without a `caBundle`, and what should have filled it in.

use serde_json::Value;

use super::backend::WARM_UP;
use crate::diagnose::cause::Cause;
use crate::diagnose::context::{Lookup, RuleContext};
use crate::diagnose::rules::{self, created};
use crate::finding::FindingId;
use crate::manifest::{Json, ObjectKey};

const INJECT_FROM: &str = "cert-manager.io/inject-ca-from";
/// For cert-manager or its Certificate to be applied.
const SHORT_PATIENCE: i64 = 5;
/// For a program to write the bundle.
const LONG_PATIENCE: i64 = WARM_UP * 2;

pub(super) fn explain(context: &RuleContext<'_>, owner: &Value) -> Vec<Cause> {
    let Some((namespace, name)) = owner
        .annotation(INJECT_FROM)
        .and_then(|source| source.split_once('/'))
    else {
        let fix = "Set clientConfig.caBundle, or see why what should fill it in has not.";
        return untrusted(context, owner, LONG_PATIENCE, fix);
    };

    let certificate = match context
        .kinds()
        .map(|kinds| kinds.preferred("cert-manager.io", "Certificate"))
    {
        Some(Some(resource)) => context.object(resource, Some(namespace), name),
        Some(None) => {
            let fix = "It expects one from cert-manager, which the cluster lacks:\n  \
                       hubwright install cert-manager";
            return untrusted(context, owner, SHORT_PATIENCE, fix);
        }
        None => Lookup::Unknown,
    };

    match certificate {
        Lookup::Absent => {
            let fix = format!(
                "Its inject-ca-from annotation names Certificate/{name} in {namespace}, \
                 which does not exist. Correct one of them."
            );
            untrusted(context, owner, SHORT_PATIENCE, &fix)
        }
        Lookup::Found(certificate) if !certificate.condition_is("Ready", "True") => {
            let causes = rules::explain(context, certificate).into_iter();
            causes
                .map(|cause| cause.linked("takes its CA from"))
                .collect()
        }
        Lookup::Found(_) | Lookup::Unknown => {
            let fix = "See why cert-manager's cainjector has not filled it in.";
            untrusted(context, owner, LONG_PATIENCE, fix)
        }
    }
}

/// Empty until the owner is `patience` seconds old.
fn untrusted(context: &RuleContext<'_>, owner: &Value, patience: i64, fix: &str) -> Vec<Cause> {
    if !context.is_overdue(created(owner), patience) {
        return Vec::new();
    }
    let key = ObjectKey::of(owner);
    let sentence = format!("{key} has no caBundle, so the API server cannot trust its webhook.");
    vec![Cause::new(FindingId::WebhookUntrusted, sentence).fix(fix)]
}
