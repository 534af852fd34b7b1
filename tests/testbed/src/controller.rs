//! Background loops that play an operator.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::api::Api;
use crate::wait::{is_deleted, name_of, namespace_of};

const PAUSE: Duration = Duration::from_millis(200);

/// Stops when dropped, so bind it to a name.
#[must_use]
pub struct Controller(Option<(Sender<()>, JoinHandle<()>)>);

impl Controller {
    /// Calls `round` several times a second.
    pub fn start(mut round: impl FnMut() + Send + 'static) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut pause = PAUSE;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let began = Instant::now();
                round();
                // On a busy machine, most of the time must be left to what is being tested.
                pause = (began.elapsed() * 4).clamp(PAUSE, PAUSE * 5);
            }
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            assert!(
                thread.join().is_ok() || thread::panicking(),
                "a simulated operator panicked"
            );
        }
    }
}

impl Api {
    /// Gives every object of a kind, which need not be defined yet, the status that `status_of` returns for it.
    pub fn play_status(
        &self,
        kind: &str,
        namespace: &str,
        status_of: impl Fn(&Value) -> Value + Send + 'static,
    ) -> Controller {
        let (api, kind, namespace) = (self.clone(), kind.to_owned(), namespace.to_owned());
        Controller::start(move || {
            for object in api.try_list(&kind, &namespace).unwrap_or_default() {
                let status = status_of(&object);
                if !is_deleted(&object) && !status.is_null() && object["status"] != status {
                    let _ = api.try_patch_status(
                        &kind,
                        namespace_of(&object),
                        name_of(&object),
                        &status,
                    );
                }
            }
        })
    }
}
