//! Helm charts, with the `helm` that is on the PATH.

mod bundle_hooks;
mod bundles;
mod hooks;
mod repositories;
mod templates;
mod values;

use crate::support::*;

/// A template for a ConfigMap that is named after the release, and holds all values as JSON.
const VALUES_MAP: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {values: {{ toJson .Values | quote }}}
";

/// `None`, with a skip message, where there is no helm.
fn with_helm(shell: Shell) -> Option<Shell> {
    tools::find_or_skip("helm").map(|_| shell)
}

fn helm(shell: &Shell, arguments: &str) -> Outcome {
    let mut command = shell.program(tools::find_or_skip("helm").unwrap());
    shell
        .start(command.args(shlex::split(arguments).unwrap()))
        .wait()
}

/// Writes the chart `shop` with these templates.
fn write_chart(shell: &Shell, folder: &str, templates: &[(&str, &str)]) {
    let metadata = "apiVersion: v2\nname: shop\nversion: 1.10.0\nappVersion: 2.10\n";
    shell.write(&format!("{folder}/Chart.yaml"), metadata);
    for (name, text) in templates {
        shell.write(&format!("{folder}/templates/{name}"), text);
    }
}

/// The values in a ConfigMap made from `VALUES_MAP`.
fn values_in(config_map: &Value) -> Value {
    serde_json::from_str(config_map["data"]["values"].as_str().unwrap()).unwrap()
}

/// The manifest as a hook for these events.
fn hook(manifest: &str, events: &str, weight: i32, policy: &str) -> String {
    let mut object = parse_yaml(manifest).remove(0);
    object["metadata"]["annotations"] = json!({
        "helm.sh/hook": events,
        "helm.sh/hook-weight": weight.to_string(),
        "helm.sh/hook-delete-policy": policy,
    });
    document(&object)
}

/// A namespace, and a shell whose writes are logged.
struct Scene {
    shell: Shell,
    proxy: Proxy,
    ns: Namespace<'static>,
}

impl Scene {
    /// `None`, with a skip message, where there is no helm.
    fn new() -> Option<Self> {
        let proxy = Proxy::start(shared());
        Some(Self {
            shell: with_helm(Shell::with_kubeconfig(proxy.kubeconfig()))?,
            proxy,
            ns: namespace(),
        })
    }

    fn write_chart(&self, folder: &str, objects: &[String]) {
        write_chart(
            &self.shell,
            folder,
            &[("all.yaml", &objects.join("\n---\n"))],
        );
    }

    fn run(&self, words: &str) -> Outcome {
        self.shell.run(format!("{words} -n {}", self.ns))
    }

    /// What a command writes and deletes, in order and Secrets aside, such as `+jobs/a -jobs/a`.
    #[track_caller]
    fn writes_of(&self, words: &str, exit: i32) -> String {
        let since = self.proxy.requests().len();
        self.run(words).exits(exit);
        let mut writes = Vec::new();
        for request in self.proxy.requests().into_iter().skip(since) {
            let sign = if request.method == "DELETE" { '-' } else { '+' };
            if let Some((_, object)) = request.path.split_once(&format!("/{}/", self.ns))
                && request.is_write()
                && !object.starts_with("secrets")
            {
                writes.push(format!("{sign}{object}"));
            }
        }
        writes.dedup();
        writes.join(" ")
    }
}
