//! Choosing a context, and applying the flags to it.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::endpoint::{Endpoint, Overrides};
use super::error::{FETCH_AGAIN, Problem, invalid, missing};
use super::files::{self, Entries, Merged, setting};
use super::server;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::manifest::Json;
use crate::text;

const POD_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
/// The fields of a user that say who it is.
const LOGIN_FIELDS: [&str; 9] = [
    "auth-provider",
    "client-certificate",
    "client-certificate-data",
    "client-key",
    "client-key-data",
    "exec",
    "password",
    "tokenFile",
    "username",
];

/// The merged kubeconfig files.
#[derive(Clone, Default)]
pub(crate) struct Kubeconfigs {
    merged: Merged,
    files: Vec<PathBuf>,
    overrides: Overrides,
}

impl Kubeconfigs {
    /// The named file, else those in `KUBECONFIG` that exist, else `~/.kube/config`, else the pod's ServiceAccount.
    pub fn load(explicit: Option<&Path>) -> Result<Self> {
        if let Some(file) = explicit {
            return Self::read(vec![file.to_owned()]);
        }
        if let Some(list) = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            let files: Vec<_> = std::env::split_paths(&list)
                .filter(|it| may_exist(it))
                .collect();
            if files.is_empty() {
                let cause = "KUBECONFIG names no file that exists.";
                return Err(missing(cause, &list.to_string_lossy()));
            }
            return Self::read(files);
        }

        let default = std::env::home_dir().map(|home| home.join(".kube/config"));
        let own = Self::read(default.into_iter().filter(|it| may_exist(it)).collect())?;
        if own.is_empty()
            && let Some(pod) = Self::in_cluster()
        {
            return Ok(pod);
        }
        Ok(own)
    }

    fn read(files: Vec<PathBuf>) -> Result<Self> {
        let mut merged = Merged::default();
        for file in &files {
            merged.add_file(file)?;
        }
        Ok(Self {
            merged,
            files,
            ..Self::default()
        })
    }

    /// A kubeconfig that was not read from this machine's own configuration. `name` says where it is from.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut parsed = Self::default();
        match parsed.merged.add_text(text, Path::new("")) {
            Ok(()) => Ok(parsed),
            Err(_) => Err(invalid(
                format!("{name} is not a valid kubeconfig."),
                FETCH_AGAIN,
            )),
        }
    }

    fn in_cluster() -> Option<Self> {
        let pod = kube::Config::incluster().ok()?;
        let server = pod.cluster_url.to_string();
        let cluster = json!({
            "server": server.trim_end_matches('/'),
            "certificate-authority": pod.root_cert_file?.to_str()?,
        });
        let user = json!({"tokenFile": POD_TOKEN});
        let config = single_context("in-cluster", &cluster, &user, pod.default_namespace.trim());
        Self::parse("", &config.to_string()).ok()
    }

    pub fn with_overrides(self, overrides: Overrides) -> Self {
        Self { overrides, ..self }
    }

    fn is_empty(&self) -> bool {
        self.merged.contexts.is_empty() && self.merged.clusters.is_empty()
    }

    /// Whether using it runs no program and sends no local file, which one found in a cluster must never do.
    pub fn is_self_contained(&self) -> bool {
        self.merged.users.values().all(|user| {
            let files = ["tokenFile", "client-certificate", "client-key"];
            user.at("exec").is_null()
                && user.at("auth-provider").is_null()
                && files.iter().all(|field| setting(user, field).is_none())
        })
    }

    pub fn contexts(&self) -> impl Iterator<Item = &str> {
        self.merged.contexts.names()
    }

    /// The named context, else the current one.
    pub fn endpoint(&self, context: Option<&str>) -> Result<Endpoint> {
        let overrides = if context == self.overrides.context.as_deref() {
            self.overrides.clone()
        } else {
            self.overrides.for_other_contexts()
        };
        let name = context.filter(|name| !name.is_empty());
        let name = name.unwrap_or(&self.merged.current_context);
        let context = self.context(name, &overrides)?;

        let cluster_name = overrides.cluster.as_deref();
        let cluster_name = cluster_name.unwrap_or(context.text("cluster"));
        let cluster = self.cluster(cluster_name, &overrides)?;
        let mut user = self.user(context.text("user"), &overrides)?;
        let label = [name, cluster_name, "from the flags"];
        let label = label.into_iter().find(|it| !it.is_empty()).unwrap_or(name);
        if setting(&cluster, "server").is_none() {
            let fix = "Fetch the cluster's kubeconfig again, or choose another --context.";
            return Err(invalid(format!("Context {label} names no server."), fix));
        }
        let server = server::address(&cluster, &mut user).map_err(|it| it.in_context(label))?;
        check_impersonation(&user).map_err(|problem| problem.in_context(label))?;

        let namespace = setting(context, "namespace");
        Ok(Endpoint {
            context: if name.is_empty() { &server } else { name }.to_owned(),
            cluster_name: cluster_name.to_owned(),
            server,
            namespace: namespace.unwrap_or("default").to_owned(),
            names_namespace: namespace.is_some(),
            ca: files::data_or_file(&cluster, "certificate-authority").unwrap_or_default(),
            cluster,
            user,
            files: self.files.clone(),
            overrides: Box::new(overrides),
        })
    }

    /// Null where the flags name a server and there is no context to start from.
    fn context(&self, name: &str, overrides: &Overrides) -> Result<&Value> {
        if let Some(context) = self.merged.contexts.get(name) {
            return Ok(context);
        }
        if name.is_empty() && (overrides.server.is_some() || overrides.cluster.is_some()) {
            return Ok(&Value::Null);
        }
        if !self.is_empty() {
            return Err(unknown("context", name, &self.merged.contexts));
        }
        let looked_in = match self.files.as_slice() {
            [] => "~/.kube/config".to_owned(),
            files => text::list(files.iter().map(|file| file.display()), 5),
        };
        Err(missing("No kubeconfig names a cluster.", &looked_in))
    }

    fn cluster(&self, name: &str, overrides: &Overrides) -> Result<Value> {
        let mut cluster = match self.merged.clusters.get(name) {
            Some(cluster) => cluster.clone(),
            None if overrides.cluster.is_none() => Value::Null,
            None => return Err(unknown("cluster", name, &self.merged.clusters)),
        };

        if let Some(server) = &overrides.server {
            cluster.set("server", server.as_str());
            cluster.remove("tls-server-name");
        }
        if overrides.insecure_skip_tls_verify || overrides.certificate_authority.is_some() {
            let file = overrides.certificate_authority.as_ref();
            let file = file.map(|file| file.to_string_lossy().into_owned());
            let skips = overrides.insecure_skip_tls_verify.to_string();
            cluster.remove("certificate-authority-data");
            cluster.set("certificate-authority", file);
            cluster.set("insecure-skip-tls-verify", skips);
        }
        Ok(cluster)
    }

    fn user(&self, of_context: &str, overrides: &Overrides) -> Result<Value> {
        let name = overrides.user.as_deref().unwrap_or(of_context);
        let mut user = match self.merged.users.get(name) {
            Some(user) => user.clone(),
            None if overrides.user.is_none() => Value::Null,
            None => return Err(unknown("user", name, &self.merged.users)),
        };

        if let Some(token) = &overrides.token {
            // kubectl would offer a client certificate too, and the server would then ignore the token.
            for field in LOGIN_FIELDS {
                user.remove(field);
            }
            user.set("token", token.as_str());
        }
        if let Some(name) = &overrides.as_user {
            user.set("as", name.as_str());
        }
        if !overrides.as_groups.is_empty() {
            user.set("as-groups", overrides.as_groups.clone());
        }
        Ok(user)
    }
}

/// A file that may not be looked at is not absent: reading it gives the reason.
fn may_exist(file: &Path) -> bool {
    !file.as_os_str().is_empty() && file.try_exists().unwrap_or(true)
}

fn check_impersonation(user: &Value) -> Result<(), Problem> {
    if setting(user, "as").is_none() && !user.items("as-groups").is_empty() {
        return Err(Problem::new("a group is impersonated, but no user").fix("Add --as NAME."));
    }
    Ok(())
}

/// `what` is `context`, `cluster` or `user`, which is also the name of its flag.
fn unknown(what: &str, wanted: &str, known: &Entries) -> Failure {
    let cause = match wanted {
        "" => format!("The kubeconfig has no current {what}."),
        _ => format!("The kubeconfig has no {what} named {wanted}."),
    };
    let fix = match text::closest(wanted, known.names()) {
        Some(likely) => format!("Did you mean --{what} {}?", text::shell(likely)),
        None => format!("Choose one with --{what}."),
    };
    let mut finding = Finding::certain(FindingId::ContextUnknown, cause).fix(fix);
    if !known.is_empty() {
        finding = finding.evidence(format!("it has {}", text::list(known.names(), 8)));
    }
    Failure::from_finding(Exit::BadInput, finding)
}

/// A whole kubeconfig in which everything has the one name.
pub(super) fn single_context(name: &str, cluster: &Value, user: &Value, namespace: &str) -> Value {
    let context = json!({"cluster": name, "user": name, "namespace": namespace});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": context}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    })
}

/// Whose signature a server's certificate must bear.
#[derive(Clone, Copy)]
pub(crate) enum Trust<'a> {
    Ca(&'a [u8]),
    SystemRoots,
    Anyone,
}

impl Endpoint {
    /// A server reached without a kubeconfig.
    pub fn with_token(server: &str, token: Option<&str>, trust: Trust<'_>) -> Result<Self> {
        let cluster = match trust {
            Trust::Ca(ca) => {
                json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(ca)})
            }
            Trust::SystemRoots => json!({"server": server}),
            Trust::Anyone => json!({"server": server, "insecure-skip-tls-verify": true}),
        };
        let config = single_context(server, &cluster, &json!({"token": token}), "");
        Kubeconfigs::parse(server, &config.to_string())?.endpoint(None)
    }

    /// With the credentials that the files hold now, as long as they are still for the same server.
    pub(super) fn reread(&self) -> Option<Self> {
        // A pipe, as from `<(command)`, cannot be read twice.
        if !self.files.iter().all(|file| file.is_file()) {
            return None;
        }
        let overrides = Overrides {
            context: Some(self.context.clone()),
            ..(*self.overrides).clone()
        };
        let files = Kubeconfigs::read(self.files.clone()).ok()?;
        let fresh = files
            .with_overrides(overrides)
            .endpoint(Some(&self.context));
        fresh.ok().filter(|fresh| fresh.server == self.server)
    }
}
