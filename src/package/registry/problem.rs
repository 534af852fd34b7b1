//! Why a request to a registry failed, whether to try again, and how to say so.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use oci_client::errors::{OciDistributionError, OciErrorCode};
use serde_json::Value;

use super::session::read_body;
use super::token::Challenge;
use crate::failure::{Exit, Failure};
use crate::finding::{Finding, FindingId};
use crate::json::Json;
use crate::{redact, text};

/// A registry that asks for a longer wait is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(in crate::package) struct Problem {
    cause: Cause,
    pub(super) reason: String,
    pub(super) retry_after: Duration,
    pub(super) challenge: Option<Box<Challenge>>,
}

#[derive(Clone)]
enum Cause {
    Status(u16),
    Certificate,
    /// The registry has never answered.
    Unreachable,
    ConnectionLost,
    /// It answers with what cannot be used.
    Unusable,
    /// The fault is on this machine.
    Local(Box<Failure>),
}

impl Problem {
    fn new(cause: Cause, reason: impl Display) -> Self {
        Self {
            cause,
            reason: text::clip(&reason.to_string(), 400),
            retry_after: Duration::ZERO,
            challenge: None,
        }
    }

    pub fn unusable(reason: impl Display) -> Self {
        Self::new(Cause::Unusable, reason)
    }

    pub fn wrong_bytes() -> Self {
        Self::unusable("the registry sent bytes that do not have the digest")
    }

    pub(super) fn silent(span: Duration) -> Self {
        let reason = format!("no answer for {}", text::duration(span));
        Self::new(Cause::ConnectionLost, reason)
    }

    pub(super) fn cannot_start(error: reqwest::Error) -> Self {
        let message = format!("Cannot reach registries: {}.", root_cause(error));
        let fix = "Install this system's CA certificates, or set SSL_CERT_FILE to a file of some.";
        Failure::bad_input(message).fix(fix).into()
    }

    pub(super) async fn of_reply(reply: reqwest::Response) -> Self {
        let status = reply.status().as_u16();
        let challenge = Challenge::of(&reply).map(Box::new);
        let header = reply.headers().get(RETRY_AFTER);
        let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
        let body = read_body(reply, 1 << 20).await.unwrap_or_default();

        let mut problem = Self::of_status(status, &message_in(&body));
        problem.challenge = challenge;
        problem.retry_after = Duration::from_secs(seconds.unwrap_or(0));
        if problem.retry_after > LONGEST_WAIT {
            let wait = text::duration(problem.retry_after);
            problem.reason += &format!("; it asks for a wait of {wait}");
        }
        problem
    }

    fn of_status(status: u16, message: &str) -> Self {
        let mut reason = match StatusCode::from_u16(status) {
            Ok(status) => format!("the registry answers {status}"),
            Err(_) => format!("the registry answers {status}"),
        };
        if !message.is_empty() {
            reason += &format!(": {}", redact::scrub_quotation(message));
        }
        Self::new(Cause::Status(status), reason)
    }

    pub(super) fn at_first_contact(mut self) -> Self {
        if matches!(self.cause, Cause::ConnectionLost) {
            self.cause = Cause::Unreachable;
        }
        self
    }

    pub(super) fn with_login(mut self, account: String) -> Self {
        self.reason += &format!("\n{account}");
        self
    }

    /// How often to try in all.
    pub(super) fn attempts(&self) -> u32 {
        match self.cause {
            _ if self.retry_after > LONGEST_WAIT => 1,
            Cause::Status(429) => 10,
            Cause::Status(408 | 500 | 502..=504) | Cause::ConnectionLost => 6,
            Cause::Unreachable => 2,
            _ => 1,
        }
    }

    pub fn is_transient(&self) -> bool {
        self.attempts() > 1
    }

    pub fn is_missing(&self) -> bool {
        matches!(self.cause, Cause::Status(404))
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.cause, Cause::Status(401 | 403))
    }

    pub(super) fn wants_login(&self) -> bool {
        matches!(self.cause, Cause::Status(401))
    }

    pub(super) fn is_about_certificate(&self) -> bool {
        matches!(self.cause, Cause::Certificate)
    }

    pub fn into_io(self) -> io::Error {
        io::Error::other(self.reason)
    }

    /// While an image is pulled into a package.
    pub fn pulling(self, image: &str) -> Failure {
        let fix = match self.cause {
            Cause::Status(404) => {
                "Check the name and the tag. If the site gets it elsewhere, add --skip-image."
            }
            Cause::Status(401 | 403) => {
                "Check the name, and log in with docker login. \
                Some registries say the same of an image that does not exist."
            }
            _ => self.usual_fix(),
        };
        let finding = Finding::certain(FindingId::PullFailed, format!("Cannot pull {image}."));
        self.into_failure(Exit::BadInput, finding.fix(fix))
    }

    /// While a package is read from a registry.
    pub fn reading(self, address: &str) -> Failure {
        let fix = match self.cause {
            Cause::Status(404) => "Check the address and the tag.",
            Cause::Status(401 | 403) => "Check the address, and log in with docker login.",
            _ => self.usual_fix(),
        };
        let finding = Finding::certain(FindingId::PullFailed, format!("Cannot pull {address}."));
        self.into_failure(Exit::BadInput, finding.fix(fix))
    }

    pub fn pushing(self, target: &str) -> Failure {
        let fix = match self.cause {
            Cause::Status(401 | 403) => "Log in with docker login, as a user who may push there.",
            Cause::Status(404) => {
                "Some registries take a push only once its project or repository has been made."
            }
            Cause::Status(405) => "The registry is read-only or a cache. Name one that stores.",
            Cause::Status(413) => {
                "Raise the limit on a request's size, in the registry or in the proxy before it."
            }
            Cause::Status(500 | 507) => {
                "See whether the registry's disk is full. Then run the same command again."
            }
            _ => self.usual_fix(),
        };
        let finding = Finding::certain(FindingId::PushFailed, format!("Cannot push {target}."));
        self.into_failure(Exit::Failed, finding.fix(fix))
    }

    fn usual_fix(&self) -> &'static str {
        match self.cause {
            Cause::Certificate => "If the registry has a private CA, add --registry-ca-file FILE.",
            Cause::Unreachable => {
                "Check the host. Behind a proxy, set HTTPS_PROXY. \
                For a registry without TLS, add --plain-http."
            }
            Cause::Status(429) => {
                "The registry limits requests. Log in with docker login, or wait. \
                The same command goes on where this one stopped."
            }
            _ if self.is_transient() => "The same command goes on where this one stopped.",
            _ => "Ask whoever runs the registry.",
        }
    }

    fn into_failure(self, exit: Exit, mut finding: Finding) -> Failure {
        if let Cause::Local(failure) = self.cause {
            return *failure;
        }
        finding.evidence = self.reason.lines().map(str::to_owned).collect();
        Failure::from_finding(exit, finding)
    }
}

/// A registry's own words. Those of a proxy before it are a web page, and say no more than the status.
fn message_in(body: &[u8]) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let first = body.items("errors").first();
    let message = first.map_or(body.text("details"), |error| error.text("message"));
    message.replace('\n', " ")
}

/// Without the address, whose query may be a signature.
fn root_cause(error: reqwest::Error) -> String {
    let error = anyhow::Error::new(error.without_url());
    error.root_cause().to_string()
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let reason = failure.message.clone();
        Self::new(Cause::Local(Box::new(failure)), reason)
    }
}

impl From<reqwest::Error> for Problem {
    fn from(error: reqwest::Error) -> Self {
        if let Some(status) = error.status() {
            return Self::of_status(status.as_u16(), "");
        }
        let is_final = error.is_redirect() || error.is_builder();
        let reason = root_cause(error);
        if is_final {
            Self::unusable(reason)
        } else if reason.contains("certificate") {
            Self::new(Cause::Certificate, reason)
        } else if reason.contains("corrupt message") {
            Self::new(Cause::ConnectionLost, "it does not speak TLS")
        } else {
            Self::new(Cause::ConnectionLost, reason)
        }
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.downcast::<reqwest::Error>() {
            Ok(error) => error.into(),
            Err(error) => Self::new(Cause::ConnectionLost, error),
        }
    }
}

impl From<OciDistributionError> for Problem {
    fn from(error: OciDistributionError) -> Self {
        use OciDistributionError as Error;
        use OciErrorCode as Code;

        match error {
            Error::RequestError(error) => error.into(),
            Error::UnauthorizedError { .. } => Self::of_status(401, ""),
            Error::ServerError { code, message, .. } => {
                Self::of_status(code, &message_in(message.as_bytes()))
            }
            // It keeps the registry's code and drops the status.
            Error::RegistryError { envelope, .. } => {
                let first = envelope.errors.first();
                let status = match first.map(|first| &first.code) {
                    Some(Code::BlobUnknown | Code::NameUnknown | Code::NotFound) => 404,
                    Some(Code::Denied | Code::Unauthorized) => 403,
                    Some(Code::Toomanyrequests) => 429,
                    _ => 400,
                };
                Self::of_status(status, first.map_or("", |first| &first.message))
            }
            other => Self::unusable(other),
        }
    }
}
