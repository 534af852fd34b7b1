//! Why first contact failed, and what to do about it.

use super::error::ApiError;
use super::kubeconfig::Endpoint;
use crate::failure::{Exit, Failure};
use crate::finding::{Finding, FindingId};

const CHECK_CLOCK: &str =
    "Check this machine's clock. If it is right, renew the cluster's certificates.";
const WEAK_CERTIFICATE: &str = "hubwright's TLS library needs an X.509 v3 certificate with a key that is RSA of at least 2048 bits, P-256, P-384 or Ed25519, and no SHA-1. Issue one, or check that the CA given is the right one.";

/// What rustls says about a server's certificate, in lower case, and the fix.
const CERTIFICATE_FIXES: [(&str, &str); 7] = [
    (
        "not valid for name",
        "Use an address that the certificate names, or set tls-server-name in the kubeconfig.",
    ),
    ("expired", CHECK_CLOCK),
    ("not valid yet", CHECK_CLOCK),
    ("notvalidyet", CHECK_CLOCK),
    (
        "causedasendentity",
        "The server presents a CA's certificate as its own, which kubectl allows and hubwright's TLS library does not. Give it a certificate that this CA has signed.",
    ),
    ("unsupportedcertversion", WEAK_CERTIFICATE),
    ("unsupportedsignaturealgorithm", WEAK_CERTIFICATE),
];

pub(super) fn explain(endpoint: &Endpoint, error: &ApiError) -> Failure {
    let server = &endpoint.server;
    let said = error.message.to_lowercase();
    let finding = if error.is_impersonation_refused() {
        Finding::certain(
            FindingId::LoginRefused,
            format!("{server} does not let you act as that user."),
        )
        .fix("Ask for permission to impersonate, or leave out --as and --as-group.")
    } else if said.contains("alert: handshakefailure") || said.contains("alert: protocolversion") {
        let cause =
            format!("{server} has no TLS version, cipher or key type in common with hubwright.");
        Finding::certain(FindingId::ClusterUnreachable, cause)
            .fix("It must offer TLS 1.2 with ECDHE and AES-GCM or ChaCha20, or TLS 1.3, with a key that is not P-521. It may also be asking for a client certificate.")
    } else if error.code == 401 || said.contains("received fatal alert") {
        Finding::certain(FindingId::LoginRefused, format!("{server} does not accept these credentials."))
            .fix("They may have expired, or be for an earlier cluster. Log in again or fetch a new kubeconfig.")
    } else if said.contains("certificate") {
        untrusted(server, &said)
    } else {
        unreachable(endpoint, error, &said)
    };

    let mut finding = finding.evidence(&error.message);
    if endpoint.context != endpoint.server {
        finding = finding.evidence(format!("context {}", endpoint.context));
    }
    Failure::from_finding(Exit::Unreachable, finding)
}

fn untrusted(server: &str, said: &str) -> Finding {
    let fix = match CERTIFICATE_FIXES
        .iter()
        .find(|(sign, _)| said.contains(sign))
    {
        Some((_, fix)) => fix,
        None => {
            "The CA given is not the one that signed it. If the cluster was made anew, fetch its kubeconfig again."
        }
    };
    let cause = format!("The certificate of {server} cannot be trusted.");
    Finding::certain(FindingId::CertificateUntrusted, cause).fix(fix)
}

fn unreachable(endpoint: &Endpoint, error: &ApiError, said: &str) -> Finding {
    let server = &endpoint.server;
    let proxy = endpoint.proxy().and_then(|it| url::Url::parse(&it).ok());
    let (cause, fix) = if let Some(proxy) = proxy.as_ref().and_then(url::Url::host_str) {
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
    } else if said.contains("to an https server") {
        (
            format!("{server} speaks only HTTPS."),
            "Begin its address with https://.",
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
    Finding::certain(FindingId::ClusterUnreachable, cause).fix(fix)
}
