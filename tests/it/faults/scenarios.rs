//! The commands of the campaign, and the state that each must leave.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::campaign::{Campaign, Site};
use super::sample::Sample;
use crate::support::*;

const AMPLE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug)]
pub enum Scenario {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
    /// Must fail for certain.
    MissingImage,
    /// Must run out of time.
    NeverReady,
}

impl Scenario {
    /// Only the command under test meets faults. A purge then shows whether the record knew of everything.
    pub fn play(self, campaign: &Campaign, site: &Site, seed: u64) {
        let label = format!("{self:?}");
        campaign.judge(&label, seed, || {
            let sample = site.while_up(|| Sample::new(site.cluster, format!("seed-{seed}")));
            if matches!(self, Self::Upgrade | Self::Rollback | Self::Uninstall) {
                site.while_up(|| sample.shell.run(sample.install(1, "web")).success());
            }
            if matches!(self, Self::Rollback) {
                site.while_up(|| sample.shell.run(sample.install(2, "web")).success());
            }
            let (arguments, timeout, code) = match self {
                Self::Install => (sample.install(1, "web"), AMPLE, 0),
                Self::Upgrade => (sample.install(2, "web"), AMPLE, 0),
                Self::Rollback => (sample.rollback(), AMPLE, 0),
                Self::Uninstall => (sample.uninstall(), AMPLE, 0),
                Self::MissingImage => (sample.install(1, "not-found"), AMPLE, 1),
                Self::NeverReady => (sample.install(1, "never-ready"), Duration::from_secs(90), 5),
            };
            let outcome = campaign
                .run(site, &sample.shell, seed, timeout, |_| arguments)
                .exits(code);
            site.while_up(|| match self {
                Self::Install | Self::Rollback => sample.assert_at(1),
                Self::Upgrade => sample.assert_at(2),
                Self::Uninstall => sample.assert_gone(),
                Self::MissingImage => drop(outcome.says("not-found:1")),
                Self::NeverReady => {}
            });
            // A run that ran out of time before its first write has left no record to purge.
            if site.while_up(|| sample.has_record()) {
                site.while_up(|| sample.shell.run(sample.uninstall()).success());
            }
            site.while_up(|| sample.assert_gone());
        });
    }
}

/// `init`, `join` and `accept`, with three seeds from this one on, on a cluster that joins itself.
pub fn ocm(campaign: &Campaign, site: &Site, seed: u64) {
    let cluster = site.cluster;
    let (shell, _programs) = (Shell::on(cluster), Ocm::simulate(cluster));
    site.while_up(|| publish_own_address(cluster));
    let holds = |kind, name, wanted| {
        site.while_up(|| condition(&cluster.get(kind, "", name), wanted).map(String::from))
    };
    campaign.judge("Init", seed, || {
        campaign
            .run(site, &shell, seed, AMPLE, |_| "init --wait".into())
            .success()
            .stdout_has("--hub-token");
        assert_eq!(
            holds("ClusterManager", "cluster-manager", "Progressing").as_deref(),
            Some("False")
        );
        assert_eq!(
            site.while_up(|| cluster.list("ValidatingWebhookConfiguration", ""))
                .len(),
            3
        );
    });
    campaign.judge("Join", seed + 1, || {
        let token = site.while_up(|| cluster.token("open-cluster-management", "agent-registration-bootstrap")).unwrap();
        shell.write("ca.crt", cluster.ca());
        let flags =
            format!("--hub-token {token} --ca-file ca.crt --force-internal-endpoint-lookup --cluster-name edge");
        campaign
            .run(site, &shell, seed + 1, AMPLE, |hub| format!("join --wait --hub-apiserver {hub} {flags}"))
            .success();
        assert_eq!(holds("Klusterlet", "klusterlet", "RegistrationDesiredDegraded").as_deref(), Some("False"));
        assert_eq!(holds("ManagedCluster", "edge", "ManagedClusterJoined"), None);
    });
    campaign.judge("Accept", seed + 2, || {
        campaign
            .run(site, &shell, seed + 2, AMPLE, |_| {
                "accept --clusters edge --wait".into()
            })
            .success();
        assert_eq!(
            holds("ManagedCluster", "edge", "ManagedClusterConditionAvailable").as_deref(),
            Some("True")
        );
    });
}

/// The agent's client certificate cannot pass through the proxy, so the agent must learn the real address.
fn publish_own_address(cluster: &Cluster) {
    let entry = json!({"server": cluster.server(), "certificate-authority-data": BASE64_STANDARD.encode(cluster.ca())});
    let kubeconfig =
        json!({"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": entry}]});
    let metadata = json!({"name": "cluster-info", "namespace": "kube-public"});
    let data = json!({"kubeconfig": kubeconfig.to_string()});
    cluster.create(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
    );
}
