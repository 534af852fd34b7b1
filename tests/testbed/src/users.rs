//! Kubeconfigs, for the administrator and for users with fewer rights.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::{Answer, Api};
use crate::cluster::Cluster;
use crate::namespace::unique;
use crate::pki::Identity;
use crate::process::scratch;
use crate::wait::{text, until};

/// A kubeconfig file, removed when dropped. It dereferences to an [`Api`] with the same rights.
pub struct Kubeconfig {
    file: PathBuf,
    api: Api,
    _folder: TempDir,
}

impl Kubeconfig {
    pub fn file(&self) -> &Path {
        &self.file
    }

    pub(crate) fn with_certificate(
        name: &str,
        server: &str,
        ca: &str,
        identity: &Identity,
    ) -> Self {
        let user = json!({
            "client-certificate-data": BASE64_STANDARD.encode(&identity.certificate),
            "client-key-data": BASE64_STANDARD.encode(&identity.key),
        });
        Self::write(
            name,
            ca,
            &user,
            Api::connect(server, ca, Some(identity)).expect("our own certificates"),
        )
    }

    pub(crate) fn write(name: &str, ca: &str, user: &Value, api: Api) -> Self {
        let cluster = json!({"server": api.server(), "certificate-authority-data": BASE64_STANDARD.encode(ca)});
        let content = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        });
        let folder = scratch();
        let file = folder.path().join("kubeconfig");
        std::fs::write(&file, format!("{content:#}")).expect("a writable folder");
        Self {
            file,
            api,
            _folder: folder,
        }
    }
}

impl Deref for Kubeconfig {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Cluster {
    /// A user who has only the rights that the test binds to this name.
    pub fn user(&self, name: &str) -> Kubeconfig {
        Kubeconfig::with_certificate(
            self.name(),
            self.server(),
            &self.ca(),
            &self.authority.client(name, None),
        )
    }

    /// A new user with these RBAC rules in `namespace`, or everywhere if that is `""`.
    pub fn user_with_rules(&self, namespace: &str, rules: Value) -> Kubeconfig {
        let name = unique("user");
        self.grant(&name, namespace, rules);
        self.user(&name)
    }

    /// Gives a user these RBAC rules in `namespace`, or everywhere if that is `""`, and waits until they hold.
    pub fn grant(&self, user: &str, namespace: &str, mut rules: Value) {
        let (name, group) = (unique("grant"), "rbac.authorization.k8s.io");
        let marker = json!({"apiGroups": ["testbed"], "resources": [name], "verbs": ["get"]});
        rules.as_array_mut().expect("a list of rules").push(marker);
        let (role, metadata) = match namespace {
            "" => ("ClusterRole", json!({"name": name})),
            _ => ("Role", json!({"name": name, "namespace": namespace})),
        };
        self.create(&json!({"apiVersion": format!("{group}/v1"), "kind": role, "metadata": metadata, "rules": rules}));
        self.create(&json!({
            "apiVersion": format!("{group}/v1"),
            "kind": format!("{role}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": group, "kind": role, "name": name},
            "subjects": [{"apiGroup": group, "kind": "User", "name": user}],
        }));
        let attributes =
            json!({"group": "testbed", "resource": name, "verb": "get", "namespace": namespace});
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": user, "resourceAttributes": attributes},
        });
        until("the rules to hold", || {
            self.create(&review)["status"]["allowed"] == true
        });
    }

    /// A user who presents this bearer token, valid or not.
    pub fn user_with_token(&self, token: &str) -> Kubeconfig {
        let api = Api::connect(self.server(), &self.ca(), None)
            .expect("our own CA")
            .with_token(token);
        Kubeconfig::write(self.name(), &self.ca(), &json!({"token": token}), api)
    }
}

impl Api {
    /// A token of an existing service account, good for a day.
    pub fn token(&self, namespace: &str, account: &str) -> Answer<String> {
        let path = self.path("ServiceAccount", namespace, &format!("{account}/token"))?;
        let answer = self.request(
            "POST",
            &path,
            Some(&json!({"spec": {"expirationSeconds": 86_400}})),
        )?;
        Ok(text(&answer["status"]["token"]).into())
    }
}
