//! Whether an address is the machine that we run on.

use std::net::IpAddr;

use url::Url;

pub(crate) fn is_loopback(url: &Url) -> bool {
    is_loopback_host(url.host_str().unwrap_or_default().trim_matches(['[', ']']))
}

/// The host is in lower case, and an IPv6 address has no brackets.
pub(crate) fn is_loopback_host(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}
