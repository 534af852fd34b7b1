//! First contact. A cluster that was never reached fails in seconds, with the reason.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::handle::Shared;
use super::link::Link;
use super::{ApiError, Cluster, Endpoint, Request};
use crate::deadline::{Backoff, Deadline};
use crate::event::{Event, Events};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Finding;
use crate::manifest::Json;

/// Each silence earns the next try this much more time, for a server that is only slow.
const SILENCE: Duration = Duration::from_millis(2500);
/// How long a server that gives no answer at all is tried.
const UNANSWERED: Duration = Duration::from_secs(5);
/// A credential can expire between being issued and being used, so one refusal is not the verdict.
const REFUSALS: usize = 3;

impl Cluster {
    pub async fn connect(endpoint: Endpoint, deadline: Deadline, events: Events) -> Result<Self> {
        let no_time = || ApiError::unanswered("no answer before the deadline");
        let client = deadline
            .run(endpoint.client())
            .await
            .ok_or_else(|| explain(&endpoint, &no_time()))??;
        // Until it has answered once, silence is not an outage.
        let traces = events.clone();
        let quiet = Events::new(move |event| {
            if matches!(event, Event::Trace { .. }) {
                traces.emit(event);
            }
        });
        let mut link = Link::new(endpoint, client, quiet);
        let version = deadline
            .run(first_answer(&link))
            .await
            .unwrap_or_else(|| Err(no_time()));
        let version = version.map_err(|error| explain(&link.endpoint, &error))?;
        link.events = events.clone();
        let shared = Shared {
            link,
            version,
            discovery: Default::default(),
            watches: Default::default(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            deadline,
            events,
        })
    }
}

async fn first_answer(link: &Link) -> Result<String, ApiError> {
    let mut backoff = Backoff::up_to(Duration::from_millis(500));
    let mut last_heard = Instant::now();
    let (mut refusals, mut silences) = (0, 0u32);
    loop {
        let error = match link
            .fetch(
                &Request::get("/version".into()),
                SILENCE * (silences.min(2) + 1),
            )
            .await
        {
            Ok(reply) => match reply.json() {
                Ok(version) if !version.text("gitVersion").is_empty() => {
                    return Ok(version.text("gitVersion").to_owned());
                }
                _ if reply.body.starts_with(b"{") && reply.json().is_err() => {
                    ApiError::unanswered("the reply was cut short")
                }
                _ => {
                    return Err(ApiError::from_reply(
                        404,
                        b"the reply is not a Kubernetes version",
                    ));
                }
            },
            Err(error) if error.code == 403 && error.reason == "Forbidden" => {
                return Ok(String::new());
            }
            Err(error) => error,
        };
        match error.code {
            0 if error.message.contains("invalid peer certificate") => return Err(error),
            0 => silences += 1,
            _ if error.is_transient() && !error.reason.is_empty() => {
                (last_heard, silences) = (Instant::now(), 0)
            }
            _ if error.is_transient() => silences += 1,
            _ => refusals += 1,
        }
        if refusals >= REFUSALS || (silences >= 3 && last_heard.elapsed() >= UNANSWERED) {
            return Err(error);
        }
        tokio::time::sleep(backoff.next_pause() + error.retry_after.unwrap_or_default()).await;
        if error.code == 401 {
            tokio::time::sleep(Duration::from_millis(500)).await;
            link.renew_credentials().await;
        }
    }
}

fn explain(endpoint: &Endpoint, error: &ApiError) -> Failure {
    let server = &endpoint.server;
    let said = error.message.to_lowercase();
    let finding = if error.code == 401 || said.contains("received fatal alert") {
        Finding::certain("login-refused", format!("{server} does not accept these credentials."))
            .fix("They may have expired, or be for an earlier cluster. Log in again or fetch a new kubeconfig.")
    } else if said.contains("certificate") {
        let fix = if said.contains("not valid for name") {
            "Use an address that the certificate names, or set tls-server-name in the kubeconfig."
        } else if said.contains("expired")
            || said.contains("not valid yet")
            || said.contains("notvalidyet")
        {
            "Check this machine's clock. If it is right, renew the cluster's certificates."
        } else {
            "The CA given is not the one that signed it. If the cluster was made anew, fetch its kubeconfig again."
        };
        Finding::certain(
            "certificate-untrusted",
            format!("The certificate of {server} cannot be trusted."),
        )
        .fix(fix)
    } else {
        let (cause, fix) = if let Some(proxy) = endpoint
            .proxy()
            .and_then(|url| url.parse::<http::Uri>().ok())
        {
            let proxy = proxy.host().unwrap_or_default();
            (
                format!("{server} cannot be reached through the proxy {proxy}."),
                "Check the proxy, or add the server to NO_PROXY.",
            )
        } else if said.contains("refused") {
            (
                format!("{server} refuses connections."),
                "Start the cluster, or choose another with --context.",
            )
        } else if said.contains("dns error") {
            (
                format!("The name in {server} does not resolve."),
                "Check the address, and connect to the cluster's network or VPN.",
            )
        } else if error.is_transient() {
            (
                format!("{server} does not answer."),
                "Check that the cluster is running, and that no firewall or missing VPN is in the way.",
            )
        } else {
            (
                format!("{server} is not a Kubernetes API server."),
                "Check the address and port.",
            )
        };
        Finding::certain("cluster-unreachable", cause).fix(fix)
    };
    let mut finding = finding.evidence(&error.message);
    if endpoint.context != endpoint.server {
        finding = finding.evidence(format!("context {}", endpoint.context));
    }
    Failure::from_finding(Exit::Unreachable, finding)
}
