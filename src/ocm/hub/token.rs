//! The identities that may ask to join a hub, and their tokens.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Filter, Request, Resource};
use crate::deletion::ocm::Decision;
use crate::deletion::ocm::operator::{JoinIdentities, join_identities};
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::k8s::ocm::NAMESPACE;
use crate::ocm::api::{RunMode, require_hub, secret_text};
use crate::ocm::removal;
use crate::{redact, text};

pub(super) const SERVICE_ACCOUNT: &str = "agent-registration-bootstrap";
pub(super) const SERVICE_ACCOUNT_USER: &str =
    "system:serviceaccount:open-cluster-management:agent-registration-bootstrap";
pub(super) const TOKEN_SECRET: &str = "bootstrap-token-ocmhub";
pub(super) const TOKEN_USER: &str = "system:bootstrap:ocmhub";
const ROLE: &str = "open-cluster-management:bootstrap";
const DEFAULT_LIFETIME: Duration = Duration::from_secs(3600);

/// Which token to hand out.
#[derive(Clone, Default)]
pub(crate) struct TokenOptions {
    /// A Kubernetes bootstrap token, which never expires, instead of a ServiceAccount's.
    pub use_bootstrap_token: bool,
    pub token_lifetime: Option<Duration>,
}

/// A lifetime that the API server would grant.
pub(crate) fn lifetime(words: &str) -> Result<Duration, String> {
    let span = text::parse_duration(words)?;
    if span.as_secs() < 600 {
        return Err("Kubernetes issues no token for less than 10m".to_owned());
    }
    Ok(span)
}

/// A token with which a cluster can ask to join.
pub(crate) async fn issue(hub: &Cluster, options: &TokenOptions) -> Result<String> {
    if options.use_bootstrap_token && options.token_lifetime.is_some() {
        hub.events().notice(Finding::may_heal(
            FindingId::HubTokenLifetime,
            "A bootstrap token never expires, whatever --token-lifetime says.",
        ));
    }
    let token = if options.use_bootstrap_token {
        bootstrap_token(hub).await?
    } else {
        mint(hub, options).await?
    };

    let Some(token) = token else {
        return Err(Failure::from_finding(
            Exit::Failed,
            missing(hub, options).await,
        ));
    };
    redact::remember(&token);
    Ok(token)
}

async fn missing(hub: &Cluster, options: &TokenOptions) -> Finding {
    let context = &hub.endpoint().context;
    if options.use_bootstrap_token {
        return Finding::certain(
            FindingId::HubTokenMissing,
            format!("{context} has no bootstrap token."),
        )
        .fix("Leave out --use-bootstrap-token, or run init with it on the hub.");
    }

    let fix = match bootstrap_token(hub).await {
        Ok(Some(_)) => "It has a bootstrap token: add --use-bootstrap-token.",
        _ => "Run init on the hub again. It changes nothing else.",
    };
    let cause = format!("{context} has no ServiceAccount for joining.");
    Finding::certain(FindingId::HubTokenMissing, cause).fix(fix)
}

pub(in crate::ocm) async fn has_only_bootstrap_token(hub: &Cluster) -> Result<bool> {
    Ok(hub
        .get(
            &Resource::SERVICE_ACCOUNTS,
            Some(NAMESPACE),
            SERVICE_ACCOUNT,
        )
        .await?
        .is_none()
        && bootstrap_token(hub).await?.is_some())
}

async fn mint(hub: &Cluster, options: &TokenOptions) -> Result<Option<String>> {
    let asked = options.token_lifetime.unwrap_or(DEFAULT_LIFETIME);
    let path = format!(
        "{}/token",
        Resource::SERVICE_ACCOUNTS.object_path(Some(NAMESPACE), SERVICE_ACCOUNT)
    );
    let reply = match hub
        .send(&Request::post(
            path,
            &json!({"spec": {"expirationSeconds": asked.as_secs()}}),
        ))
        .await
    {
        Err(error) if error.is_not_found() => return Ok(None),
        reply => reply?,
    };

    let granted = reply
        .at("spec.expirationSeconds")
        .as_u64()
        .map(Duration::from_secs);
    if let Some(granted) = granted.filter(|granted| granted.as_secs() < asked.as_secs()) {
        let cause = format!(
            "The hub limits tokens to {}, so this one expires sooner than was asked.",
            text::duration(granted)
        );
        hub.events()
            .notice(Finding::note(FindingId::HubTokenLifetime, cause));
    }
    Ok(reply.at("status.token").as_str().map(str::to_owned))
}

async fn token_secrets(hub: &Cluster) -> Result<Vec<Value>> {
    let mut secrets = hub
        .list(
            &Resource::SECRETS,
            Some("kube-system"),
            &Filter::labels("app=cluster-manager"),
        )
        .await?;
    secrets.retain(|secret| secret.name().starts_with("bootstrap-token-"));
    Ok(secrets)
}

async fn bootstrap_token(hub: &Cluster) -> Result<Option<String>> {
    let newest = token_secrets(hub)
        .await?
        .into_iter()
        .max_by_key(|secret| secret.time("metadata.creationTimestamp"));
    Ok(newest.and_then(|secret| {
        Some(format!(
            "{}.{}",
            secret_text(&secret, "token-id")?,
            secret_text(&secret, "token-secret")?
        ))
    }))
}

/// The secret half of a bootstrap token: sixteen of `a-z0-9`.
pub(super) fn new_secret() -> Result<String> {
    let mut seed = [0; 16];
    getrandom::fill(&mut seed).map_err(|error| {
        Failure::new(Exit::Failed, format!("No randomness for a token: {error}."))
    })?;
    let digits = std::iter::successors(Some(u128::from_le_bytes(seed)), |rest| Some(rest / 36));
    Ok(digits
        .take(16)
        .filter_map(|rest| char::from_digit((rest % 36) as u32, 36))
        .collect())
}

/// How the API server names this very token in the CSRs made with it.
pub(in crate::ocm) fn credential_id(token: &str) -> Option<String> {
    let claims: Value =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    Some(format!("JTI={}", claims.get("jti")?.as_str()?))
}

/// The deletion of both identities, with their role and bindings.
pub(super) async fn identities(hub: &Cluster) -> Result<Decision> {
    let mut found = JoinIdentities {
        bootstrap_tokens: token_secrets(hub).await?,
        service_account: hub
            .get(
                &Resource::SERVICE_ACCOUNTS,
                Some(NAMESPACE),
                SERVICE_ACCOUNT,
            )
            .await?,
        role_bindings: Vec::new(),
        role: hub.get(&Resource::CLUSTER_ROLES, None, ROLE).await?,
    };
    for suffix in ["agent-registration", "managedcluster"] {
        let name = format!("{ROLE}:{suffix}");
        let binding = hub
            .get(&Resource::CLUSTER_ROLE_BINDINGS, None, &name)
            .await?;
        found.role_bindings.extend(binding);
    }
    Ok(join_identities(&found))
}

/// Makes every token worthless, and says whether there was any.
pub(crate) async fn revoke(hub: &Cluster, mode: RunMode) -> Result<bool> {
    let identities = identities(hub).await?;
    if identities.targets.is_empty() {
        require_hub(hub).await?;
        return Ok(false);
    }
    removal::remove(hub, "token", identities, mode).await?;
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_has_the_form_that_the_api_server_wants() {
        let secret = new_secret().unwrap();
        assert!(
            regex::Regex::new("^[a-z0-9]{16}$")
                .unwrap()
                .is_match(&secret),
            "{secret}"
        );
        assert_ne!(secret, new_secret().unwrap());
    }

    #[test]
    fn only_a_jwt_has_a_credential_id() {
        let token = format!(
            "head.{}.signature",
            URL_SAFE_NO_PAD.encode(r#"{"jti":"b458"}"#)
        );
        assert_eq!(credential_id(&token).as_deref(), Some("JTI=b458"));
        assert_eq!(credential_id("ocmhub.0123456789abcdef"), None);
    }
}
