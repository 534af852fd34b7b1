mod admission;
mod files;
mod images;
mod nodes;
mod pod_level;
mod printed;
mod rights;
mod scheduler;
mod schemas;
mod unchanged;
mod upstream;

use std::sync::LazyLock;

use crate::support::*;

/// One small arm64 node of k3s, with no storage class, no add-on's CRDs and no webhook that rewrites pods.
fn board() -> &'static Cluster {
    static BOARD: LazyLock<&Cluster> = LazyLock::new(|| {
        let node = Node::new("board")
            .arch("arm64")
            .version("v1.34.3+k3s1")
            .capacity("cpu", "4")
            .capacity("memory", "8Gi");
        Cluster::builder().nodes([node]).start_static()
    });
    *BOARD
}

/// A workload with one container, whose pod's spec has these fields too.
fn workload(kind: &str, name: &str, spec: Value, container: Value) -> Value {
    let mut main = json!({"name": "main", "image": "registry.test/app:1"});
    main.as_object_mut()
        .unwrap()
        .extend(container.as_object().unwrap().clone());
    let mut template = json!({"metadata": {"labels": {"app": name}}, "spec": spec});
    template["spec"]["containers"] = json!([main]);
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn with_replicas(mut workload: Value, replicas: u32) -> Value {
    workload["spec"]["replicas"] = json!(replicas);
    workload
}

/// A Deployment with nothing special about it.
fn plain(name: &str) -> Value {
    workload("Deployment", name, json!({}), json!({}))
}

/// A Deployment whose container requests this much memory.
fn sized(name: &str, memory: &str) -> Value {
    let container = json!({"resources": {"requests": {"memory": memory}}});
    workload("Deployment", name, json!({}), container)
}

/// An object of the core group.
fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn namespace_with(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

fn documents(objects: &[Value]) -> String {
    objects.iter().map(document).collect()
}

/// Runs `check` on this YAML, with JSON on stdout and the words on stderr.
fn check(shell: &Shell, yaml: &str, arguments: impl std::fmt::Display) -> Outcome {
    shell.write("stack.yaml", yaml);
    shell.run(format!("check stack.yaml -o json {arguments}"))
}

trait Findings {
    /// The ids of the findings with this outlook, sorted.
    fn ids(&self, outlook: &str) -> Vec<String>;

    /// Asserts exactly these refusals, and the exit code that goes with them.
    fn refuses(self, ids: &[&str]) -> Self;

    /// Asserts no refusal, and exactly these warnings.
    fn warns(self, ids: &[&str]) -> Self;
}

impl Findings for Outcome {
    fn ids(&self, outlook: &str) -> Vec<String> {
        let document = self.json();
        let findings = document["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["outlook"] == outlook);
        let mut ids: Vec<_> = findings
            .map(|finding| finding["id"].as_str().unwrap().to_owned())
            .collect();
        ids.sort();
        ids
    }

    #[track_caller]
    fn refuses(self, ids: &[&str]) -> Self {
        assert_eq!(self.ids("certain"), ids, "{}", self.stderr);
        self.exits(3)
    }

    #[track_caller]
    fn warns(self, ids: &[&str]) -> Self {
        assert_eq!(
            (self.ids("certain"), self.ids("may-heal")),
            (vec![], ids.iter().map(ToString::to_string).collect()),
            "{}",
            self.stderr
        );
        self.success()
    }
}

/// Compares the findings, as a person sees them, with the snapshot of this name.
#[track_caller]
fn assert_printed(name: &str, outcome: &Outcome) {
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.add_filter(r"(?m)^\S+ preflight  .*\n", "");
    settings.add_filter(r"(?m)^Preflight found .*\n", "");
    settings.add_filter(r"web-\w{8,10}-\w{5}", "web-POD");
    settings.add_filter(r"-\d{5}\b", "-NNNNN");
    settings.bind(|| insta::assert_snapshot!(name, outcome.stderr));
}
