//! Errors from the API server, sorted into those that pass and those that stay.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::failure::{Exit, Failure};
use crate::finding::{Finding, FindingId};
use crate::manifest::Json;
use crate::text;

pub(crate) type ApiResult<T> = Result<T, ApiError>;

/// A refusal by the server, or the lack of an answer.
#[derive(Clone, Debug, Default)]
pub(crate) struct ApiError {
    /// The HTTP status, or 0 when no answer came.
    pub code: u16,
    pub reason: String,
    pub message: String,
    /// The server's `details.causes`, each with a `field`, `reason` and `message`.
    pub causes: Vec<Value>,
    pub(super) retry_after: Option<Duration>,
}

/// The server answers 500 to these, though no retry can help.
const PERMANENT_500: [&str; 5] = [
    "failed to create typed patch object",
    "failed to create typed live object",
    "failed to convert new object",
    "request is too large",
    "trying to send message larger than max",
];

impl ApiError {
    pub fn unanswered(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    /// What asking for a kind that nothing serves comes to.
    pub fn not_served(api_version: &str, kind: &str) -> Self {
        Self {
            code: 404,
            message: format!("no matches for kind \"{kind}\" in version \"{api_version}\""),
            ..Self::default()
        }
    }

    /// What making an object comes to while its predecessor is being deleted.
    pub fn still_terminating(live: &Value) -> Self {
        let finalizers = text::list(live.texts("metadata.finalizers"), 3);
        let held = if finalizers.is_empty() {
            finalizers
        } else {
            format!(", held by the finalizer {finalizers}")
        };
        Self {
            code: 409,
            message: format!("the old one is still terminating{held}"),
            ..Self::default()
        }
    }

    pub(super) fn from_status(status: &Value) -> Self {
        Self {
            code: status
                .int("code")
                .and_then(|code| code.try_into().ok())
                .unwrap_or(500),
            reason: status.text("reason").to_owned(),
            message: text::clip(status.text("message"), 4000),
            causes: status.items("details.causes").to_vec(),
            retry_after: None,
        }
    }

    pub(super) fn from_reply(code: u16, body: &[u8]) -> Self {
        match serde_json::from_slice::<Value>(body) {
            Ok(status) if status.kind() == "Status" => Self {
                code,
                ..Self::from_status(&status)
            },
            _ => {
                let message = format!(
                    "HTTP {code}: {}",
                    text::clip(String::from_utf8_lossy(body).trim(), 200)
                );
                Self {
                    code,
                    message,
                    ..Self::default()
                }
            }
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code == 404
    }

    /// The user lacks the permission. Admission answers 403 too, and does not count.
    pub fn is_forbidden(&self) -> bool {
        self.code == 403 && (self.message.contains("is forbidden: User ") || self.reason.is_empty())
    }

    pub(super) fn is_impersonation_refused(&self) -> bool {
        self.code == 403 && self.message.contains("cannot impersonate")
    }

    /// Someone else wrote first, or the object exists already.
    pub fn is_conflict(&self) -> bool {
        self.code == 409
    }

    /// A webhook could not be asked. The connection does not retry this: only the caller knows if it is starting.
    pub fn is_webhook_down(&self) -> bool {
        self.message.contains("failed calling webhook")
            || self.message.contains("conversion webhook for")
    }

    /// The object itself is wrong, and will be however often it is sent.
    pub fn is_invalid(&self) -> bool {
        let by_webhook = self.message.contains("admission webhook") || self.is_webhook_down();
        !by_webhook
            && (matches!(self.code, 400 | 413 | 415 | 422)
                || PERMANENT_500.iter().any(|sign| self.message.contains(sign)))
    }

    /// The change can be made only by deleting the object first.
    pub fn is_immutable(&self) -> bool {
        let signs = [
            "immutable",
            "cannot change roleRef",
            "may not change",
            "updates to statefulset spec",
            "may not be changed",
        ];
        self.code == 422 && signs.iter().any(|sign| self.message.contains(sign))
    }

    /// Kubernetes 1.22 refuses a new Service that has a resource version, and does so with a 500.
    pub(super) fn is_version_on_create(&self) -> bool {
        self.message
            .contains("resourceVersion should not be set on objects to be created")
    }

    /// Trouble on the way to the server or inside it. A caller sees this only when time has run out.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, 0 | 408 | 429 | 500..)
            && self.code != 501
            && !self.is_webhook_down()
            && !self.is_invalid()
            && !self.is_version_on_create()
            && !self.message.contains("denied the request")
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for ApiError {}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        let mut exit = Exit::Failed;
        let finding = if error.code == 401 {
            exit = Exit::Unreachable;
            Finding::certain(
                FindingId::LoginRefused,
                "The cluster does not accept these credentials.",
            )
            .fix("Log in again or fetch a new kubeconfig, then run the same command.")
        } else if error.is_transient() {
            exit = Exit::Deadline;
            let cause = "Time ran out while the API server was not answering.";
            Finding::may_heal(FindingId::ControlPlaneDown, cause)
                .fix("Check the control plane, then run the same command again:\n  kubectl get --raw '/readyz?verbose'")
        } else if error.is_forbidden() {
            Finding::certain(
                FindingId::RequestRefused,
                "You lack a permission that this command needs.",
            )
            .fix("Ask for the permission named above, or use another context.")
        } else {
            Finding::certain(
                FindingId::RequestRefused,
                "The API server refused a request.",
            )
        };
        Failure::from_finding(exit, finding.evidence(error.message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(code: u16, message: &str) -> ApiError {
        ApiError {
            code,
            message: message.into(),
            ..ApiError::default()
        }
    }

    #[test]
    fn only_what_can_pass_is_retried() {
        for code in [0, 408, 429, 500, 502, 503, 504] {
            assert!(
                error(code, "etcdserver: leader changed").is_transient(),
                "{code}"
            );
        }
        assert!(
            !error(
                500,
                "failed to create typed patch object (a/b): duplicate entries for key"
            )
            .is_transient()
        );
        assert!(!error(500, r#"admission webhook "a" denied the request: no"#).is_transient());
        assert!(!error(422, "is invalid").is_transient());
        let starting = error(
            500,
            r#"Internal error occurred: failed calling webhook "a": connection refused"#,
        );
        assert!(starting.is_webhook_down() && !starting.is_invalid());
    }
}
