//! One stack on many clusters: by their contexts, and through a hub.

mod contexts;
mod hub;
mod scale;

use std::path::Path;

use crate::support::*;

/// `web`, with a Deployment of this version and a Secret.
fn web(image: &str) -> String {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "stringData": {"password": PASSWORD}});
    deployment("web", image, &[]) + &document(&secret)
}

const PASSWORD: &str = "correct-horse-battery";

fn image_on(cluster: &Cluster, namespace: &str) -> Option<String> {
    let found = cluster.find("Deployment", namespace, "web")?;
    Some(
        found["spec"]["template"]["spec"]["containers"][0]["image"]
            .as_str()?
            .to_owned(),
    )
}

fn set_taints(cluster: &Cluster, taints: Value) {
    for node in cluster.list("Node", "") {
        let name = node["metadata"]["name"].as_str().unwrap();
        cluster.patch("Node", "", name, json!({"spec": {"taints": taints}}));
    }
}

fn maintenance() -> Value {
    json!([{"key": "maintenance", "value": "disk", "effect": "NoSchedule"}])
}

/// `a:done b:failed`, from a JSON document.
fn states(document: &Value) -> String {
    let clusters = document["clusters"].as_array().unwrap().iter();
    let states = clusters.map(|it| {
        format!(
            "{}:{}",
            it["name"].as_str().unwrap(),
            it["state"].as_str().unwrap()
        )
    });
    states.collect::<Vec<_>>().join(" ")
}

/// The finding with this id, as it is printed.
fn printed(outcome: &Outcome, id: &str) -> String {
    let text = format!("{}\n{}", outcome.stderr, outcome.stdout);
    let mut lines = text
        .lines()
        .skip_while(|line| !line.ends_with(&format!("[{id}]")));
    let headline = lines
        .next()
        .unwrap_or_else(|| panic!("no {id} in {outcome}"));
    let rest = lines.take_while(|line| line.starts_with([' ', 'F']));
    [headline]
        .into_iter()
        .chain(rest)
        .map(|line| format!("{line}\n"))
        .collect()
}

/// A chart with one ConfigMap of the value `greeting`, a hook, a role, and a password that it keeps by `lookup`.
fn write_chart(shell: &Shell) {
    shell.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: greeter\nversion: 1.0.0\n",
    );
    shell.write("chart/values.yaml", "greeting: hello\n");
    let hook = job("migrate", "migrate:1").replace(
        "metadata:\n",
        "metadata:\n  annotations: {helm.sh/hook: 'pre-upgrade,pre-delete'}\n",
    );
    shell.write("chart/templates/hook.yaml", hook);
    shell.write(
        "chart/templates/all.yaml",
        r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: greeter}
data: {greeting: {{ .Values.greeting | quote }}}
---
apiVersion: v1
kind: Secret
metadata: {name: greeter}
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) (lookup "v1" "Secret" .Release.Namespace "greeter") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }}-greeter}
rules: [{apiGroups: [""], resources: [secrets], verbs: [delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ .Release.Namespace }}-greeter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Namespace }}-greeter}
subjects: [{kind: ServiceAccount, name: default, namespace: {{ .Release.Namespace }}}]
"#,
    );
}

fn greeting_on(cluster: &Cluster, namespace: &str) -> Value {
    cluster.get("ConfigMap", namespace, "greeter")["data"]["greeting"].clone()
}

fn shell_for<'a>(kubeconfigs: impl IntoIterator<Item = &'a Path>) -> Shell {
    Shell::offline().env("KUBECONFIG", std::env::join_paths(kubeconfigs).unwrap())
}
