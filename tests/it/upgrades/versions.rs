//! Random versions of the common kinds. Any two of one kind can follow each other in place, and none starts a pod.

use fastrand::Rng;
use hubwright_testbed::tools;
use serde_json::{Value, json};

pub const KINDS: [(&str, &str); 12] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "CronJob"),
    ("v1", "Service"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "ServiceAccount"),
    ("networking.k8s.io/v1", "Ingress"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
    ("policy/v1", "PodDisruptionBudget"),
    ("rbac.authorization.k8s.io/v1", "Role"),
];

pub struct Versions(pub Rng);

impl Versions {
    pub fn object(&mut self, (api_version, kind): (&str, &str), name: &str) -> Value {
        let mut object = match kind {
            "Deployment" | "StatefulSet" | "DaemonSet" => {
                json!({"spec": self.workload(kind, name)})
            }
            "CronJob" => json!({"spec": self.cron_job(name)}),
            "Service" => json!({"spec": self.service()}),
            "ConfigMap" => {
                json!({"data": self.map(), "binaryData": self.maybe(json!([{"bin": "AAE="}]))})
            }
            "Secret" => self.secret(),
            "ServiceAccount" => self.service_account(),
            "Ingress" => json!({"spec": self.ingress()}),
            "NetworkPolicy" => json!({"spec": self.network_policy()}),
            "PodDisruptionBudget" => json!({"spec": self.disruption_budget()}),
            _ => json!({"rules": self.some(json!([
                {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]},
                {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "list"]},
            ]))}),
        };
        object["apiVersion"] = json!(api_version);
        object["kind"] = json!(kind);
        object["metadata"] = json!({"name": name, "labels": self.map(), "annotations": self.map()});
        drop_nulls(&mut object);
        object
    }

    fn one(&mut self, choices: Value) -> Value {
        self.0.choice(choices.as_array().unwrap()).unwrap().clone()
    }

    /// One of the choices, or half the time none.
    fn maybe(&mut self, choices: Value) -> Value {
        if self.0.bool() {
            self.one(choices)
        } else {
            Value::Null
        }
    }

    /// Any of the items, in any order.
    fn some(&mut self, items: Value) -> Value {
        let mut items = items.as_array().unwrap().clone();
        items.retain(|_| self.0.bool());
        self.0.shuffle(&mut items);
        if items.is_empty() {
            Value::Null
        } else {
            items.into()
        }
    }

    fn map(&mut self) -> Value {
        let map =
            json!({"a": self.maybe(json!(["x", "y"])), "b.example": self.maybe(json!(["x", "y"]))});
        self.one(json!([map, map, null]))
    }

    fn workload(&mut self, kind: &str, name: &str) -> Value {
        let mut spec = json!({
            "selector": {"matchLabels": {"app": name}},
            "template": self.template(name),
            "minReadySeconds": self.maybe(json!([3, 5])),
        });
        let rolling = json!({"type": "RollingUpdate"});
        if kind == "Deployment" {
            let surge = json!({"rollingUpdate": {"maxSurge": 2}});
            spec["strategy"] = self.maybe(json!([{"type": "Recreate"}, rolling, surge, {}]));
            spec["replicas"] = self.maybe(json!([2, 3]));
            spec["paused"] = json!(true);
        } else if kind == "StatefulSet" {
            let partition = json!({"rollingUpdate": {"partition": 1}});
            spec["updateStrategy"] = self.maybe(json!([{"type": "OnDelete"}, rolling, partition]));
            if tools::has_or_skip(27, "a PVC retention policy") {
                spec["persistentVolumeClaimRetentionPolicy"] =
                    self.maybe(json!([{"whenScaled": "Delete"}]));
            }
            spec["replicas"] = json!(0);
        } else {
            let unavailable = json!({"rollingUpdate": {"maxUnavailable": 2}});
            spec["updateStrategy"] =
                self.maybe(json!([{"type": "OnDelete"}, rolling, unavailable]));
        }
        spec
    }

    fn cron_job(&mut self, name: &str) -> Value {
        let mut template = self.template(name);
        template["spec"]["restartPolicy"] = self.one(json!(["Never", "OnFailure"]));
        json!({
            "suspend": true,
            "schedule": self.one(json!(["@daily", "@hourly"])),
            "concurrencyPolicy": self.maybe(json!(["Forbid", "Replace"])),
            "jobTemplate": {"spec": {"template": template, "backoffLimit": self.maybe(json!([1, 2]))}},
        })
    }

    fn template(&mut self, name: &str) -> Value {
        let mut containers = vec![self.container("main")];
        if self.0.bool() {
            containers.insert(self.0.usize(..2), self.container("side"));
        }
        let mut volume = self.one(
            json!([{"emptyDir": {}}, {"configMap": {"name": "c"}}, {"hostPath": {"path": "/d"}}]),
        );
        volume["name"] = json!("data");
        let init = self.container("init");

        let mut spec = json!({
            "containers": containers,
            "initContainers": self.maybe(json!([[{"name": "init", "image": init["image"], "env": init["env"]}]])),
            "volumes": [volume],
            "nodeSelector": {"no-such-node": self.one(json!(["x", "y"]))},
            "tolerations": self.some(json!([{"operator": "Exists"}, {"key": "t", "value": "v"}])),
            "securityContext": self.maybe(json!([{"runAsUser": 1}, {"fsGroup": 2}, {}])),
            "terminationGracePeriodSeconds": self.maybe(json!([5])),
            "hostNetwork": self.maybe(json!([true, false])),
        });
        let spelling =
            self.0
                .choice(["serviceAccountName", "serviceAccountName", "serviceAccount"]);
        spec[spelling.unwrap()] = self.maybe(json!(["reader", "writer"]));
        json!({"metadata": {"labels": {"app": name}, "annotations": self.map()}, "spec": spec})
    }

    fn container(&mut self, name: &str) -> Value {
        let from_field = json!({"fieldRef": {"fieldPath": "metadata.name"}});
        let from_map = json!({"configMapKeyRef": {"name": "c", "key": "k"}});
        let mode = self.one(json!([
            {"name": "MODE", "value": "x"},
            {"name": "MODE", "valueFrom": from_field},
            {"name": "MODE", "valueFrom": from_map},
        ]));
        let number = self.0.u16(80..82) + if name == "main" { 0 } else { 100 };
        let port = json!({"name": name, "containerPort": number, "protocol": self.maybe(json!(["TCP", "UDP"]))});
        let mount = json!({"name": "data", "mountPath": self.one(json!(["/a", "/b"])), "readOnly": self.maybe(json!([true]))});
        json!({
            "name": name,
            "image": self.one(json!(["web:1", "web:2", "web:latest", "web"])),
            "imagePullPolicy": self.one(json!([null, null, "Always", "Never"])),
            "args": self.some(json!(["one", "two"])),
            "env": self.some(json!([mode, {"name": "LEVEL", "value": "y"}])),
            "ports": self.some(json!([port])),
            "volumeMounts": self.some(json!([mount])),
            "resources": self.maybe(json!([{"limits": {"cpu": "1000m"}}, {"requests": {"memory": "1Gi"}}, {}])),
            "livenessProbe": self.maybe(json!([
                {"httpGet": {"port": 80}},
                {"tcpSocket": {"port": 80}, "periodSeconds": 3},
                {"exec": {"command": ["check"]}},
            ])),
        })
    }

    fn service(&mut self) -> Value {
        let service_type = self.maybe(json!([
            "ClusterIP",
            "NodePort",
            "LoadBalancer",
            "ExternalName"
        ]));
        if service_type == "ExternalName" {
            return json!({"type": service_type, "externalName": "db.example.org"});
        }
        let mut ports = vec![
            json!({"name": "http", "port": self.0.u16(80..82), "targetPort": self.maybe(json!([8080, "main"]))}),
        ];
        if self.0.bool() {
            let dns =
                json!({"name": "dns", "port": 53, "protocol": self.maybe(json!(["TCP", "UDP"]))});
            ports.insert(self.0.usize(..2), dns);
        }

        let mut spec = json!({
            "type": service_type,
            "ports": ports,
            "selector": self.maybe(json!([{"role": "a"}, {"tier": "b"}])),
            "sessionAffinity": self.maybe(json!(["ClientIP", "None"])),
            "internalTrafficPolicy": self.maybe(json!(["Local"])),
            "ipFamilyPolicy": self.maybe(json!(["PreferDualStack", "SingleStack"])),
        });
        if service_type == "NodePort" || service_type == "LoadBalancer" {
            spec["externalTrafficPolicy"] = self.maybe(json!(["Local", "Cluster"]));
        }
        spec
    }

    /// One key is always there, since a Secret with no value is a stub, which keeps what the cluster has.
    fn secret(&mut self) -> Value {
        let mut secret = json!({});
        for key in ["always", "first", "second"] {
            if key == "always" || self.0.bool() {
                let map = self.0.choice(["data", "stringData"]).unwrap();
                secret[map][key] = self.one(json!(["c2VzYW1lLTEx", "c2VzYW1lLTIy"]));
            }
        }
        secret
    }

    fn service_account(&mut self) -> Value {
        json!({
            "automountServiceAccountToken": self.maybe(json!([true, false])),
            "imagePullSecrets": self.some(json!([{"name": "one"}, {"name": "two"}])),
        })
    }

    fn ingress(&mut self) -> Value {
        let backend = self.one(json!([
            {"service": {"name": "web", "port": {"number": 80}}},
            {"service": {"name": "web", "port": {"name": "http"}}},
            {"resource": {"apiGroup": "example.org", "kind": "Bucket", "name": "web"}},
        ]));
        json!({
            "defaultBackend": backend,
            "ingressClassName": self.maybe(json!(["one", "two"])),
            "rules": self.some(json!([{"host": "a.example.org"}, {"host": "b.example.org"}])),
        })
    }

    fn network_policy(&mut self) -> Value {
        let rules = json!([{"ports": [{"port": 53}]}, {"ports": [{"port": 80}]}]);
        json!({
            "podSelector": self.one(json!([{}, {"matchLabels": {"role": "a"}}])),
            "ingress": self.some(rules.clone()),
            "egress": self.maybe(json!([rules])),
            "policyTypes": self.maybe(json!([["Ingress"], ["Egress"], ["Ingress", "Egress"]])),
        })
    }

    fn disruption_budget(&mut self) -> Value {
        let mut spec = self.one(json!([{"minAvailable": 1}, {"maxUnavailable": "10%"}]));
        spec["selector"] =
            self.one(json!([{"matchLabels": {"role": "a"}}, {"matchLabels": {"tier": "b"}}]));
        spec
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, field| !field.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
