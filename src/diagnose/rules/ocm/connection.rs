//! From the error of a request to the hub, to the hop that failed.

use crate::diagnose::cause::Cause;
use crate::finding::FindingId;

const NETWORK_ERRORS: [&str; 10] = [
    "dial tcp",
    "timeout",
    "no such host",
    "connection re",
    "no route",
    "unreachable",
    "deadline exceeded",
    "eof",
    "bad gateway",
    "service unavailable",
];
const PROXY_ERRORS: [&str; 3] = ["proxyconnect", "proxy authentication", "forbidden"];
const WRONG_NAME_ERRORS: [&str; 3] = [
    "certificate is valid for",
    "doesn't contain any ip sans",
    "not valid for any names",
];
const LOGIN_ERRORS: [&str; 2] = ["unauthorized", "provide credentials"];

fn mentions(error: &str, phrases: &[&str]) -> bool {
    let error = error.to_lowercase();
    phrases.iter().any(|phrase| error.contains(phrase))
}

pub(super) fn is_login_refused(error: &str) -> bool {
    mentions(error, &LOGIN_ERRORS)
}

/// Whether a request failed for its address, its CA or its credentials.
pub(super) fn is_about_access(error: &str) -> bool {
    mentions(error, &NETWORK_ERRORS)
        || is_login_refused(error)
        || mentions(error, &["x509", "forbidden"])
}

/// The way to the hub.
pub(super) struct Route<'a> {
    pub server: &'a str,
    pub proxy: Option<&'a str>,
}

impl Route<'_> {
    /// `None` if the error is not about the way.
    pub fn explain(&self, error: &str) -> Option<Cause> {
        let is_network = mentions(error, &NETWORK_ERRORS);
        match self.proxy {
            Some(proxy) if is_network || mentions(error, &PROXY_ERRORS) => {
                Some(self.through_proxy(proxy, error))
            }
            _ => self
                .wrong_certificate(error)
                .or_else(|| is_network.then(|| self.unreachable(error))),
        }
    }

    fn host(&self) -> String {
        let url = url::Url::parse(self.server).ok();
        url.and_then(|url| url.host_str().map(str::to_owned))
            .unwrap_or_default()
    }

    fn through_proxy(&self, proxy: &str, error: &str) -> Cause {
        let hop = if error.contains("proxyconnect") {
            format!("its proxy, {proxy}")
        } else {
            format!("the hub at {} through the proxy {proxy}", self.server)
        };
        Cause::new(FindingId::HubUnreachable, format!("The agent cannot reach {hop}.")).fix(
            "Join again with a --proxy-url that pods here can reach and that lets them through, and --proxy-ca-file if it is HTTPS.",
        )
    }

    fn wrong_certificate(&self, error: &str) -> Option<Cause> {
        let reaches = format!("The agent reaches {}, but", self.server);
        let cause = if mentions(error, &WRONG_NAME_ERRORS) {
            let sentence = format!(
                "{reaches} the hub's certificate is not made out to {}.",
                self.host()
            );
            Cause::new(FindingId::HubCaWrong, sentence).fix(
                "Join again with a --hub-apiserver that the certificate names, or add this name to the hub's certificate.",
            )
        } else if error.contains("expired or is not yet valid") {
            Cause::new(FindingId::HubCaWrong, format!("{reaches} finds the hub's certificate out of date."))
                .fix("Check the clocks of both clusters, and renew the hub's certificate if it has expired.")
        } else if error.contains("x509") {
            Cause::new(FindingId::HubCaWrong, format!("{reaches} does not trust its certificate.")).fix(
                "Join again with --ca-file set to the CA of that address. A load balancer in front of the hub may have one of its own.",
            )
        } else {
            return None;
        };
        Some(cause)
    }

    fn unreachable(&self, error: &str) -> Cause {
        let server = self.server;
        let host = self.host();
        if matches!(host.as_str(), "localhost" | "[::1]" | "0.0.0.0") || host.starts_with("127.") {
            let sentence = format!(
                "The agent cannot reach the hub at {server}: inside a pod, that address is the pod itself."
            );
            return Cause::new(FindingId::HubUnreachable, sentence).fix(
                "Join again with a --hub-apiserver that pods can reach. With kind, add --force-internal-endpoint-lookup.",
            );
        }

        let sentence =
            format!("The agent cannot reach the hub at {server} from inside this cluster.");
        let cause = Cause::new(FindingId::HubUnreachable, sentence).fix(
            "Open the way from this cluster's pods to that address, or join again with another --hub-apiserver, \
             --force-internal-endpoint-lookup or --proxy-url.",
        );
        if error.contains("lookup ") {
            return cause.remark(format!("The name {host} does not resolve there."));
        }
        cause
    }
}
