//! A connection whose permissions are granted as it goes, as a runner's are.
//!
//! No Role can be made in a namespace that does not exist. Nothing is in one either, so a refusal there is answered as
//! the server would answer an administrator.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};

use regex::Regex;

use super::error::{ApiError, ApiResult};
use super::link::Reply;
use super::request::Request;
use super::sync::lock;
use crate::k8s::rbac::Access;

static DENIAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r#"^\S+(?: "([^"]*)")? is forbidden: User "[^"]*" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?"#;
    Regex::new(pattern).ok()
});

#[derive(Default)]
pub(crate) struct Confinement {
    /// The namespaces that exist. `None` until they have been listed.
    namespaces: Mutex<Option<BTreeSet<String>>>,
    refused_reads: Mutex<BTreeSet<Access>>,
}

impl Confinement {
    pub fn set_namespaces(&self, existing: BTreeSet<String>) {
        *lock(&self.namespaces) = Some(existing);
    }

    /// Whether the permission is for a namespace that does not exist.
    pub fn is_moot(&self, access: &Access) -> bool {
        match (&*lock(&self.namespaces), &access.namespace) {
            (Some(existing), Some(namespace)) => !existing.contains(namespace),
            _ => false,
        }
    }

    /// The reads that were refused since this was last asked.
    pub fn take_refused_reads(&self) -> BTreeSet<Access> {
        std::mem::take(&mut lock(&self.refused_reads))
    }

    /// What a request that ended in this error comes to.
    pub(super) fn answer(&self, request: &Request, error: ApiError) -> ApiResult<Reply> {
        let Some(access) = denied(&error) else {
            return Err(error);
        };
        let is_read = matches!(access.verb.as_str(), "get" | "list");
        if !self.is_moot(&access) {
            if is_read {
                lock(&self.refused_reads).insert(access);
            }
            return Err(error);
        }

        if access.verb == "list" {
            return Ok(Reply {
                body: br#"{"apiVersion":"v1","kind":"List","metadata":{},"items":[]}"#.to_vec(),
                warnings: Vec::new(),
            });
        }
        if !is_read && !request.is_dry_run() {
            return Err(error);
        }
        let namespace = access.namespace.unwrap_or_default();
        Err(ApiError {
            code: 404,
            reason: "NotFound".into(),
            message: format!("namespaces \"{namespace}\" not found"),
            ..ApiError::default()
        })
    }
}

/// The permission that the server says is lacking.
fn denied(error: &ApiError) -> Option<Access> {
    let found = DENIAL.as_ref()?.captures(&error.message)?;
    let part = |index| Some(found.get(index)?.as_str().to_owned());
    Some(Access {
        name: part(1),
        verb: part(2)?,
        resource: part(3)?,
        group: part(4)?,
        namespace: part(5),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(verb: &str, namespace: &str) -> ApiError {
        ApiError {
            code: 403,
            message: format!(
                r#"secrets "db" is forbidden: User "u" cannot {verb} resource "secrets" in API group "" in the namespace "{namespace}""#
            ),
            ..ApiError::default()
        }
    }

    #[test]
    fn only_a_namespace_that_does_not_exist_is_taken_for_empty() {
        let confinement = Confinement::default();
        confinement.set_namespaces(["old".to_owned()].into());
        let request = Request::get("/".into());
        let code = |request: &Request, verb, namespace| {
            let answer = confinement.answer(request, refusal(verb, namespace));
            answer.map_or_else(|error| error.code, |_| 200)
        };

        assert_eq!(code(&request, "get", "new"), 404);
        assert_eq!(code(&request, "list", "new"), 200);
        assert_eq!(code(&request.clone().dry_run(), "patch", "new"), 404);
        assert_eq!(code(&request, "patch", "new"), 403);
        assert!(confinement.take_refused_reads().is_empty());

        assert_eq!(code(&request, "get", "old"), 403);
        let refused = confinement.take_refused_reads().pop_first().unwrap();
        assert_eq!(
            crate::k8s::rbac::describe_access(&refused),
            "get secrets named db in old"
        );
    }
}
