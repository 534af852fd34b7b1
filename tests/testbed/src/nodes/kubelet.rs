//! The loop that plays the kubelet of every node.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::behaviour::Scripts;
use super::status::{Missing, Situation, Warning};
use crate::api::{Answer, Api, unless_code};
use crate::wait::{is_deleted, items, name_of, namespace_of, now, text};
use crate::watch::Change;

const TICK: Duration = Duration::from_millis(100);
const POD_NETWORK: Ipv4Addr = Ipv4Addr::new(10, 244, 0, 0);

pub(super) struct Kubelet {
    api: Api,
    scripts: Arc<Scripts>,
    check_mounts: bool,
    pods: HashMap<String, Pod>,
    addresses_used: u32,
}

struct Pod {
    object: Value,
    address: String,
    bound: Instant,
    /// When to look at it next.
    due: Option<Instant>,
    has_mounts: bool,
    /// The last status sent, with its times left blank.
    reported: Value,
    warned: Vec<Warning>,
}

impl Kubelet {
    pub(super) fn new(api: Api, scripts: Arc<Scripts>, check_mounts: bool) -> Self {
        Self {
            api,
            scripts,
            check_mounts,
            pods: HashMap::new(),
            addresses_used: 1,
        }
    }

    /// Runs until the sender of `changes` is dropped.
    pub(super) fn run(mut self, changes: &Receiver<Change>) {
        let mut revision = 0;
        loop {
            match changes.recv_timeout(TICK) {
                Ok(first) => std::iter::once(first)
                    .chain(changes.try_iter())
                    .for_each(|change| self.note(change)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            let (latest, start) = (self.scripts.revision(), Instant::now());
            for pod in self.pods.values_mut() {
                if latest != revision || pod.due.is_some_and(|due| due <= start) {
                    let again = pod.sync(&self.api, &self.scripts).unwrap_or(true);
                    pod.due = again.then(|| Instant::now() + TICK);
                }
            }
            revision = latest;
        }
    }

    fn note(&mut self, change: Change) {
        match change {
            Change::Listed(pods) => {
                let present: Vec<_> = pods.iter().map(uid).collect();
                self.pods.retain(|known, _| present.contains(known));
                pods.into_iter()
                    .for_each(|pod| self.note(Change::Updated(pod)));
            }
            Change::Removed(object) => drop(self.pods.remove(&uid(&object))),
            Change::Updated(object) if object["spec"]["nodeName"].is_null() => {}
            Change::Updated(object) => {
                let pod = self.pods.entry(uid(&object)).or_insert_with(|| {
                    self.addresses_used += 1;
                    Pod {
                        object: Value::Null,
                        address: Ipv4Addr::from_bits(POD_NETWORK.to_bits() + self.addresses_used)
                            .to_string(),
                        bound: Instant::now(),
                        due: None,
                        has_mounts: !self.check_mounts,
                        reported: Value::Null,
                        warned: Vec::new(),
                    }
                });
                (pod.object, pod.due) = (object, Some(Instant::now()));
            }
        }
    }
}

impl Pod {
    /// Returns whether to look again soon.
    fn sync(&mut self, api: &Api, scripts: &Scripts) -> Answer<bool> {
        let pod = &self.object;
        let path = api.path("Pod", namespace_of(pod), name_of(pod))?;
        let has_ended = matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed");
        if is_deleted(pod) {
            if pod["metadata"]["deletionGracePeriodSeconds"] != 0 {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid(pod)}});
                unless_code(404, api.request("DELETE", &path, Some(&options)))?;
            }
            return Ok(false);
        }
        if has_ended || super::behaviour::annotation(pod, "behaviour") == Some("manual") {
            return Ok(false);
        }
        let missing = if self.has_mounts {
            None
        } else {
            first_missing(api, pod)?
        };
        self.has_mounts = missing.is_none();
        let (age, since) = (self.bound.elapsed(), now());
        let mut situation = Situation {
            pod,
            scripts,
            age,
            address: &self.address,
            since: "",
            missing,
        };
        let timeless = situation.report();
        for warning in timeless
            .warnings
            .iter()
            .filter(|warning| !self.warned.contains(warning))
        {
            // A namespace that is being deleted refuses events.
            unless_code(403, api.try_apply(&event(pod, warning)))?;
        }
        self.warned = timeless.warnings;
        if timeless.status != self.reported {
            situation.since = &since;
            let patch = json!({"metadata": {"uid": uid(pod)}, "status": situation.report().status});
            unless_code(
                404,
                api.request("PATCH", &format!("{path}/status"), Some(&patch)),
            )?;
            self.reported = timeless.status;
        }
        Ok(timeless.unsettled)
    }
}

fn uid(object: &Value) -> String {
    text(&object["metadata"]["uid"]).into()
}

fn first_missing(api: &Api, pod: &Value) -> Answer<Option<Missing>> {
    let mut references = Vec::new();
    for volume in items(&pod["spec"]["volumes"]) {
        references.push(("secret", &volume["secret"], volume["name"].as_str()));
        references.push(("configmap", &volume["configMap"], volume["name"].as_str()));
    }
    for container in items(&pod["spec"]["containers"]) {
        for source in items(&container["envFrom"]) {
            references.extend([
                ("secret", &source["secretRef"], None),
                ("configmap", &source["configMapRef"], None),
            ]);
        }
        for source in items(&container["env"])
            .iter()
            .map(|variable| &variable["valueFrom"])
        {
            references.push(("secret", &source["secretKeyRef"], None));
            references.push(("configmap", &source["configMapKeyRef"], None));
        }
    }
    for (kind, reference, volume) in references {
        let Some(name) = reference["secretName"]
            .as_str()
            .or(reference["name"].as_str())
        else {
            continue;
        };
        if reference["optional"] != true && api.try_find(kind, namespace_of(pod), name)?.is_none() {
            return Ok(Some(Missing {
                kind,
                name: name.into(),
                volume: volume.map(String::from),
            }));
        }
    }
    Ok(None)
}

fn event(pod: &Value, warning: &Warning) -> Value {
    let Warning {
        reason,
        message,
        field_path,
        count,
    } = warning;
    let topic: String = format!("{reason}{field_path}")
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .collect();
    json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": format!("{}.{}", uid(pod), topic.to_lowercase()), "namespace": namespace_of(pod)},
        "involvedObject": {
            "apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "namespace": namespace_of(pod),
            "uid": uid(pod), "fieldPath": field_path,
        },
        "type": "Warning", "reason": reason, "message": message, "count": count,
        "firstTimestamp": pod["metadata"]["creationTimestamp"], "lastTimestamp": now(),
        "source": {"component": "kubelet", "host": pod["spec"]["nodeName"]},
    })
}
