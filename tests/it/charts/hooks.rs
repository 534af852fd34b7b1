//! A chart's hooks.

use crate::support::*;

fn hook(manifest: &str, phases: &str, weight: i32, policy: &str) -> String {
    let mut object = parse_yaml(manifest).remove(0);
    object["metadata"]["annotations"] = json!({"helm.sh/hook": phases, "helm.sh/hook-weight": weight.to_string(), "helm.sh/hook-delete-policy": policy});
    document(&object)
}

#[test]
fn a_chart_sees_the_cluster_and_its_hooks_run_in_order() {
    let Some(_) = tools::find_or_skip("helm") else {
        return;
    };
    let (ns, proxy, group) = (
        namespace(),
        Proxy::start(shared()),
        format!("{}.example.org", unique("chart")),
    );
    let shell = Shell::with_kubeconfig(proxy.kubeconfig());
    shell.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    );
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    shell.write("chart/crds/thing.yaml", document(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("things.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"}, "versions": [version]},
    })));
    shell.write(
        "chart/templates/thing.yaml",
        format!("apiVersion: {group}/v1\nkind: Thing\nmetadata: {{name: one}}\n"),
    );
    let settings = r#"{{- $old := lookup "v1" "ConfigMap" .Release.Namespace "settings" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {app.kubernetes.io/managed-by: {{ .Release.Service }}}}
data:
  generated: {{ if $old }}{{ $old.data.generated | quote }}{{ else }}{{ randAlpha 20 | quote }}{{ end }}
  given: {{ .Values.a.b | quote }}
  version: {{ .Capabilities.KubeVersion.Version | quote }}
"#;
    shell.write("chart/templates/settings.yaml", settings);
    shell.write(
        "chart/templates/hooks.yaml",
        [
            hook(
                &job("a-second", "app:1"),
                "pre-install",
                5,
                "hook-succeeded",
            ),
            hook(&job("b-first", "app:1"), "pre-install", -1, ""),
            hook(&job("after", "app:1"), "post-install", 0, ""),
            hook(&job("migrate", "app:1"), "pre-upgrade", 0, ""),
            hook(&job("farewell", "app:1"), "pre-delete", 0, ""),
        ]
        .concat(),
    );
    let written = |since: usize| -> Vec<String> {
        let applied = proxy
            .requests()
            .into_iter()
            .skip(since)
            .filter(|request| request.is_write() && request.method == "PATCH");
        let own = applied.filter(|request| {
            request.path.contains("/jobs/") || request.path.ends_with("/settings")
        });
        own.map(|request| request.path.rsplit('/').next().unwrap().to_owned())
            .collect()
    };

    shell
        .run(format!("install chart -n {ns} --set a.b=1,2"))
        .success()
        .never_says("Job/farewell");
    assert_eq!(written(0), ["b-first", "a-second", "settings", "after"]);
    assert!(ns.exists("Job", "b-first") && !ns.exists("Job", "a-second"));
    let first = ns.get("ConfigMap", "settings")["data"].clone();
    assert_eq!(
        (&first["given"], &first["version"]),
        (
            &json!("1,2"),
            &shared().request("GET", "/version", None).unwrap()["gitVersion"]
        )
    );

    let since = proxy.requests().len();
    shell.run(format!("install chart -n {ns}")).success();
    assert_eq!(written(since), [""; 0]);
    shell
        .run(format!("install chart -n {ns} --set a.b=3000000"))
        .success();
    assert_eq!(written(since), ["migrate", "settings"]);
    let last = &ns.get("ConfigMap", "settings")["data"];
    assert_eq!(
        (&last["generated"], &last["given"]),
        (&first["generated"], &json!("3000000"))
    );
}
