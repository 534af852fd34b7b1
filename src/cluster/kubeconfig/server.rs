//! A server's address, as people write it.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::error::Problem;
use super::files::{is_on, setting};
use crate::manifest::Json;
use crate::redact;

const LONGEST_ADDRESS: usize = 2048;

/// The cluster's address with a scheme, and with no login, query or fragment. A login moves to the user.
pub(super) fn address(cluster: &Value, user: &mut Value) -> Result<String, Problem> {
    let written = cluster.text("server").trim();
    let complete = if written.contains("://") {
        written.to_owned()
    } else {
        format!("{}://{written}", default_scheme(cluster, user))
    };
    let mut url = parse(&complete)
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| {
            Problem::new("its server is not an http or https address")
                .fix("Write it as https://HOST:PORT.")
        })?;

    let is_plain = url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
        && url.fragment().is_none()
        && complete.starts_with(url.scheme())
        && complete.parse::<http::Uri>().is_ok();
    if is_plain {
        return Ok(complete);
    }

    if !url.username().is_empty() && setting(user, "username").is_none() {
        let password = url.password().unwrap_or_default();
        user.set(
            "username",
            percent_decode_str(url.username()).decode_utf8_lossy(),
        );
        user.set("password", percent_decode_str(password).decode_utf8_lossy());
    }
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.set_query(None);
    url.set_fragment(None);
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// kubectl always assumes `http`. That is right only where there is nothing to protect or verify.
fn default_scheme(cluster: &Value, user: &Value) -> &'static str {
    let has_ca = ["certificate-authority", "certificate-authority-data"]
        .into_iter()
        .any(|field| setting(cluster, field).is_some());
    let has_login = user.as_object().is_some_and(|fields| !fields.is_empty());
    if has_ca || has_login || is_on(cluster, "insecure-skip-tls-verify") {
        "https"
    } else {
        "http"
    }
}

fn parse(address: &str) -> Option<Url> {
    let url = Url::parse(address).ok()?;
    redact::remember_address(&url);
    (url.has_host() && url.as_str().len() <= LONGEST_ADDRESS).then_some(url)
}

/// An address in the form that the client takes, which always has a scheme and a host.
pub(super) fn uri(address: &str) -> Option<http::Uri> {
    let uri: http::Uri = parse(address)?.as_str().parse().ok()?;
    (uri.scheme().is_some() && uri.authority().is_some()).then_some(uri)
}
