//! What a simulated container does, and how a test chooses it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;

use crate::wait::{name_of, namespace_of, text};

/// Chosen by [`crate::Cluster::script_image`], else by the pod's annotation `testbed/behaviour`, else by a word in the
/// image's name. The word is the variant's name in lower case with hyphens, such as `registry.test/not-found:1`.
///
/// More annotations: `testbed/delay` (seconds before containers start), `testbed/log`, `testbed/log-bytes` (filler
/// before that log) and `testbed/exit-code`. With `testbed/behaviour: manual` the test writes the status itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// Runs and is ready, or exits with 0 in a pod that is meant to end.
    Healthy,
    /// The registry has no such image.
    NotFound,
    /// The registry does not answer.
    Unreachable,
    /// Exits with an error: a crash loop, or a failed pod if it may not restart.
    Crash,
    /// Like `Crash`, for lack of memory.
    OutOfMemory,
    /// Runs for ever and fails its readiness probe.
    NeverReady,
    /// Stays in `ContainerCreating`.
    NeverStarts,
}

const WORDS: [(&str, Behaviour); 7] = [
    ("healthy", Behaviour::Healthy),
    ("not-found", Behaviour::NotFound),
    ("unreachable", Behaviour::Unreachable),
    ("crash", Behaviour::Crash),
    ("out-of-memory", Behaviour::OutOfMemory),
    ("never-ready", Behaviour::NeverReady),
    ("never-starts", Behaviour::NeverStarts),
];

#[derive(Default)]
pub(crate) struct Scripts {
    images: Mutex<Vec<(String, Behaviour)>>,
    /// By `NAMESPACE/DEPLOYMENT`.
    logs: Mutex<HashMap<String, String>>,
}

impl Scripts {
    pub(super) fn add(&self, image_part: &str, behaviour: Behaviour) {
        self.images
            .lock()
            .unwrap()
            .push((image_part.into(), behaviour));
    }

    /// Grows with every change.
    pub(super) fn revision(&self) -> usize {
        self.images.lock().unwrap().len()
    }

    pub(super) fn behaviour(&self, pod: &Value, container: &Value) -> Behaviour {
        let image = text(&container["image"]);
        let scripted = self
            .images
            .lock()
            .unwrap()
            .iter()
            .rfind(|(part, _)| image.contains(part))
            .map(|rule| rule.1);
        let named = |name: &str| {
            WORDS
                .iter()
                .find(|(word, _)| name.contains(word))
                .map(|pair| pair.1)
        };
        scripted
            .or_else(|| named(annotation(pod, "behaviour")?))
            .or_else(|| named(image))
            .unwrap_or(Behaviour::Healthy)
    }

    pub(crate) fn append_log(&self, deployment: &Value, line: &str) {
        let key = format!("{}/{}", namespace_of(deployment), name_of(deployment));
        self.logs
            .lock()
            .unwrap()
            .entry(key)
            .or_default()
            .extend([line, "\n"]);
    }

    pub(super) fn log(&self, pod: &Value) -> String {
        let deployment = name_of(pod).rsplitn(3, '-').last().unwrap_or_default();
        let appended = self
            .logs
            .lock()
            .unwrap()
            .get(&format!("{}/{deployment}", namespace_of(pod)))
            .cloned();
        format!(
            "{}\n{}",
            annotation(pod, "log").unwrap_or("starting").trim_end(),
            appended.unwrap_or_default()
        )
    }
}

pub(super) fn annotation<'a>(pod: &'a Value, name: &str) -> Option<&'a str> {
    pod["metadata"]["annotations"][format!("testbed/{name}")].as_str()
}

pub(super) fn delay(pod: &Value) -> Duration {
    let seconds =
        annotation(pod, "delay").and_then(|delay| delay.trim_end_matches('s').parse().ok());
    Duration::from_secs_f64(seconds.unwrap_or(0.0))
}
