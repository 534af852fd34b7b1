//! Simulated nodes. No container runs: a kubelet of ours reports what a real one would.

mod behaviour;
mod kubelet;
mod network;
mod node;
mod status;

use std::path::Path;
use std::sync::{Arc, mpsc};

pub use behaviour::Behaviour;
pub(crate) use behaviour::Scripts;
pub use node::Node;

use crate::api::Api;
use crate::pki::Authority;
use crate::serve::Task;
use crate::watch::follow;

pub(crate) struct Nodes {
    pub(crate) scripts: Arc<Scripts>,
    _tasks: [Task; 2],
}

impl Nodes {
    pub(crate) fn start(
        api: &Api,
        authority: &Arc<Authority>,
        socket: &Path,
        check_mounts: bool,
    ) -> Self {
        let scripts = Arc::<Scripts>::default();
        let (sender, changes) = mpsc::channel();
        let kubelet = kubelet::Kubelet::new(api.clone(), scripts.clone(), check_mounts);
        std::thread::spawn(move || kubelet.run(&changes));
        let network = network::serve(socket, api.clone(), authority.clone(), scripts.clone());
        Self {
            scripts,
            _tasks: [follow(api.clone(), "/api/v1/pods".into(), sender), network],
        }
    }

    pub(crate) fn script(&self, image_part: &str, behaviour: Behaviour) {
        self.scripts.add(image_part, behaviour);
    }
}
