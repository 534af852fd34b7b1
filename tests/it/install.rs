//! Installing: order, waiting, failing, and what the output looks like.

use crate::support::*;

/// A namespaced kind in a group of its own, and one object of it.
pub fn crd_and_thing(group: &str, prints_ready: bool, metadata: Value) -> (String, String) {
    let column = json!({"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"});
    let version = json!({
        "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        "additionalPrinterColumns": if prints_ready { vec![column] } else { vec![] },
    });
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind_in(group), "plural": "things"}, "versions": [version]},
    });
    (
        document(&crd),
        document(
            &json!({"apiVersion": format!("{group}/v1"), "kind": kind_in(group), "metadata": metadata}),
        ),
    )
}

/// Tests share a cluster, so each group has a kind of its own name.
pub fn kind_in(group: &str) -> String {
    format!("Thing{}", group.replace(['.', '-'], ""))
}

pub fn own_group() -> String {
    format!("{}.example.org", unique("g"))
}

#[test]
fn objects_in_any_order_are_installed_into_a_new_namespace() {
    let (sh, home, group) = (Shell::on(shared()), unique("new"), own_group());
    let (crd, thing) = crd_and_thing(&group, false, json!({"name": "main"}));
    sh.write(
        "app.yaml",
        thing + &deployment("web", "web:1", &[]) + &job("seed", "seed:1") + &crd,
    );
    let document = sh
        .run(format!("install app.yaml -n {home} -o json"))
        .success()
        .json();
    assert_eq!(
        (&document["schema"], &document["ok"]),
        (&json!(1), &json!(true))
    );
    assert_eq!(
        document["install"],
        json!({"name": "app", "namespace": home})
    );
    assert!(
        document["findings"]
            .as_array()
            .unwrap()
            .iter()
            .any(|finding| finding["id"] == "not-verified")
    );
    assert_eq!(
        shared().get("Deployment", &home, "web")["status"]["availableReplicas"],
        1
    );
    assert_eq!(
        condition(&shared().get("Job", &home, "seed"), "Complete"),
        Some("True")
    );
    sh.run("status app -n".to_owned() + " " + &home)
        .success()
        .stdout_has("is ready");
}

#[test]
fn a_resource_that_promises_a_status_is_waited_for() {
    let (sh, ns, group) = (Shell::on(shared()), namespace(), own_group());
    let (crd, thing) = crd_and_thing(&group, true, json!({"name": "main"}));
    sh.write("app.yaml", crd + &thing);
    let mut running = sh.spawn(format!("install app.yaml -n {ns}"));
    running.wait_for_output("no status yet");
    assert!(running.is_running());
    ns.patch_status(
        &kind_in(&group),
        "main",
        json!({"conditions": [{"type": "Ready", "status": "True"}]}),
    );
    running.wait().success().never_says("not verified");
}

#[test]
fn a_failed_job_ends_the_run_and_is_made_anew_by_the_next() {
    let (sh, ns, image) = (Shell::on(shared()), namespace(), unique("crash"));
    sh.write("app.yaml", job("migrate", &format!("{image}:1")));
    let failed = sh
        .run(format!("install app.yaml -n {ns} -o json"))
        .exits(1)
        .json();
    assert_eq!(failed["ok"], false);
    sh.run(format!("list -n {ns}"))
        .success()
        .stdout_has("failed");
    let first = ns.get("Job", "migrate");
    shared().script_image(&image, Behaviour::Healthy);
    sh.run(format!("install app.yaml -n {ns}")).success();
    assert_ne!(
        ns.get("Job", "migrate")["metadata"]["uid"],
        first["metadata"]["uid"]
    );
}

#[test]
fn a_job_that_deletes_itself_runs_once() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    let mut job = parse_yaml(&job("seed", "seed:1")).remove(0);
    job["spec"]["ttlSecondsAfterFinished"] = json!(0);
    sh.write("app.yaml", document(&job));
    sh.run(format!("install app.yaml -n {ns}"))
        .success()
        .says("1 applied");
    ns.wait_gone("Job", "seed");
    sh.run(format!("install app.yaml -n {ns}"))
        .success()
        .says("1 unchanged");
    sh.run(format!("status app -n {ns}")).success();
}

#[test]
fn the_deadline_has_its_own_exit_code_and_status_agrees() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    sh.write("app.yaml", deployment("web", "never-ready:1", &[]));
    sh.run(format!("install app.yaml -n {ns} --no-wait"))
        .success()
        .says("not waited for");
    sh.run(format!("wait deployment/web -n {ns} --timeout 4s"))
        .exits(5);
    let status = sh
        .run(format!("status app -n {ns} -o json"))
        .exits(1)
        .json();
    assert_eq!(status["objects"][0]["state"], "not-ready");
}

#[test]
fn a_signal_releases_the_lock_and_still_gives_one_document() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (sh, ns) = (Shell::on(shared()), namespace());
        sh.write("app.yaml", deployment("web", "never-ready:1", &[]));
        let mut running = sh.spawn(format!("install app.yaml -n {ns} -o json"));
        running.wait_for_output("0/1");
        assert!(
            ns.get("Secret", "hubwright.app")["metadata"]["annotations"]["hubwright/lock-holder"]
                .is_string()
        );
        running.signal(signal);
        assert_eq!(
            running.wait().exits(code).says("still in place").json()["exitCode"],
            code
        );
        assert!(
            ns.get("Secret", "hubwright.app")["metadata"]["annotations"]["hubwright/lock-holder"]
                .is_null()
        );
    }
}

#[test]
fn a_dry_run_writes_nothing() {
    let (proxy, home) = (Proxy::start(shared()), unique("new"));
    let sh = Shell::with_kubeconfig(proxy.kubeconfig());
    sh.write("app.yaml", config_map("settings", "a"));
    sh.run(format!("install app.yaml -n {home} --dry-run"))
        .success()
        .stdout_has("ConfigMap/settings");
    let writes = proxy
        .requests()
        .into_iter()
        .filter(|request| request.method != "GET");
    for write in writes.filter(|request| !request.path.ends_with("reviews")) {
        assert!(write.query.contains("dryRun=All"), "{}", write.path);
    }
    assert!(!shared().exists("Namespace", "", &home));
}

#[test]
fn every_character_reaches_the_cluster_as_it_is() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    // Some of these end a line in YAML, which is how the server reads an apply, and some are forbidden there.
    let codes = (0..=0xff).chain([0x2028, 0x2029, 0xfeff, 0xfffd, 0xfffe, 0xffff]);
    let (mut written, mut meant) = (String::new(), String::new());
    for code in codes {
        written += &format!(" \\u{code:04x} ");
        meant += &format!(" {} ", char::from_u32(code).unwrap());
    }
    sh.write(
        "text.yaml",
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: text}}, data: {{all: \"{written}\"}}}}"),
    );

    sh.run(format!("install text.yaml -n {ns}")).success();
    assert_eq!(ns.get("ConfigMap", "text")["data"]["all"], meant);
    sh.run(format!("diff text.yaml -n {ns} --exit-code"))
        .success();
}

#[test]
fn an_outage_is_waited_through_and_reported() {
    let (proxy, ns, image) = (Proxy::start(shared()), namespace(), unique("never-ready"));
    let sh = Shell::with_kubeconfig(proxy.kubeconfig());
    sh.write("app.yaml", deployment("web", &format!("{image}:1"), &[]));
    let running = sh.spawn(format!("install app.yaml -n {ns}"));
    running.wait_for_output("0/1");
    proxy.set_down(true);
    running.wait_for_output("not answering");
    shared().script_image(&image, Behaviour::Healthy);
    proxy.set_down(false);
    running.wait().success().says("1 outage");
}

#[test]
fn wait_follows_what_kubectl_applies_later() {
    let (sh, ns, group) = (Shell::on(shared()), namespace(), own_group());
    let (crd, thing) = crd_and_thing(&group, false, json!({"name": "main"}));
    sh.write("app.yaml", config_map("settings", "a"));
    let running = sh.spawn(format!(
        "wait -f app.yaml deploy/web things.{group}/main -n {ns}"
    ));
    running.wait_for_output("does not exist yet");
    shared().apply(&crd);
    ns.apply(&(config_map("settings", "a") + &deployment("web", "web:1", &[])));
    let mut thing = parse_yaml(&thing).remove(0);
    thing["metadata"]["namespace"] = json!(ns.name);
    until("the kind is served", || shared().try_apply(&thing).is_ok());
    running.wait().success().stdout_has("Deployment/web");
    sh.run("wait deploymnet/web").exits(2).says("deployments");
}

#[test]
fn what_cannot_become_ready_here_is_a_note() {
    let (sh, ns, class) = (Shell::on(shared()), namespace(), unique("late"));
    sh.write(
        "app.yaml",
        format!(
            "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: {class}}}, provisioner: example.org/none, volumeBindingMode: WaitForFirstConsumer}}
---
{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data}}, spec: {{storageClassName: {class}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}
---
{{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{type: LoadBalancer, ports: [{{port: 80}}]}}}}"
        ),
    );
    sh.run(format!("install app.yaml -n {ns}"))
        .success()
        .says("2 not verified")
        .says("first uses it")
        .says("load balancers");
}
