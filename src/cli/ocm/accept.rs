//! `accept`.

use futures::{StreamExt, stream};
use serde_json::json;

use super::flags::{Clusters, go_switch, run_mode};
use super::output::{connect_to_hub, said, with_failures};
use crate::cli::Session;
use crate::event::StepState;
use crate::failure::Result;
use crate::ocm::hub::Policy;
use crate::ocm::hub::accept::{Acceptance, IfTaken};
use crate::report::Output;

const AT_ONCE: usize = 50;

/// Let clusters that have asked into the hub
#[derive(clap::Args)]
#[command(mut_args = go_switch, after_help = "Examples:\n  hubwright accept --clusters edge-1,edge-2 --wait")]
pub(crate) struct Args {
    #[command(flatten)]
    clusters: Clusters,
    /// Wait for each cluster to ask, and return only when it is available
    #[arg(long)]
    wait: bool,
    /// Approve requests whoever sent them; their signer and subject are still checked
    #[arg(long)]
    skip_approve_check: bool,
    /// Approve only the requests with these common names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    requesters: Vec<String>,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let names = args.clusters.required()?;
    let hub = &connect_to_hub(session).await?;
    let if_taken = if args.requesters.is_empty() {
        IfTaken::Refuse
    } else {
        IfTaken::Share
    };
    let policy = &Policy {
        any_requester: args.skip_approve_check,
        agents: args.requesters,
        ..Policy::default()
    };

    let acceptances = names.iter().map(|name| Acceptance {
        hub,
        step: name,
        name,
        policy,
        if_taken,
        wait: args.wait,
        mode: run_mode(session),
    });
    let mut results: Vec<_> = stream::iter(acceptances.enumerate())
        .map(async |(index, acceptance)| (index, accept(acceptance).await))
        .buffer_unordered(AT_ONCE)
        .collect()
        .await;
    results.sort_by_key(|(index, _)| *index);

    let mut lines = Vec::new();
    let mut entries = Vec::new();
    let mut failures = Vec::new();
    for (name, (_, result)) in names.iter().zip(results) {
        entries.push(json!({"name": name, "ok": result.is_ok()}));
        match result {
            Ok(done) => lines.extend(done),
            Err(failure) if names.len() == 1 => return Err(failure),
            Err(failure) => failures.push((format!("cluster {name}"), failure)),
        }
    }
    Ok(with_failures(session, said(session, lines).text, failures)?.with("clusters", entries))
}

async fn accept(acceptance: Acceptance<'_>) -> Result<Vec<String>> {
    let result = acceptance.run().await;
    if let Err(failure) = &result {
        acceptance
            .hub
            .events()
            .step(acceptance.step, StepState::Failed, &failure.message);
    }
    result
}
