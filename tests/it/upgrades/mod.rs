//! An upgrade ends where a fresh install would.

mod adoption;
mod cost;
mod differential;
mod drift;
mod hooks;
mod leftovers;
mod order;
mod refusals;
mod replicas;
mod restart;
mod versions;

use crate::support::*;

/// An install named `app`, in a namespace of its own.
struct App {
    shell: Shell,
    ns: Namespace<'static>,
}

impl App {
    fn new() -> Self {
        Self {
            shell: Shell::on(shared()),
            ns: namespace(),
        }
    }

    /// Runs a command, such as `diff --exit-code`, on these objects.
    fn run(&self, command: &str, objects: &[&Value]) -> Outcome {
        let yaml: String = objects.iter().map(|object| document(object)).collect();
        self.shell.write("app.yaml", yaml);
        self.shell.run(format!("{command} app.yaml -n {}", self.ns))
    }

    #[track_caller]
    fn install(&self, objects: &[&Value]) -> Outcome {
        self.run("install --no-wait", objects).success()
    }

    #[track_caller]
    fn kubectl(&self, line: &str) {
        let words = shlex::split(line).unwrap();
        let mut arguments = vec!["-n", &self.ns.name];
        arguments.extend(words.iter().map(String::as_str));
        shared().kubectl(&arguments);
    }

    #[track_caller]
    fn kubectl_apply(&self, flags: &str, objects: &[&Value]) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        let file = self.shell.write("old.json", list.to_string());
        self.kubectl(&format!(
            "apply --validate=false {flags} -f {}",
            file.display()
        ));
    }

    /// Installs the objects as the Helm release `old`.
    #[track_caller]
    fn helm_install(&self, objects: &[&Value]) {
        let yaml: String = objects.iter().map(|object| document(object)).collect();
        self.shell.write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: old, version: 1.0.0}",
        );
        self.shell.write("chart/templates/all.yaml", yaml);
        let mut helm = self.shell.program(tools::find("helm").unwrap());
        helm.args(["install", "old", "./chart", "-n", &self.ns.name]);
        self.shell.start(&mut helm).wait().success();
    }

    /// The pod spec of the Deployment `web`.
    fn pod_spec(&self) -> Value {
        self.ns.get("Deployment", "web")["spec"]["template"]["spec"].take()
    }

    /// Compares a finding as printed with its snapshot.
    #[track_caller]
    fn assert_printed(&self, name: &str, outcome: &Outcome, id: &str) {
        let text = outcome.stderr.replace(&self.ns.name, "shop");
        let lines: Vec<&str> = text.lines().collect();
        let tagged = lines
            .iter()
            .position(|line| line.contains(&format!("[{id}]")));
        let tagged = tagged.unwrap_or_else(|| panic!("no finding {id}\n{outcome}"));

        let is_inner = |line: &&str| line.starts_with(' ');
        let first = lines[..=tagged]
            .iter()
            .rposition(|line| !is_inner(line))
            .unwrap();
        let length = 1 + lines[first + 1..]
            .iter()
            .take_while(|line| is_inner(line))
            .count();
        insta::assert_snapshot!(name, lines[first..first + length].join("\n"));
    }
}

fn yaml(text: &str) -> Value {
    parse_yaml(text).remove(0)
}

/// A Deployment, StatefulSet or DaemonSet named `web`, with one container.
fn workload(kind: &str) -> Value {
    let mut workload = yaml(&deployment("web", "web:1", &[]));
    workload["kind"] = json!(kind);
    workload
}

fn web() -> Value {
    workload("Deployment")
}

fn service(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
}

fn settings(data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data})
}

fn login(texts: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": texts})
}

/// A CRD in a group that is named after the namespace. The last version is the stored one.
fn crd(app: &App, versions: &[&str]) -> Value {
    let group = format!("{}.example.org", app.ns);
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let versions: Vec<Value> = versions
        .iter()
        .map(|name| json!({"name": name, "served": true, "storage": Some(name) == versions.last(), "schema": schema}))
        .collect();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("gears.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Gear", "plural": "gears"}, "versions": versions},
    })
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// A certificate as `caBundle` takes it.
fn ca_bundle() -> String {
    use base64::Engine;
    base64::engine::general_purpose::STANDARD.encode(shared().ca())
}

const POD: &str = "/spec/template/spec";
const CONTAINER: &str = "/spec/template/spec/containers/0";

/// The object with these fields set in the map at a JSON pointer.
fn with(object: &Value, pointer: &str, fields: Value) -> Value {
    let mut object = object.clone();
    let map = object
        .pointer_mut(pointer)
        .unwrap()
        .as_object_mut()
        .unwrap();
    map.extend(fields.as_object().unwrap().clone());
    object
}
