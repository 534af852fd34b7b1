//! Getting a token where a registry says to.
//!
//! oci-client can do this too, but it sends a password to whatever address it is told, knows no identity tokens, asks
//! for one repository only, and panics on a token that is no header's value.

use http::HeaderValue;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http_auth::{ChallengeParser, ChallengeRef};
use reqwest::{RequestBuilder, redirect};
use serde::Deserialize;
use url::Url;

use super::Scope;
use super::host::Route;
use super::login::Credentials;
use super::problem::Problem;
use super::session::read_reply;
use crate::loopback::is_loopback;
use crate::redact;
use crate::source::address;

const MAX_REPLY: u64 = 1 << 20;

/// How a registry asks for a login.
#[derive(Clone)]
pub(super) enum Challenge {
    Basic,
    Bearer(Issuer),
}

#[derive(Clone)]
pub(super) struct Issuer {
    realm: Url,
    service: Option<String>,
}

impl Challenge {
    /// Of several, the one for a token.
    pub fn of(reply: &reqwest::Response) -> Option<Self> {
        let headers = reply.headers().get_all(WWW_AUTHENTICATE).iter();
        let offered: Vec<_> = headers
            .filter_map(|header| header.to_str().ok())
            .flat_map(|header| ChallengeParser::new(header).map_while(Result::ok))
            .collect();
        let is_basic = |it: &ChallengeRef<'_>| it.scheme.eq_ignore_ascii_case("basic");
        match offered.iter().find_map(Issuer::of) {
            Some(issuer) => Some(Self::Bearer(issuer)),
            None => offered.iter().any(is_basic).then_some(Self::Basic),
        }
    }
}

#[derive(Default, Deserialize)]
struct Issued {
    token: Option<String>,
    access_token: Option<String>,
}

impl Issuer {
    fn of(challenge: &ChallengeRef<'_>) -> Option<Self> {
        if !challenge.scheme.eq_ignore_ascii_case("bearer") {
            return None;
        }
        let parameter = |wanted: &str| {
            let mut parameters = challenge.params.iter();
            let (_, value) = parameters.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
            Some(value.to_unescaped())
        };
        Some(Self {
            realm: parameter("realm")?.parse().ok()?,
            service: parameter("service"),
        })
    }

    pub async fn token(
        &self,
        route: &Route,
        http: &reqwest::Client,
        scope: &Scope,
        credentials: Option<&Credentials>,
    ) -> Result<String, Problem> {
        if !is_safe(&self.realm, &route.base) {
            let realm = address::shown(&self.realm);
            let reason = format!("it asks for a login at {realm}, which is not safe");
            return Err(Problem::unusable(reason));
        }
        let request = match credentials {
            None => self.asking(http, scope),
            Some(Credentials::Password(login)) => self
                .asking(http, scope)
                .basic_auth(&login.user, Some(&login.password)),
            // A redirect would carry the form, and the token in it, to another host.
            Some(Credentials::IdentityToken(token)) => {
                self.exchanging(&route.http(redirect::Policy::none())?, scope, token)
            }
        };

        let reply = read_reply(request, MAX_REPLY).await?;
        let issued: Issued = serde_json::from_slice(&reply).unwrap_or_default();
        let mut tokens = issued.token.into_iter().chain(issued.access_token);
        let token = tokens
            .find(|token| !token.is_empty() && HeaderValue::from_str(token).is_ok())
            .ok_or_else(|| Problem::unusable("its login server gave no token"))?;
        redact::remember(&token);
        Ok(token)
    }

    fn asking(&self, http: &reqwest::Client, scope: &Scope) -> RequestBuilder {
        let scopes = scope.words.iter().map(|words| ("scope", words));
        let service = self.service.iter().map(|service| ("service", service));
        let query: Vec<_> = scopes.chain(service).collect();
        http.get(self.realm.clone()).query(&query)
    }

    /// OAuth's refresh, as Docker does it.
    fn exchanging(&self, http: &reqwest::Client, scope: &Scope, token: &str) -> RequestBuilder {
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "refresh_token")
            .append_pair("client_id", "hubwright")
            .append_pair("service", self.service.as_deref().unwrap_or_default())
            .append_pair("scope", &scope.words.join(" "))
            .append_pair("refresh_token", token)
            .finish();
        http.post(self.realm.clone())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form)
    }
}

/// A remote registry cannot point us at this machine, and only one that is itself plain may take a login in the clear.
fn is_safe(realm: &Url, registry: &Url) -> bool {
    if is_loopback(realm) {
        return is_loopback(registry);
    }
    let is_plain_neighbour = registry.scheme() == "http" && realm.host() == registry.host();
    realm.scheme() == "https" || is_plain_neighbour
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_neither_in_the_clear_to_another_host_nor_from_afar_to_this_machine() {
        for (realm, registry, expected) in [
            ("https://auth.example", "https://a.example", true),
            ("http://a.example", "https://a.example", false),
            ("http://a.example:8080", "http://a.example", true),
            ("http://auth.example", "http://a.example", false),
            ("https://localhost", "https://a.example", false),
            ("http://localhost:1", "http://127.0.0.1:2", true),
        ] {
            let found = is_safe(&realm.parse().unwrap(), &registry.parse().unwrap());
            assert_eq!(found, expected, "{realm} for {registry}");
        }
    }
}
