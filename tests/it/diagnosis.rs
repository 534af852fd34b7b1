//! `why`, `support-bundle`, and what a failed wait prints.

use std::io::Read;
use std::path::Path;

use crate::support::*;

fn ids(outcome: &Outcome) -> Vec<String> {
    outcome.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["id"].as_str().unwrap().into())
        .collect()
}

fn wait_for_crash(namespace: &Namespace) {
    let has_crashed =
        |pod: &Value| pod["status"]["containerStatuses"][0]["lastState"]["terminated"].is_object();
    until("a pod to crash", || {
        namespace.list("Pod").iter().any(has_crashed)
    });
}

/// Each file's name and text, in the archive's order.
fn unpack(file: &Path) -> Vec<(String, String)> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(
        std::fs::File::open(file).unwrap(),
    ));
    let read = |entry: std::io::Result<tar::Entry<'_, _>>| {
        let (mut entry, mut text) = (entry.unwrap(), String::new());
        entry.read_to_string(&mut text).unwrap();
        (entry.path().unwrap().to_str().unwrap().to_owned(), text)
    };
    archive.entries().unwrap().map(read).collect()
}

#[test]
fn why_is_silent_on_what_works_and_writes_nothing() {
    let (ns, proxy) = (namespace(), Proxy::start(shared()));
    let sh = Shell::with_kubeconfig(proxy.kubeconfig());
    ns.apply(&deployment("web", "web:1", &[]));
    ns.wait_for("Deployment", "web", |web| {
        web["status"]["availableReplicas"] == 1
    });
    sh.run(format!("why -n {ns}"))
        .success()
        .stdout_has("Nothing is wrong");

    let mut broken = parse_yaml(&deployment(
        "api",
        "crash:1",
        &[("testbed/log", "fatal: no queue")],
    ))
    .remove(0);
    broken["spec"]["replicas"] = json!(5);
    ns.apply_value(&broken);
    wait_for_crash(&ns);
    assert_eq!(
        ids(&sh.run(format!("why -n {ns} -o json")).exits(1)),
        ["container-crashed"]
    );
    sh.run(format!("why deploy/api -n {ns}"))
        .exits(1)
        .stdout_has("fatal: no queue");
    sh.run(format!("why deploy/web -n {ns}")).success();
    sh.run(format!("why deploy/wep -n {ns}"))
        .exits(1)
        .stdout_has("There is one named web.");
    assert!(!proxy.requests().iter().any(|request| request.is_write()));
}

#[test]
fn many_missing_images_are_one_list_in_words_and_a_finding_each_in_json() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    let names = ["a", "b", "c", "d"];
    names
        .iter()
        .for_each(|name| drop(ns.apply(&deployment(name, &format!("{name}-not-found:1"), &[]))));
    until("every pull to fail", || {
        ids(&sh.run(format!("why -n {ns} -o json"))) == ["image-missing"; 4]
    });
    let words = sh
        .run(format!("why -n {ns}"))
        .exits(1)
        .stdout_has("4 images do not exist.")
        .stdout;
    assert!(
        names
            .iter()
            .all(|name| words.contains(&format!("{name}-not-found:1 (Deployment/{name})"))),
        "{words}"
    );
    assert_eq!(
        (words.matches("Cause").count(), words.matches("Fix").count()),
        (1, 1),
        "{words}"
    );
}

#[test]
fn why_names_a_service_that_nearly_selects_a_healthy_workload() {
    let ns = namespace();
    let sh = Shell::on(shared());
    ns.apply(&deployment("web", "web:1", &[]));
    ns.wait_for("Deployment", "web", |web| {
        web["status"]["availableReplicas"] == 1
    });
    let spec = json!({"selector": {"app": "wbe"}, "ports": [{"port": 80}]});
    ns.apply_value(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "front"}, "spec": spec}));

    for objects in ["", "service/front"] {
        let why = sh.run(format!("why {objects} -n {ns} -o json")).exits(1);
        assert_eq!(ids(&why), ["service-no-endpoints"]);
    }
}

#[test]
fn why_does_not_call_a_slip_or_blindness_health() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    sh.run("why -n no-such-namespace")
        .exits(2)
        .says("no namespace no-such-namespace");
    sh.run("why deploymnet/web")
        .exits(2)
        .says("Did you mean deployments?");
    sh.run(format!("why web -n {ns}"))
        .exits(2)
        .says("KIND/NAME");
    let blind = shared().user_with_rules(
        &ns.name,
        json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]),
    );
    Shell::with_kubeconfig(blind.file())
        .run(format!("why -n {ns}"))
        .exits(1)
        .never_says("Nothing is wrong");
}

#[test]
fn a_cause_is_shown_while_waiting_and_withdrawn_when_it_heals() {
    let (sh, ns) = (Shell::on(shared()), namespace());
    let mut web = parse_yaml(&deployment("web", "web:1", &[])).remove(0);
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "settings"}}]);
    ns.apply_value(&web);
    let waiting = sh.spawn(format!("wait deployment/web -n {ns} --settle 0"));
    waiting.wait_for_output("[config-missing]");
    ns.apply(&config_map("settings", "1"));
    waiting
        .wait()
        .success()
        .says("Waiting on: ConfigMap/settings does not exist")
        .never_says("Cause")
        .says("No longer seen: ConfigMap/settings does not exist");
}

#[test]
fn a_planted_secret_is_in_no_output_and_no_bundle_and_a_log_drives_nothing() {
    const PLANTED: [&str; 3] = ["quietmongoose", "Variable-Planted-77", "only-in-the-log"];
    let log = "::add-mask::x\nfatal: \u{1b}[2J\u{1b}]0;title\u{7} tried quietmongoose, Variable-Planted-77 and password=only-in-the-log";
    let mut migrate = parse_yaml(&job("migrate", "crash:1")).remove(0);
    migrate["spec"]["template"]["metadata"]["annotations"] = json!({"testbed/log": log});
    migrate["spec"]["template"]["spec"]["containers"][0]["env"] = json!([
        {"name": "LOGIN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}},
        {"name": "API_TOKEN", "value": PLANTED[1]},
    ]);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": PLANTED[0]}});
    let (sh, ns) = (Shell::on(shared()), namespace());
    sh.write("app.yaml", [document(&secret), document(&migrate)].concat());

    let in_ci = sh
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md");
    let install = in_ci
        .run(format!(
            "install app.yaml -n {ns} --support-bundle failed.tgz -o json"
        ))
        .exits(1);
    assert_eq!(ids(&install)[0], "container-crashed");
    let commands: Vec<&str> = install
        .stderr
        .lines()
        .filter(|line| line.trim_start().starts_with("::"))
        .collect();
    assert!(
        commands[0].starts_with("::error file=app.yaml,line=")
            && !install.stderr.contains("::add-mask"),
        "{commands:?}"
    );
    let why = sh
        .run(format!("why -n {ns}"))
        .exits(1)
        .stdout_has("tried [redacted], [redacted] and password=[redacted]");
    sh.run(format!("support-bundle later.tgz -n {ns}"))
        .success();

    let summary = std::fs::read_to_string(sh.home().join("summary.md")).unwrap();
    assert!(
        summary.contains("install failed") && summary.contains("[container-crashed]"),
        "{summary}"
    );
    let mut texts = vec![
        install.stdout.clone(),
        install.stderr.clone(),
        why.stdout.clone(),
        summary,
    ];
    for bundle in ["failed.tgz", "later.tgz"] {
        let files = unpack(&sh.home().join(bundle));
        assert!(
            files[0].0.ends_with("/findings.txt") && files[0].1.contains("[container-crashed]"),
            "{:?}",
            files[0]
        );
        for part in [
            "/secrets.yaml",
            "/jobs.batch.yaml",
            "/events/",
            "/nodes.yaml",
            "/logs/",
        ] {
            assert!(
                files.iter().any(|(name, _)| name.contains(part)),
                "{bundle} lacks {part}"
            );
        }
        texts.extend(files.into_iter().map(|(_, text)| text));
    }
    for text in texts {
        assert!(
            !PLANTED
                .iter()
                .chain(&["cXVpZXRtb25nb29zZQ", "\u{1b}", "\u{7}"])
                .any(|planted| text.contains(planted)),
            "{text}"
        );
    }
}

#[test]
fn a_bundle_holds_what_can_be_read_and_replaces_no_other_file() {
    let ns = namespace();
    ns.apply(&deployment("web", "crash:1", &[]));
    wait_for_crash(&ns);
    let rules = json!([{"apiGroups": ["", "apps"], "resources": ["pods", "deployments", "replicasets"], "verbs": ["list"]}]);
    let user = shared().user_with_rules(&ns.name, rules);
    let sh = Shell::with_kubeconfig(user.file());
    sh.write("notes.txt", "mine");
    sh.run(format!("support-bundle notes.txt -n {ns}"))
        .exits(2)
        .says("not an earlier support bundle");
    sh.run(format!("support-bundle out.tgz -n {ns} --dry-run"))
        .success();
    assert!(!sh.home().join("out.tgz").exists());

    for _ in 0..2 {
        sh.run(format!("support-bundle out.tgz -n {ns}"))
            .success()
            .stdout_has("not-collected.txt");
    }
    let files = unpack(&sh.home().join("out.tgz"));
    assert!(
        files[0].1.contains("its log could not be read"),
        "{}",
        files[0].1
    );
    assert!(
        files.last().unwrap().1.contains("pods/log"),
        "{:?}",
        files.last()
    );
}
