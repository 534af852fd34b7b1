//! When Open Cluster Management's own resources are not ready, although the conditions of their rule hold.

use serde_json::Value;

use super::Readiness;
use crate::json::Json;
use crate::k8s::ocm::{CLUSTER_GROUP, Klusterlet, ManagedCluster, OPERATOR_GROUP};

/// Asked before any rule. `None` leaves the object to the bundle's rule and the general ones.
pub(super) fn judge(live: &Value) -> Option<Readiness> {
    if live.is_terminating() {
        return None;
    }
    let reason = match (live.group(), live.kind()) {
        (OPERATOR_GROUP, "Klusterlet") => cut_off(Klusterlet(live))?,
        (CLUSTER_GROUP, "ManagedCluster") if ManagedCluster(live).is_denied() => {
            "the hub no longer accepts it".to_owned()
        }
        _ => return None,
    };
    Some(Readiness::Progressing(reason))
}

/// An agent whose token works only waits to be accepted, and `join --wait` must end before that.
fn cut_off(klusterlet: Klusterlet<'_>) -> Option<String> {
    let connection = klusterlet.degraded_connection()?;
    let reason = connection.condition.reason();
    connection
        .is_broken()
        .then(|| format!("not connected to its hub ({reason})"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn klusterlet(reason: &str) -> Value {
        let condition =
            json!({"type": "HubConnectionDegraded", "status": "True", "reason": reason});
        json!({"apiVersion": format!("{OPERATOR_GROUP}/v1"), "kind": "Klusterlet", "status": {"conditions": [condition]}})
    }

    #[test]
    fn a_klusterlet_may_wait_for_accept_but_not_be_cut_off() {
        let waiting = klusterlet("BootstrapSecretFunctional,HubKubeConfigSecretMissing");
        assert_eq!(judge(&waiting), None);

        let cut_off = klusterlet("BootstrapSecretError,HubKubeConfigError");
        assert!(matches!(judge(&cut_off), Some(Readiness::Progressing(_))));
    }

    #[test]
    fn a_cluster_whose_acceptance_was_withdrawn_is_not_ready() {
        let conditions = json!([{"type": "HubAcceptedManagedCluster", "status": "True"}]);
        let mut cluster = json!({
            "apiVersion": format!("{CLUSTER_GROUP}/v1"), "kind": "ManagedCluster",
            "spec": {"hubAcceptsClient": true}, "status": {"conditions": conditions},
        });
        assert_eq!(judge(&cluster), None);

        cluster.set("spec.hubAcceptsClient", false);
        assert!(matches!(judge(&cluster), Some(Readiness::Progressing(_))));
    }
}
