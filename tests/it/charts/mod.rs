//! Helm charts, with the `helm` that is on the PATH.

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
