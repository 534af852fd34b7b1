//! When a chart's hooks run, and what they wait for.

use super::*;

fn hook(name: &str, image: &str, events: &str) -> Value {
    with(
        &yaml(&job(name, image)),
        "/metadata",
        json!({"annotations": {"helm.sh/hook": events}}),
    )
}

impl App {
    /// `None`, with a skip message, if Helm is absent.
    fn with_helm() -> Option<Self> {
        tools::find_or_skip("helm").map(|_| Self::new())
    }

    fn write_chart(&self, folder: &str, objects: &[&Value]) {
        let yaml: String = objects.iter().map(|object| document(object)).collect();
        self.shell.write(
            &format!("{folder}/Chart.yaml"),
            "{apiVersion: v2, name: app, version: 1.0.0}",
        );
        self.shell
            .write(&format!("{folder}/templates/all.yaml"), yaml);
    }

    fn install_chart(&self, flags: &str) -> Running {
        self.shell
            .spawn(format!("install ./chart --name app -n {} {flags}", self.ns))
    }

    fn job_uid(&self, name: &str) -> Option<Value> {
        self.ns
            .find("Job", name)
            .map(|mut job| job["metadata"]["uid"].take())
    }
}

#[test]
fn a_change_to_a_hook_alone_runs_it_unless_hooks_are_off() {
    let Some(app) = App::with_helm() else { return };
    let write = |image| {
        app.write_chart(
            "chart",
            &[
                &settings(json!({})),
                &hook("migrate", image, "pre-install,pre-upgrade"),
            ],
        )
    };
    write("migrate:1");
    app.install_chart("").wait().success();
    let first = app.job_uid("migrate");
    app.install_chart("").wait().success();
    assert_eq!(app.job_uid("migrate"), first);

    write("migrate:2");
    app.install_chart("").wait().success();
    let second = app.job_uid("migrate");
    assert_ne!(second, first);

    write("migrate:3");
    app.install_chart("--no-hooks").wait().success();
    assert_eq!(app.job_uid("migrate"), second);
}

#[test]
fn a_failed_upgrade_runs_its_hooks_again() {
    let Some(app) = App::with_helm() else { return };
    let failing = hook("check", "crash:1", "post-upgrade");
    app.write_chart("chart", &[&settings(json!({"a": "1"})), &failing]);
    app.install_chart("").wait().success();

    app.write_chart("chart", &[&settings(json!({"a": "2"})), &failing]);
    app.install_chart("").wait().exits(1);
    let first = app.job_uid("check");
    app.install_chart("").wait().exits(1);
    assert_ne!(app.job_uid("check"), first);
}

#[test]
fn with_no_wait_a_post_hook_does_not_wait_for_the_workloads() {
    let Some(app) = App::with_helm() else { return };
    let stuck = with(&web(), CONTAINER, json!({"image": "never-ready:1"}));
    app.write_chart("chart", &[&stuck, &hook("seed", "seed:1", "post-install")]);
    app.install_chart("--no-wait").wait().success();
    assert_eq!(app.ns.get("Job", "seed")["status"]["succeeded"], 1);
}

#[test]
fn a_ca_that_a_post_hook_sets_is_waited_for_after_the_hook() {
    let Some(app) = App::with_helm() else { return };
    let kind = "ValidatingWebhookConfiguration";
    let webhook = json!({
        "name": "check.example.org", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": app.ns.name, "name": "web"}},
    });
    let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": app.ns.name}, "webhooks": [webhook]});
    let front = service(
        "web",
        json!({"selector": {"app": "web"}, "ports": [{"port": 443}]}),
    );
    app.write_chart(
        "chart",
        &[
            &web(),
            &front,
            &configuration,
            &hook("set-ca", "certgen:1", "post-install"),
        ],
    );

    let mut install = app.install_chart("");
    app.ns
        .wait_for("Job", "set-ca", |job| job["status"]["succeeded"] == 1);
    install.wait_for_output(kind);
    assert!(install.is_running());
    let set_ca =
        json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": ca_bundle()}]);
    app.kubectl(&format!(
        "patch {kind} {} --field-manager certgen --type json -p '{set_ca}'",
        app.ns
    ));
    install.wait().success();
}

#[test]
fn only_the_changed_chart_of_a_bundle_runs_its_hooks() {
    let Some(app) = App::with_helm() else { return };
    let write = |chart: &str, value: &str| {
        app.write_chart(
            chart,
            &[
                &yaml(&config_map(chart, value)),
                &hook(chart, "migrate:1", "pre-upgrade"),
            ],
        );
    };
    app.shell.write("bundle.yaml", BUNDLE);
    write("database", "1");
    write("site", "1");
    app.shell.run(format!("install . -n {}", app.ns)).success();

    write("site", "2");
    app.shell.run(format!("install . -n {}", app.ns)).success();
    assert!(app.job_uid("site").is_some());
    assert_eq!(app.job_uid("database"), None);
}

const BUNDLE: &str = "\
apiVersion: hubwright/v1
kind: Bundle
name: app
components:
- {name: database, helm: {chart: database}}
- {name: site, helm: {chart: site}}
";
