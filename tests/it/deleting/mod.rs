//! What may be destroyed, and what never is.

mod asking;
mod cascades;
mod model;
mod needs;
mod output;
mod races;
mod secrets;
mod sources;

use crate::support::*;

/// A user with a namespace of their own on the shared cluster.
struct Scene {
    shell: Shell,
    namespace: Namespace<'static>,
}

impl Scene {
    fn new() -> Self {
        Self {
            shell: Shell::on(shared()),
            namespace: namespace(),
        }
    }

    /// Runs a command in the namespace.
    fn run(&self, command: &str) -> Outcome {
        self.shell.run(format!("{command} -n {}", self.namespace))
    }

    /// The same in the background, with its requests going through a proxy.
    fn spawn_through(&self, proxy: &Proxy, command: &str) -> Running {
        let shell = self.shell.env("KUBECONFIG", proxy.kubeconfig());
        shell.spawn(format!("{command} -n {}", self.namespace))
    }

    /// Installs these manifests as `app.yaml`, with more flags.
    fn install(&self, manifests: impl AsRef<str>, flags: &str) -> Outcome {
        self.shell.write("app.yaml", manifests.as_ref());
        self.run(&format!("install app.yaml {flags}"))
    }

    /// Whether the object exists and is not being deleted.
    fn has(&self, kind: &str, name: &str) -> bool {
        let object = self.namespace.find(kind, name);
        object.is_some_and(|object| object["metadata"]["deletionTimestamp"].is_null())
    }

    fn config_maps(&self) -> Vec<String> {
        let listed = self.namespace.list("ConfigMap");
        let names = listed
            .iter()
            .map(|map| map["metadata"]["name"].as_str().unwrap());
        names
            .filter(|name| *name != "kube-root-ca.crt")
            .map(str::to_owned)
            .collect()
    }

    /// All that a run printed, without what differs from run to run.
    fn printed(&self, outcome: &Outcome) -> String {
        let mut text = outcome.to_string();
        text = text.replace(&self.namespace.name, "shop");
        text = text.replace(self.shell.home().to_str().unwrap(), "~");
        for (pattern, replacement) in [
            // Progress that only a slow run shows.
            (r"(?m)^… .*\n", ""),
            (r"(?m)\s+\(?(\d+m ?)?\d+(\.\d+)?m?s\)?$", ""),
            (r#""seconds": [\d.]+"#, r#""seconds": 0"#),
            (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:[\d.]+Z)?", "[time]"),
            (r"\b\d+[smh] ago", "[age]"),
            (r"127\.0\.0\.1:\d+", "[server]"),
            (r"-\d{5}\b", "-N"),
            (r"\d+ checks", "N checks"),
        ] {
            let pattern = regex::Regex::new(pattern).unwrap();
            text = pattern.replace_all(&text, replacement).into_owned();
        }
        text
    }

    /// One finding as printed, for a run whose other lines depend on how long things take.
    fn finding(&self, outcome: &Outcome, id: &str) -> String {
        let (printed, tag) = (self.printed(outcome), format!("[{id}]"));
        let mut lines = printed.lines().skip_while(|line| !line.contains(&tag));
        let first = lines
            .next()
            .unwrap_or_else(|| panic!("no {tag} in {outcome}"));
        let rest = lines.take_while(|line| line.starts_with(' ') || line.starts_with("Fix"));
        Vec::from_iter(std::iter::once(first).chain(rest)).join("\n")
    }
}

fn config_maps(names: &[&str]) -> String {
    names.iter().map(|name| config_map(name, "1")).collect()
}

/// A bundle's own file, with these components and other fields.
fn bundle(name: &str, fields: &str) -> String {
    format!("{{apiVersion: hubwright/v1, kind: Bundle, name: {name}, {fields}}}")
}

/// A Deployment whose pods mount a ConfigMap.
fn mounting(config_map: &str, image: &str) -> String {
    let mut web = parse_yaml(&deployment("web", image, &[])).remove(0);
    let pod = &mut web["spec"]["template"]["spec"];
    pod["volumes"] = json!([{"name": "settings", "configMap": {"name": config_map}}]);
    pod["containers"][0]["volumeMounts"] = json!([{"name": "settings", "mountPath": "/etc/web"}]);
    document(&web)
}
