//! Which proxy to use for a server, by kubectl's rules, which differ from the kube crate's.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use crate::loopback::is_loopback_host;

/// The first of the variables that is set and not empty.
fn variable(names: [&str; 2]) -> Option<String> {
    names
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

pub(super) fn from_environment(server: &Uri) -> Option<String> {
    let secure = server.scheme_str() != Some("http");
    let proxy = variable(if secure {
        ["HTTPS_PROXY", "https_proxy"]
    } else {
        ["HTTP_PROXY", "http_proxy"]
    })?;
    let port = server.port_u16().unwrap_or(if secure { 443 } else { 80 });
    if is_exempt(
        server.host()?,
        port,
        &variable(["NO_PROXY", "no_proxy"]).unwrap_or_default(),
    ) {
        return None;
    }
    Some(if proxy.contains("://") {
        proxy
    } else {
        format!("http://{proxy}")
    })
}

fn is_exempt(host: &str, port: u16, no_proxy: &str) -> bool {
    let host = host.trim_matches(['[', ']']).to_lowercase();
    if is_loopback_host(&host) {
        return true;
    }
    no_proxy
        .to_lowercase()
        .split(',')
        .any(|entry| covers(entry.trim(), &host, port))
}

/// An entry is `*`, a network, or an address or domain with an optional port.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }

    let name = match entry.rsplit_once(':') {
        Some(_) if entry.parse::<IpAddr>().is_ok() => entry,
        Some((name, wanted)) if wanted == port.to_string() => name,
        Some(_) => return false,
        None => entry,
    };
    let name = name.trim_matches(['[', ']']);
    let name = name.strip_prefix('*').unwrap_or(name);
    match name.parse::<IpAddr>() {
        Ok(listed) => address == Some(listed),
        Err(_) if name.starts_with('.') => host.ends_with(name),
        Err(_) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_reads_as_it_does_for_kubectl() {
        for (host, no_proxy, exempt) in [
            ("127.0.0.1", "", true),
            ("[::1]", "", true),
            ("api.example.org", "", false),
            ("api.example.org", "example.org,", true),
            ("badexample.org", "example.org", false),
            ("example.org", ".example.org", false),
            ("api.example.org", "*.EXAMPLE.org", true),
            ("api.example.org", "api.example.org:443", false),
            ("api.example.org", "other, api.example.org:6443", true),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.3.7", "192.0.2.0/24", false),
            ("[2001:db8::1]", "2001:db8::1", true),
            ("anything", "*", true),
        ] {
            assert_eq!(
                is_exempt(host, 6443, no_proxy),
                exempt,
                "{host} with {no_proxy}"
            );
        }
    }
}
