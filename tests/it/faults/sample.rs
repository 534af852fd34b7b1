//! A small stack with an object from every stage, in two versions, and what each must leave in a cluster.

use crate::support::*;

const NAMESPACED: [&str; 6] = [
    "ConfigMap",
    "Secret",
    "ServiceAccount",
    "Service",
    "Deployment",
    "Job",
];

/// Its name is also that of its namespace, which is not part of it, and of its cluster-wide objects.
pub struct Sample<'a> {
    pub cluster: &'a Cluster,
    pub name: String,
    pub shell: Shell,
}

impl<'a> Sample<'a> {
    pub fn new(cluster: &'a Cluster, name: String) -> Self {
        cluster
            .create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        Self {
            cluster,
            name,
            shell: Shell::on(cluster),
        }
    }

    /// The arguments that install this version with this image.
    pub fn install(&self, version: u8, image: &str) -> String {
        let file = format!("{version}-{image}.yaml");
        self.shell.write(&file, self.manifest(version, image));
        format!("install {file} --name sample -n {} --yes", self.name)
    }

    pub fn rollback(&self) -> String {
        format!("rollback sample -n {} --yes", self.name)
    }

    pub fn uninstall(&self) -> String {
        format!("uninstall sample -n {} --purge --yes", self.name)
    }

    fn manifest(&self, version: u8, image: &str) -> String {
        let name = &self.name;
        let rest = format!(
            "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.{name}.test}}
spec:
  group: {name}.test
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {{openAPIV3Schema: {{type: object, properties: {{version: {{type: integer}}}}}}}}
---
{{apiVersion: {name}.test/v1, kind: Widget, metadata: {{name: widget}}, version: {version}}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {name}-{version}}}}}
---
{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: web}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{password: password-{version}}}}}
---
{{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{selector: {{app: web}}, ports: [{{port: 80}}]}}}}
"
        );
        let objects = [
            config_map("settings", &version.to_string()),
            config_map(&format!("only-in-{version}"), ""),
            deployment(
                "web",
                &format!("{image}:{version}"),
                &[("testbed/delay", "1")],
            ),
            job("migrate", &format!("migrate:{version}")),
        ];
        objects.concat() + &rest
    }

    /// Fails unless exactly this version is in place and working.
    pub fn assert_at(&self, version: u8) {
        let get = |kind: &str, name| self.cluster.get(kind, &self.name, name);
        let image = |workload: &Value| {
            workload["spec"]["template"]["spec"]["containers"][0]["image"].clone()
        };
        let (web, job) = (get("Deployment", "web"), get("Job", "migrate"));
        assert_eq!(
            web["status"]["observedGeneration"],
            web["metadata"]["generation"]
        );
        for count in ["replicas", "updatedReplicas", "availableReplicas"] {
            assert_eq!(web["status"][count], 1, "{count} of {}", web["status"]);
        }
        assert_eq!(
            [image(&web), image(&job)],
            [format!("web:{version}"), format!("migrate:{version}")]
        );
        assert_eq!(job["status"]["succeeded"], 1);
        assert_eq!(
            get("ConfigMap", "settings")["data"]["value"],
            version.to_string()
        );
        assert_eq!(
            get(&format!("Widget.{}.test", self.name), "widget")["version"],
            version
        );
        let versioned =
            |object: &String| object.contains("only-in-") || object.starts_with("ClusterRole/");
        let expected = [
            format!("ConfigMap/only-in-{version}"),
            format!("ClusterRole/{}-{version}", self.name),
        ];
        assert_eq!(
            self.objects()
                .into_iter()
                .filter(versioned)
                .collect::<Vec<_>>(),
            expected
        );
    }

    pub fn has_record(&self) -> bool {
        self.cluster
            .exists("Secret", &self.name, "hubwright.sample")
    }

    /// Fails if anything is left, the record included.
    pub fn assert_gone(&self) {
        assert_eq!(self.objects(), [""; 0], "left behind");
    }

    fn objects(&self) -> Vec<String> {
        let mut objects = Vec::new();
        for kind in NAMESPACED {
            let listed = self.cluster.list(kind, &self.name);
            let names = listed
                .iter()
                .filter_map(|object| object["metadata"]["name"].as_str());
            let ours = names.filter(|name| !["default", "kube-root-ca.crt"].contains(name));
            objects.extend(ours.map(|name| format!("{kind}/{name}")));
        }
        let roles = [1, 2].map(|version| ("ClusterRole", format!("{}-{version}", self.name)));
        let cluster_wide = roles.into_iter().chain([(
            "CustomResourceDefinition",
            format!("widgets.{}.test", self.name),
        )]);
        let present = cluster_wide.filter(|(kind, name)| self.cluster.exists(kind, "", name));
        objects.extend(present.map(|(kind, name)| format!("{kind}/{name}")));
        objects
    }
}
