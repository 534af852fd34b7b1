//! A kubeconfig's user, with every file read and its plugin run.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::error::Problem;
use super::files::{self, setting};
use super::plugin::Plugin;
use super::tls::{self, Identity};
use crate::failure::Result;
use crate::manifest::Json;
use crate::redact;

/// A `user` entry that needs nothing outside itself, and holds nothing that the client would choke on.
pub(super) async fn resolve(endpoint: &Endpoint) -> Result<Value> {
    let in_context = |problem: Problem| problem.in_context(&endpoint.context);
    let mut resolved = own_login(&endpoint.user).map_err(in_context)?;

    // As for kubectl, a plugin is asked only if there is no other way to log in.
    if resolved.is_null()
        && let Some(plugin) = Plugin::of(endpoint)
    {
        resolved = plugin_login(&plugin.status().await?).map_err(in_context)?;
    }

    let mut resolved = if resolved.is_null() {
        json!({})
    } else {
        resolved
    };
    add_impersonation(&endpoint.user, &mut resolved);
    Ok(resolved)
}

/// Null if the user has none.
fn own_login(user: &Value) -> Result<Value, Problem> {
    let mut login = Value::Null;
    if let Some(certificate) = files::data_or_file(user, "client-certificate")? {
        let key = files::data_or_file(user, "client-key")?
            .ok_or_else(|| Problem::new("it has a client certificate and no client key"))?;
        add_identity(&tls::identity(&certificate, &key)?, &mut login);
    }

    if let Some(token) = token(user)? {
        add_token(&token, &mut login)?;
    } else if let Some(name) = setting(user, "username") {
        redact::remember(user.text("password"));
        login.set("username", name);
        login.set("password", user.text("password"));
    } else if user.at("auth-provider").is_object() {
        login.set("auth-provider", provider(user.at("auth-provider"))?);
    }
    Ok(login)
}

fn plugin_login(status: &Value) -> Result<Value, Problem> {
    let mut login = Value::Null;
    if let Some(key) = setting(status, "clientKeyData") {
        let certificate = status.text("clientCertificateData");
        add_identity(
            &tls::identity(certificate.as_bytes(), key.as_bytes())?,
            &mut login,
        );
    }
    if let Some(token) = setting(status, "token") {
        add_token(token, &mut login)?;
    }
    Ok(login)
}

/// A token file is the fresher of the two, so it comes first if it can be read.
fn token(user: &Value) -> Result<Option<String>, Problem> {
    let inline = setting(user, "token").map(str::to_owned);
    let Some(file) = setting(user, "tokenFile") else {
        return Ok(inline);
    };
    match files::read_named("tokenFile", file) {
        Ok(token) if !token.trim().is_empty() => Ok(Some(token)),
        _ if inline.is_some() => Ok(inline),
        Ok(_) => Err(Problem::new(format!("its tokenFile {file} is empty"))),
        Err(problem) => Err(problem),
    }
}

fn add_token(token: &str, login: &mut Value) -> Result<(), Problem> {
    let token = token.trim();
    redact::remember(token);
    if !token.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Err(Problem::new(
            "its token has a line break in it, or a character that is not plain ASCII",
        )
        .fix("Copy the token again, as one line."));
    }
    login.set("token", token);
    Ok(())
}

fn add_identity(identity: &Identity, login: &mut Value) {
    let certificate = BASE64_STANDARD.encode(&identity.certificate);
    login.set("client-certificate-data", certificate);
    login.set("client-key-data", BASE64_STANDARD.encode(&identity.key));
}

/// The kube crate renews these tokens itself. It does so for `gcp` only in the form that gcloud wrote.
fn provider(provider: &Value) -> Result<Value, Problem> {
    let name = provider.text("name");
    let config: serde_json::Map<_, _> = provider
        .entries("config")
        .filter(|(_, value)| value.is_string())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();

    let is_from_gcloud = name == "gcp"
        && config.contains_key("token-key")
        && config.contains_key("expiry-key")
        && !config.contains_key("id-token");
    if name != "oidc" && !is_from_gcloud {
        return Err(Problem::new(format!("its auth-provider {name} is not supported, by kubectl either"))
            .fix("Fetch a kubeconfig that uses a credential plugin, such as gke-gcloud-auth-plugin or kubelogin."));
    }
    Ok(json!({"name": name, "config": config}))
}

fn add_impersonation(user: &Value, resolved: &mut Value) {
    for field in ["as", "as-uid"] {
        if let Some(value) = setting(user, field) {
            resolved.set(field, value);
        }
    }
    if !user.items("as-groups").is_empty() {
        resolved.set("as-groups", user.texts("as-groups").collect::<Vec<_>>());
    }
    if user.at("as-user-extra").is_object() {
        resolved.set("as-user-extra", user.at("as-user-extra").clone());
    }
}
