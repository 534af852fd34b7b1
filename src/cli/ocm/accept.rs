use futures::{StreamExt, stream};
use serde_json::json;

use super::{Clusters, Session, connect_to_hub, go_switch, said, with_failures};
use crate::event::StepState;
use crate::failure::Result;
use crate::ocm::accept::{Acceptance, Policy};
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
    let policy = &Policy {
        any_requester: args.skip_approve_check,
        agents: args.requesters,
        credential_id: None,
    };
    let accept = async |(index, name): (usize, &String)| {
        let acceptance = Acceptance {
            hub,
            step: name,
            name,
            policy,
            wait: args.wait,
            dry_run: session.globals.dry_run,
        };
        let result = acceptance.run().await;
        if let Err(failure) = &result {
            hub.events().step(name, StepState::Failed, &failure.message);
        }
        (index, result)
    };
    let mut results: Vec<_> = stream::iter(names.iter().enumerate())
        .map(accept)
        .buffer_unordered(AT_ONCE)
        .collect()
        .await;
    results.sort_by_key(|(index, _)| *index);
    let (mut lines, mut entries, mut failures) = (Vec::new(), Vec::new(), Vec::new());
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
