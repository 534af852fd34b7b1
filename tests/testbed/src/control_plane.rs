//! The four real servers of a cluster.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use crate::api::Api;
use crate::pki::{Authority, new_key};
use crate::process::{Daemon, Port};
use crate::tools;
use crate::wait::until;

/// The socket through which the API server reaches nodes, webhooks and aggregated APIs.
pub(crate) const NETWORK_SOCKET: &str = "network.sock";

pub(crate) struct ControlPlane {
    api_server: Mutex<Option<Daemon>>,
    others: Mutex<Vec<Daemon>>,
    api_flags: Vec<String>,
    folder: PathBuf,
    ports: [Port; 3],
}

impl ControlPlane {
    /// Starts etcd.
    pub(crate) fn prepare(
        folder: &Path,
        authority: &Authority,
        extra_api_flags: &[String],
    ) -> Self {
        write_files(folder, authority);
        let ports = [Port::claim(), Port::claim(), Port::claim()];
        let [api, client, peer] = ports.each_ref().map(|port| port.number);
        let etcd = Daemon::start(&tools::server("etcd"), &etcd_flags(client, peer), folder);
        // Node conditions are scripted, so nothing may derive taints from them.
        let mut api_flags = words(&format!(
            "--etcd-servers=http://127.0.0.1:{client} --bind-address=127.0.0.1 --secure-port={api}
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16
             --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt
             --service-account-key-file=sa.pub --service-account-signing-key-file=sa.key
             --service-account-issuer=https://kubernetes.default.svc --authorization-mode=RBAC
             --enable-bootstrap-token-auth --allow-privileged --disable-admission-plugins=TaintNodesByCondition
             --egress-selector-config-file=egress.json --enable-aggregator-routing
             --kubelet-preferred-address-types=InternalIP --profiling=false"
        ));
        api_flags.extend_from_slice(extra_api_flags);
        Self {
            api_server: Mutex::default(),
            others: Mutex::new(vec![etcd]),
            api_flags,
            folder: folder.into(),
            ports,
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.ports[0].number)
    }

    pub(crate) fn start_api_server(&self, api: &Api) {
        let mut slot = self.api_server.lock().unwrap();
        let server = slot.get_or_insert_with(|| {
            Daemon::start(
                &tools::server("kube-apiserver"),
                &self.api_flags,
                &self.folder,
            )
        });
        until("the API server", || {
            server.assert_running();
            self.assert_others_running();
            api.request("GET", "/readyz", None).is_ok()
        });
    }

    pub(crate) fn stop_api_server(&self) {
        self.api_server.lock().unwrap().take();
    }

    pub(crate) fn start_controllers(&self, api: &Api, kubeconfig: &Path) {
        let common =
            "--leader-elect=false --secure-port=0 --kube-api-qps=1000 --kube-api-burst=1000";
        // Simulated nodes send no heartbeats, so nothing may judge them by it.
        let controllers =
            "--controllers=*,bootstrapsigner,tokencleaner,-nodelifecycle --root-ca-file=ca.crt
            --service-account-private-key-file=sa.key --concurrent-namespace-syncs=30
            --cluster-signing-cert-file=ca.crt --cluster-signing-key-file=ca.key";
        for (program, own) in [
            ("kube-controller-manager", controllers),
            ("kube-scheduler", ""),
        ] {
            let mut flags = words(&format!("{common} {own}"));
            flags.push(format!("--kubeconfig={}", kubeconfig.display()));
            if tools::minor_version() < 23 {
                // They still listen on a fixed port without TLS, which two clusters cannot share.
                flags.push("--port=0".into());
            }
            self.others.lock().unwrap().push(Daemon::start(
                &tools::server(program),
                &flags,
                &self.folder,
            ));
        }
        until("the controllers", || {
            self.assert_others_running();
            api.exists("ServiceAccount", "default", "default")
                && api.exists("ConfigMap", "default", "kube-root-ca.crt")
        });
    }

    fn assert_others_running(&self) {
        self.others
            .lock()
            .unwrap()
            .iter_mut()
            .for_each(Daemon::assert_running);
    }
}

fn write_files(folder: &Path, authority: &Authority) {
    let (ca, accounts) = (authority.identity(), new_key());
    let server = authority.server(&["127.0.0.1", "localhost", "kubernetes.default.svc"]);
    let egress = serde_json::json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{
            "name": "cluster",
            "connection": {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": NETWORK_SOCKET}}},
        }],
    });
    for (name, content) in [
        ("ca.crt", ca.certificate),
        ("ca.key", ca.key),
        ("server.crt", server.certificate),
        ("server.key", server.key),
        ("sa.pub", accounts.public_key_pem()),
        ("sa.key", accounts.serialize_pem()),
        ("egress.json", egress.to_string()),
    ] {
        std::fs::write(folder.join(name), content).expect("a writable folder");
    }
}

fn etcd_flags(client: u16, peer: u16) -> Vec<String> {
    let help = Command::new(tools::server("etcd"))
        .arg("--help")
        .output()
        .expect("etcd runs");
    let help = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into_owned();
    let prefix = if help.contains("--watch-progress-notify-interval") {
        ""
    } else {
        "experimental-"
    };
    // An old etcd cannot report progress on request. Unless it does so often, new watches end in an ERROR event.
    words(&format!(
        "--data-dir=etcd --unsafe-no-fsync --{prefix}watch-progress-notify-interval=500ms
         --listen-client-urls=http://127.0.0.1:{client} --advertise-client-urls=http://127.0.0.1:{client}
         --listen-peer-urls=http://127.0.0.1:{peer} --initial-advertise-peer-urls=http://127.0.0.1:{peer}
         --initial-cluster=default=http://127.0.0.1:{peer} --heartbeat-interval=50 --election-timeout=250"
    ))
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}
