//! A whole cluster: the control plane, its simulated nodes, and an administrator's access.

use std::ops::Deref;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::api::Api;
use crate::control_plane::{ControlPlane, NETWORK_SOCKET};
use crate::gate::Pass;
use crate::nodes::{Behaviour, Node, Nodes};
use crate::pki::Authority;
use crate::process::{scratch, tie_to_this_process};
use crate::tools;
use crate::users::Kubeconfig;

/// The cluster that the tests of one binary share. Stay inside your namespace, and name the rest with `unique`.
pub fn shared() -> &'static Cluster {
    static SHARED: LazyLock<&Cluster> =
        LazyLock::new(|| Cluster::builder().name("shared").start_static());
    &SHARED
}

/// Stops when dropped. It dereferences to an administrator's [`Api`].
pub struct Cluster {
    pub(crate) nodes: Nodes,
    control_plane: ControlPlane,
    api: Api,
    admin: Kubeconfig,
    name: String,
    pub(crate) authority: std::sync::Arc<Authority>,
    folder: TempDir,
    _pass: Option<Pass>,
}

#[derive(Clone)]
pub struct Builder {
    name: String,
    nodes: Vec<Node>,
    api_flags: Vec<String>,
    check_mounts: bool,
}

impl Builder {
    /// Also the name of the kubeconfig's context.
    pub fn name(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    /// In place of the one roomy amd64 node.
    pub fn nodes(mut self, nodes: impl IntoIterator<Item = Node>) -> Self {
        self.nodes = nodes.into_iter().collect();
        self
    }

    pub fn api_server_flag(mut self, flag: &str) -> Self {
        self.api_flags.push(flag.into());
        self
    }

    /// Starts pods whose Secrets or ConfigMaps are missing, for stacks whose real programs would have made them.
    pub fn ignore_missing_mounts(mut self) -> Self {
        self.check_mounts = false;
        self
    }

    /// Waits its turn while other tests hold private clusters.
    pub fn start(self) -> Cluster {
        self.launch(Some(Pass::take()))
    }

    /// A cluster for a `static` that several tests share. It lasts as long as the process.
    pub fn start_static(self) -> &'static Cluster {
        Box::leak(Box::new(self.launch(None)))
    }

    fn launch(self, pass: Option<Pass>) -> Cluster {
        let (folder, authority) = (scratch(), std::sync::Arc::new(Authority::new(&self.name)));
        let control_plane = ControlPlane::prepare(folder.path(), &authority, &self.api_flags);
        let (server, ca) = (control_plane.url(), authority.identity().certificate);
        let identity = authority.client("admin", Some("system:masters"));
        let admin = Kubeconfig::with_certificate(&self.name, &server, &ca, &identity);
        let api = Api::clone(&admin);
        control_plane.start_api_server(&api);
        let nodes = Nodes::start(
            &api,
            &authority,
            &folder.path().join(NETWORK_SOCKET),
            self.check_mounts,
        );
        self.nodes.iter().for_each(|node| node.register(&api));
        control_plane.start_controllers(&api, admin.file());
        Cluster {
            nodes,
            control_plane,
            api,
            admin,
            name: self.name,
            authority,
            folder,
            _pass: pass,
        }
    }
}

impl Cluster {
    /// A private cluster with one node. It costs seconds: prefer [`shared`].
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// Private clusters with these names, started side by side.
    pub fn start_many<const N: usize>(names: [&str; N]) -> [Self; N] {
        std::thread::scope(|scope| {
            let starting = names.map(|name| {
                let pass = Pass::take();
                scope.spawn(move || Self::builder().name(name).launch(Some(pass)))
            });
            starting.map(|thread| thread.join().expect("the cluster starts"))
        })
    }

    pub fn builder() -> Builder {
        Builder {
            name: "testbed".into(),
            nodes: vec![Node::new("node-1")],
            api_flags: Vec::new(),
            check_mounts: true,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        self.admin.file()
    }

    /// The cluster's CA as PEM. Simulated webhooks answer with a certificate from it, so it serves as a `caBundle`.
    pub fn ca(&self) -> String {
        self.authority.identity().certificate
    }

    /// Kills the API server.
    pub fn stop_api(&self) {
        self.control_plane.stop_api_server();
    }

    /// Starts the API server on its old port, and waits until it is ready.
    pub fn start_api(&self) {
        self.control_plane.start_api_server(&self.api);
    }

    /// Adds a node, or changes the one of that name.
    pub fn add_node(&self, node: &Node) {
        node.register(&self.api);
    }

    /// Decides what present and future containers do whose image contains `image_part`. The latest script wins.
    pub fn script_image(&self, image_part: &str, behaviour: Behaviour) {
        self.nodes.script(image_part, behaviour);
    }

    /// Runs kubectl as the administrator, and returns what it printed.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = self
            .command("kubectl")
            .args(arguments)
            .output()
            .expect("kubectl runs");
        assert!(
            status.success(),
            "kubectl {arguments:?}: {}",
            String::from_utf8_lossy(&stderr)
        );
        String::from_utf8_lossy(&stdout).into_owned()
    }

    /// A program such as `helm`, set up to talk to this cluster as the administrator.
    #[track_caller]
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(
            tools::find(program).unwrap_or_else(|| panic!("{program} is not installed")),
        );
        command.env_clear().env("PATH", tools::search_path());
        command
            .env("HOME", self.folder.path())
            .env("KUBECONFIG", self.kubeconfig());
        tie_to_this_process(&mut command);
        command
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
