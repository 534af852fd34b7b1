//! A proxy in front of an API server that logs requests and makes them go wrong.

mod clock;
mod fault;
mod relay;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use jiff::SignedDuration;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::watch;

use crate::api::Api;
use crate::cluster::Cluster;
use crate::process::scratch;
use crate::serve::{Task, converse, listen};
use crate::users::Kubeconfig;
pub use fault::Fault;

const TOKEN_PREFIX: &str = "proxy-token-";

/// One request that reached the proxy.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    pub method: String,
    pub path: String,
    pub query: String,
    pub fault: Option<Fault>,
    uses_own_token: bool,
}

impl Exchange {
    pub fn is_watch(&self) -> bool {
        self.query
            .split('&')
            .any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }

    /// Whether it can change anything: dry runs and access reviews cannot.
    pub fn is_write(&self) -> bool {
        self.method != "GET"
            && !self.query.contains("dryRun=All")
            && !self.path.ends_with("reviews")
    }
}

type Chooser = Arc<dyn Fn(&Exchange) -> Option<Fault> + Send + Sync>;

struct State {
    user: Api,
    anonymous: Api,
    credential_file: PathBuf,
    settings: Mutex<Settings>,
    log: Mutex<Vec<Exchange>>,
    /// How many writes the server has answered.
    answered_writes: AtomicUsize,
}

#[derive(Default)]
struct Settings {
    chooser: Option<Chooser>,
    answers: HashMap<String, Value>,
    clock_shift: SignedDuration,
    token_number: u32,
}

/// Passes everything on unharmed until told otherwise. Bearer tokens other than its own reach the server as they are.
pub struct Proxy {
    state: Arc<State>,
    kubeconfig: Kubeconfig,
    is_down: watch::Sender<bool>,
    _folder: TempDir,
    _task: Task,
}

impl Proxy {
    /// With the administrator's rights.
    pub fn start(cluster: &Cluster) -> Self {
        Self::as_user(cluster, cluster)
    }

    pub fn as_user(cluster: &Cluster, user: &Api) -> Self {
        let (folder, ca) = (scratch(), cluster.ca());
        let connect = |server: &str| Api::connect(server, &ca, None).expect("the cluster's own CA");
        let state = Arc::new(State {
            user: user.clone(),
            anonymous: connect(cluster.server()),
            credential_file: folder.path().join("credential.json"),
            settings: Mutex::default(),
            log: Mutex::default(),
            answered_writes: AtomicUsize::new(0),
        });
        state.replace_token();
        let tls = cluster
            .authority
            .server(&["127.0.0.1", "localhost"])
            .server_config();
        let (shared, (is_down, outage)) = (state.clone(), watch::channel(false));
        let (port, task) = listen(move |stream| {
            let (state, tls, mut outage) = (shared.clone(), tls.clone(), outage.clone());
            async move {
                tokio::select! {
                    biased;
                    _ = outage.wait_for(|is_down| *is_down) => {}
                    () = converse(stream, Some(tls), |request| relay::answer(&state, request)) => {}
                }
            }
        });
        let plugin = json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "/bin/cat",
            "args": [state.credential_file],
            "interactiveMode": "Never",
        }});
        let kubeconfig = Kubeconfig::write(
            cluster.name(),
            &ca,
            &plugin,
            connect(&format!("https://127.0.0.1:{port}")),
        );
        Self {
            state,
            kubeconfig,
            is_down,
            _folder: folder,
            _task: task,
        }
    }

    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.file()
    }

    pub fn url(&self) -> &str {
        self.kubeconfig.server()
    }

    /// Gives this share of requests, from 0 to 1, a fault of any kind.
    pub fn inject_at_random(&self, seed: u64, share: f64) {
        self.inject(fault::seeded(seed, share));
    }

    /// Asks `choose` about each request from now on. It must not block.
    pub fn inject(&self, choose: impl Fn(&Exchange) -> Option<Fault> + Send + Sync + 'static) {
        self.state.settings.lock().unwrap().chooser = Some(Arc::new(choose));
    }

    /// Lets this many writes through. The next is never answered, nor is any request after it.
    pub fn cut_off_after(&self, writes: usize) {
        let seen = AtomicUsize::new(0);
        self.inject(move |request| {
            let is_write = usize::from(request.is_write());
            let so_far = seen.fetch_add(is_write, Ordering::SeqCst) + is_write;
            (so_far > writes).then_some(Fault::Stall)
        });
    }

    /// Whether a write is stalled and the server has answered all the others, so that nothing more will change.
    pub fn is_cut_off(&self) -> bool {
        let log = self.state.log.lock().unwrap();
        let writes = log.iter().filter(|request| request.is_write());
        let (stalled, passed): (Vec<_>, Vec<_>) =
            writes.partition(|write| write.fault == Some(Fault::Stall));
        !stalled.is_empty() && passed.len() == self.state.answered_writes.load(Ordering::SeqCst)
    }

    /// While down, the proxy drops every connection, as a stopped API server does.
    pub fn set_down(&self, is_down: bool) {
        self.is_down.send_replace(is_down);
    }

    /// Answers a path, such as `/version`, in the server's place.
    pub fn answer(&self, path: &str, body: Value) {
        self.state
            .settings
            .lock()
            .unwrap()
            .answers
            .insert(path.into(), body);
    }

    /// Makes the server's clock seem this far ahead, in the `Date` header and in every timestamp.
    pub fn shift_clock(&self, seconds: i64) {
        self.state.settings.lock().unwrap().clock_shift = SignedDuration::from_secs(seconds);
    }

    /// The requests so far, in their order of arrival.
    pub fn requests(&self) -> Vec<Exchange> {
        self.state.log.lock().unwrap().clone()
    }
}

impl State {
    fn replace_token(&self) {
        let mut settings = self.settings.lock().unwrap();
        settings.token_number += 1;
        let credential = json!({
            "apiVersion": "client.authentication.k8s.io/v1",
            "kind": "ExecCredential",
            "status": {"token": format!("{TOKEN_PREFIX}{}", settings.token_number)},
        });
        // The plugin may be reading the file, so it is replaced in one step.
        let draft = self.credential_file.with_extension("new");
        let _ = std::fs::write(&draft, credential.to_string())
            .and_then(|()| std::fs::rename(draft, &self.credential_file));
    }
}
