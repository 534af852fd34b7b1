//! Vendors' Troubleshoot `Preflight` specs: the analyzers that need nothing but the Kubernetes API.

mod analyzers;
mod conditions;
mod distributions;
mod nodes;
mod spec;

use std::collections::BTreeSet;

use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::manifest::Object;
use crate::preflight::check::{Check, Outcome};
use crate::preflight::context::CheckContext;
use crate::text;
use analyzers::Analysis;
use spec::Analyzer;

pub(in crate::preflight) const CHECK: Check = Check::new("vendor", &[FindingId::VendorCheck]);

pub(super) async fn check(context: &CheckContext<'_>) -> Outcome {
    let mut findings = Vec::new();
    let installs = context.plan.installs.iter();
    for spec in installs.flat_map(|install| &install.vendor_checks) {
        match spec.value.kind() {
            "Preflight" => findings.extend(run(context, spec).await),
            "HostPreflight" => {
                let note = CHECK.not_run_for(spec.key(), "it must run on the hosts");
                findings.push(note.at(spec.origin.clone()));
            }
            _ => {}
        }
    }
    Ok(findings)
}

async fn run(context: &CheckContext<'_>, spec: &Object) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut unsupported = BTreeSet::new();
    for analyzer in Analyzer::all(&spec.value) {
        let Some(analysis) = analyzers::analyze(context, analyzer).await else {
            unsupported.insert(analyzer.kind);
            continue;
        };

        let title = analyzer.title();
        let finding = match analysis {
            Ok(analysis) => finding(title, analysis).map(|finding| finding.about(spec.key())),
            Err(reason) => Some(CHECK.not_run_for(format!("\"{title}\""), reason)),
        };
        let origin = spec.origin_of(&format!("spec.analyzers[{}]", analyzer.index));
        findings.extend(finding.map(|finding| finding.at(origin)));
    }

    if !unsupported.is_empty() {
        let kinds = text::list(unsupported, 40);
        let note = CHECK.not_run_for(kinds, "only Troubleshoot itself has these analyzers");
        findings.push(note.at(spec.origin.clone()));
    }
    findings
}

/// `None` for a pass, or where no outcome holds.
fn finding(title: &str, analysis: Analysis<'_>) -> Option<Finding> {
    let verdict = analysis.verdict?;
    let words: Vec<_> = verdict.message.split_whitespace().collect();
    let cause = format!("{title}: {}", text::clip(&words.join(" "), 400));

    let mut finding =
        Finding::new(FindingId::VendorCheck, verdict.severity?, cause).evidence(analysis.seen);
    finding.fix = verdict.uri.map(|uri| format!("See {uri}"));
    Some(finding)
}
