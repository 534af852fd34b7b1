//! One request to the API server.

use std::time::Duration;

use http::Method;
use serde_json::Value;

/// What to ask of the API server, apart from who asks.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Request {
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) accept: &'static str,
    pub(super) body: Option<(&'static str, Vec<u8>)>,
}

impl Request {
    pub fn get(path: String) -> Self {
        Self {
            method: Method::GET,
            path,
            accept: "application/json, */*",
            body: None,
        }
    }

    pub fn post(path: String, body: &Value) -> Self {
        Self::with_body(Method::POST, path, "application/json", body)
    }

    pub fn put(path: String, body: &Value) -> Self {
        Self::with_body(Method::PUT, path, "application/json", body)
    }

    /// A server-side apply.
    pub(super) fn apply(path: String, object: &Value) -> Self {
        let body = escape_for_yaml(&object.to_string()).into_bytes();
        Self {
            method: Method::PATCH,
            body: Some(("application/apply-patch+yaml", body)),
            ..Self::get(path)
        }
    }

    pub(super) fn with_body(
        method: Method,
        path: String,
        content_type: &'static str,
        body: &Value,
    ) -> Self {
        Self {
            method,
            body: Some((content_type, body.to_string().into_bytes())),
            ..Self::get(path)
        }
    }

    pub fn query(mut self, key: &str, value: &str) -> Self {
        self.path
            .push(if self.path.contains('?') { '&' } else { '?' });
        self.path.push_str(
            &url::form_urlencoded::Serializer::new(String::new())
                .append_pair(key, value)
                .finish(),
        );
        self
    }

    pub(super) fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn dry_run(self) -> Self {
        self.query("dryRun", "All")
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.path.contains("dryRun=All")
    }

    /// A review is posted, but stores nothing.
    pub(super) fn is_write(&self) -> bool {
        let is_review = self.path.starts_with("/apis/authorization.k8s.io/")
            || self.path.starts_with("/apis/authentication.k8s.io/");
        self.method != Method::GET && !self.is_dry_run() && !is_review
    }

    /// How long the server may stay silent at first. A write may sit behind a webhook, which gets ten seconds,
    /// and a large one, such as a CRD, keeps a small server busy for long. Sending it again would only add to that.
    pub(super) fn patience(&self) -> Duration {
        match self.body_size() as u64 {
            0 => Duration::from_secs(5),
            bytes => Duration::from_secs((12 + bytes / 10_000).min(60)),
        }
    }

    pub(super) fn body_size(&self) -> usize {
        self.body.as_ref().map_or(0, |(_, body)| body.len())
    }
}

/// The server reads an apply as YAML. That refuses some characters which JSON allows, and folds others as line breaks.
fn escape_for_yaml(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                escaped.push_str(&format!("\\u{:04x}", u32::from(letter)));
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}
