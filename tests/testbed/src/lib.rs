//! Throwaway Kubernetes clusters for tests and the demo.
//!
//! etcd, the API server, the controllers and the scheduler are real and listen on loopback. Nodes are simulated.
//! Every call blocks, and panics with the server's answer when it fails, as an assertion would.

mod api;
mod cluster;
mod control_plane;
mod controller;
mod file_server;
mod gate;
mod namespace;
mod nodes;
mod ocm;
mod pki;
mod process;
mod proxy;
mod serve;
pub mod tools;
mod users;
mod wait;
mod watch;

pub use api::{Api, ApiError, parse_yaml};
pub use cluster::{Builder, Cluster, shared};
pub use controller::Controller;
pub use file_server::{FileServer, Reply, Request};
pub use namespace::{Namespace, namespace, unique};
pub use nodes::{Behaviour, Node};
pub use ocm::{Ocm, WorkAgent};
pub use process::{send_signal, tie_to_this_process};
pub use proxy::{Exchange, Fault, Proxy};
pub use rustix::process::Signal;
pub use users::Kubeconfig;
pub use wait::{condition, eventually, skip, until};
