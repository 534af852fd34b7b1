//! What a log mentions, joined to the pod: variations of the captured cases.

use serde_json::{Value, json};

use super::World;
use crate::manifest::Json;

/// A container that crashes with this log, with these fields in its spec and in its pod's.
fn crashing(log: &str, container: Value, pod: Value) -> World {
    let mut world = World::captured("crash").logging(log);
    let spec = &mut world.first("Pod")["spec"];
    spec["containers"][0]["command"] = json!(["app"]);
    for (field, value) in container.entries("") {
        spec["containers"][0][field] = value.clone();
    }
    for (field, value) in pod.entries("") {
        spec[field] = value.clone();
    }
    world
}

fn with_env(log: &str, name: &str, value: &str) -> World {
    let env = json!({"env": [{"name": name, "value": value}]});
    crashing(log, env, json!({}))
}

/// With ConfigMap/files, which holds one file, as a volume.
fn with_file(log: &str, mount: Value, key: &str, text: &str) -> World {
    let mut mount = mount;
    mount.set("name", "files");
    let volumes = json!({"volumes": [{"name": "files", "configMap": {"name": "files"}}]});
    crashing(log, json!({"volumeMounts": [mount]}), volumes)
        .with(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": {key: text}}))
}

fn on_pvc(log: &str, security: Value) -> World {
    let mounts = json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    crashing(
        log,
        mounts,
        json!({"volumes": volumes, "securityContext": security}),
    )
}

fn db(port: u16) -> Value {
    let spec = json!({"clusterIP": "10.96.0.9", "ports": [{"port": port, "targetPort": 5432}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"}, "spec": spec})
}

/// Each world's headline and fix.
fn digest(worlds: &[World]) -> String {
    let findings = worlds.iter().map(World::finding);
    findings
        .map(|finding| {
            format!(
                "{} [{}]\n  {}\n",
                finding.cause,
                finding.id,
                finding.fix.unwrap()
            )
        })
        .collect()
}

#[test]
fn a_value_leads_to_what_supplied_it() {
    let refused = "Error: connect ETIMEDOUT 10.96.0.9:5432";
    let worlds = [
        with_env(
            "ValueError: invalid literal for int() with base 10: '80x'",
            "WORKERS",
            "80x",
        ),
        with_env(
            "FATAL: database \"shopp\" does not exist",
            "DB_NAME",
            "shopp",
        ),
        with_env("Error: unknown level \"debug\\n\"", "LEVEL", "debug\n"),
        with_env("Error: invalid mode \"fast \"", "MODE", "fast "),
        with_env(
            "Error: invalid URL http://${API_HOST}/v1",
            "API",
            "http://${API_HOST}/v1",
        ),
        with_env(
            "Error -2 connecting to db:5432:5432. Name or service not known.",
            "DB_HOST",
            "db:5432",
        ),
        with_env(
            "gaierror: [Errno -2] Name or service not known",
            "DB_HOST",
            "dbb",
        )
        .with(db(5432)),
        with_env(refused, "DB_PORT", "5432").with(db(80)),
        with_env("Error: connect ECONNREFUSED 127.0.0.1:5432", "A", "b").with(db(5432)),
        with_env(
            "psql: connection to server at \"db\" failed: FATAL: database \"shopp\" does not exist",
            "NAME",
            "shopp",
        )
        .with(db(5432)),
        with_env("Error: API_URL must be set", "API_URL", ""),
        with_env("Error: it is all over", "REGION", "north\n"),
    ];
    insta::assert_snapshot!(digest(&worlds));
}

#[test]
fn a_path_leads_to_its_mount() {
    let folder = json!({"mountPath": "/etc/app"});
    let worlds = [
        with_file(
            "/etc/app/a.js:2\nconst error = ;\n    ^\n\nSyntaxError: Unexpected token ';'\n    at x (node:vm:1:1)\n",
            folder.clone(),
            "a.js",
            "f();\nconst error = ;\n",
        ),
        with_file(
            "  File \"/etc/app/a.py\", line 1\n    if failed\n      ^\nSyntaxError: expected ':'\n",
            folder.clone(),
            "a.py",
            "if failed\n",
        ),
        with_file(
            "Error: Invalid port value (x).\nError found at /etc/app/a.conf:1.",
            folder.clone(),
            "a.conf",
            "port x\n",
        ),
        with_file(
            "open /config/app.yaml: no such file or directory",
            folder.clone(),
            "app.yaml",
            "a: 1\n",
        ),
        with_file(
            "open /etc/app/mime.types: no such file or directory",
            folder.clone(),
            "app.yaml",
            "a: 1\n",
        ),
        with_file(
            "read /etc/app.yaml: is a directory",
            json!({"mountPath": "/etc/app.yaml"}),
            "app.yaml",
            "",
        ),
        with_file(
            "read /etc/app.yaml: is a directory",
            json!({"mountPath": "/etc/app.yaml", "subPath": "a"}),
            "app.yaml",
            "",
        ),
        with_file(
            "open /etc/app/state: read-only file system",
            folder.clone(),
            "app.yaml",
            "",
        ),
        with_file(
            "sh: /etc/app/run.sh: Permission denied",
            folder.clone(),
            "run.sh",
            "#!/bin/sh\n",
        ),
        with_file(
            "exec /etc/app/run.sh: no such file or directory",
            folder.clone(),
            "run.sh",
            "#!/bin/bash\n",
        ),
        with_file(
            "exec /etc/app/run.sh: exec format error",
            folder.clone(),
            "run.sh",
            "\n#!/bin/sh\n",
        ),
        with_file(
            "/etc/app/run.sh: set: line 1: illegal option -",
            folder.clone(),
            "run.sh",
            "set -e\r\n",
        ),
        with_file(
            "Error: Unknown variable \"lisener\".\nError found at /etc/app/a.conf:2.",
            folder,
            "a.conf",
            "x\nlisener 1\n",
        ),
    ];
    insta::assert_snapshot!(digest(&worlds));
}

#[test]
fn a_permission_leads_to_the_security_context() {
    let denied = "mkdir /data/db: permission denied";
    let bind = "listen tcp :80: bind: permission denied";
    let root = json!({"securityContext": {"runAsUser": 0, "capabilities": {"drop": ["ALL"]}}});
    let added =
        json!({"securityContext": {"runAsUser": 7, "capabilities": {"add": ["NET_BIND_SERVICE"]}}});
    let worlds = [
        on_pvc(denied, json!({"runAsUser": 7})),
        on_pvc(denied, json!({"runAsUser": 7, "fsGroup": 7})),
        on_pvc(
            "initdb: error: directory \"/data\" exists but is not empty",
            json!({}),
        ),
        on_pvc("write /data/a: no space left on device", json!({})),
        crashing(bind, root.clone(), json!({})),
        crashing(bind, added, json!({})),
        crashing(
            "chown: /var/cache: Operation not permitted",
            root.clone(),
            json!({}),
        ),
        crashing("initdb: error: cannot be run as root", root, json!({})),
        crashing(
            "listen tcp :80: bind: address already in use",
            json!({}),
            json!({"hostNetwork": true}),
        ),
    ];
    insta::assert_snapshot!(digest(&worlds));
}

/// The fix of a captured case, after a change to its first pod's spec.
fn fix_after(case: &str, change: impl FnOnce(&mut Value)) -> String {
    let mut world = World::captured(&format!("programs/{case}"));
    change(&mut world.first("Pod")["spec"]);
    world.diagnose(true)[0].fix.clone().unwrap()
}

#[test]
fn a_files_mode_is_blamed_only_if_it_shuts_the_user_out() {
    let case = "mosquitto-secret-mode";
    for security in [json!({"runAsUser": 0}), json!({"fsGroup": 7})] {
        let fix = fix_after(case, |spec| spec["securityContext"] = security);
        assert!(!fix.contains("fsGroup"), "{fix}");
    }

    let items = json!([{"key": "passwd", "path": "passwd", "mode": 0o400}]);
    let secret = json!({"secretName": "mqtt-users", "items": items});
    let fix = fix_after(case, |spec| spec["volumes"][1]["secret"] = secret);
    assert!(fix.contains("its item's mode: 0444"), "{fix}");
}

#[test]
fn a_file_that_the_kubelet_may_have_made_is_not_called_missing() {
    let log = "Error: failed to read /etc/app/token";
    let mut world = with_file(log, json!({"mountPath": "/etc/app"}), "ca.crt", "a");
    world.shows("container-crashed", &["has only ca.crt"]);

    let sources =
        json!([{"configMap": {"name": "files"}}, {"serviceAccountToken": {"path": "token"}}]);
    world.first("Pod")["spec"]["volumes"] =
        json!([{"name": "files", "projected": {"sources": sources}}]);
    assert!(!world.report().contains("ca.crt"));
}

#[test]
fn a_copy_is_blamed_only_if_it_makes_a_folder() {
    let fix_with = |script: &str| {
        fix_after("nginx-site-copied-too-deep", |spec| {
            spec["initContainers"][0]["command"] = json!(["sh", "-c", script]);
        })
    };
    assert!(fix_with("make && cp -a /build/ /site").contains("/build to /build/."));
    for script in [
        "cp -r /build/. /site",
        "cp -r /build/* /site/",
        "cp -rT /build /site",
        "cp -r /build /tmp",
    ] {
        assert!(fix_with(script).contains("as /site/index.html"), "{script}");
    }
}

#[test]
fn a_memory_limit_is_blamed_only_if_nothing_could_start_with_it() {
    let fix_with = |limit: &str| {
        fix_after("redis-memory-in-millibytes", |spec| {
            spec["containers"][0]["resources"]["limits"]["memory"] = json!(limit);
        })
    };
    assert!(fix_with("512").contains("512Mi"));
    for limit in ["128M", "64Mi", "0", "1288490188800m"] {
        assert!(!fix_with(limit).contains("memory"), "{limit}");
    }
}

#[test]
fn an_init_container_that_waits_for_a_server_is_not_called_one() {
    let mut world = World::captured("programs/sidecar-listed-as-init")
        .logging("waiting until something is listening on port 5432");
    world.first("Pod")["spec"]["initContainers"][0]["ports"] = json!([]);
    assert!(!world.report_at_deadline().contains("runs a server"));
}

#[test]
fn other_mistakes_of_the_captured_kinds_lead_to_their_setting() {
    let folder = json!({"mountPath": "/etc/app"});
    let late = json!({"env": [
        {"name": "DB_URL", "value": "postgres://app:$(LOGIN)@db/shop"},
        {"name": "LOGIN", "value": "example-three"},
    ]});
    let mut on_a_file = with_file(
        "",
        json!({"mountPath": "/etc/app.conf", "subPath": "app.conf"}),
        "main.cfg",
        "",
    );
    let message =
        "error mounting \"/var/lib/kubelet/0\" to rootfs at \"/etc/app.conf\": not a directory";
    let refusal = json!({"waiting": {"reason": "RunContainerError", "message": message}});
    on_a_file.container().set("state", refusal);

    let worlds = [
        with_file(
            "Error: Unable to open \"/etc/app/users\".",
            folder.clone(),
            "accounts",
            "a",
        ),
        with_file(
            "open /etc/app/mime.types: no such file or directory",
            folder.clone(),
            "app.conf",
            "include mime.types;\n",
        ),
        with_file(
            "[emerg] \"server\" directive is not allowed here in /etc/app/app.conf:1",
            folder.clone(),
            "app.conf",
            "server {\n}\n",
        ),
        with_file(
            "[emerg] \"listen\" directive is not allowed here in /etc/app/app.conf:2",
            folder,
            "app.conf",
            "http {\n  listen 80;\n}\n",
        ),
        on_a_file,
        with_env(
            "fatal: Get \"api:8080/v1\": unsupported protocol scheme \"api\"",
            "API",
            "api:8080",
        ),
        with_env(
            "NoSuchModuleError: Can't load plugin: sqlalchemy.dialects:postgres",
            "DB_URL",
            "postgres://db/shop",
        ),
        with_env(
            "SQLException: No suitable driver found for jdbc:mysql://db/shop",
            "DB_URL",
            "jdbc:mysql://db/shop",
        ),
        with_env(
            "Error: invalid URL http://api/%24%28STAGE%29",
            "API",
            "http://api/$(STAGE)",
        ),
        crashing(
            "FATAL: password authentication failed for user \"app\"",
            late,
            json!({}),
        ),
    ];
    insta::assert_snapshot!(digest(&worlds));
}

#[test]
fn a_probe_that_is_cut_off_leads_to_the_line_that_opens_its_port() {
    let world = || World::captured("programs/haproxy-probe-meets-proxy-protocol");
    let with_tls = world().saying("accept-proxy", "ssl crt /tls/site.pem");
    with_tls.shows("probe-failing", &["expects TLS", "line 11", "HTTPS"]);

    let plain = world().saying(" accept-proxy", "");
    assert!(plain.shows("probe-failing", &["hangs up"]).is_tentative());
}

#[test]
fn no_password_is_printed_while_passwords_are_compared() {
    for case in ["wrong-db-password", "password-with-newline"] {
        let world = World::captured(&format!("programs/{case}"));
        let report = world.report_at_deadline();
        assert!(
            report.contains("password") && !report.contains("example-"),
            "{report}"
        );
    }

    let text = "user app\nplanted-word here\n";
    let mut in_a_secret = with_file(
        "Error: bad directive in /etc/app/a.conf:2",
        json!({"mountPath": "/etc/app"}),
        "a.conf",
        text,
    );
    in_a_secret.first("Pod")["spec"]["volumes"] =
        json!([{"name": "files", "secret": {"secretName": "files"}}]);
    let encoded = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, text);
    in_a_secret
        .first("ConfigMap")
        .set("data", json!({"a.conf": encoded}));
    in_a_secret.first("ConfigMap").set("kind", "Secret");
    let report = in_a_secret.report();
    assert!(
        report.contains("line 2 of a.conf in Secret/files") && !report.contains("planted"),
        "{report}"
    );
}

#[test]
fn a_port_forward_proves_a_loopback_bind_only_if_the_probe_is_refused_after_it() {
    let mut world = World::captured("programs/silent-loopback");
    assert!(!world.finding().cause.contains("localhost"));

    world.measured = 20;
    assert!(
        !world
            .shows("probe-failing", &["localhost", "port-forward"])
            .is_tentative()
    );

    world.open_ports.clear();
    assert!(!world.report_at_deadline().contains("localhost"));
}

#[test]
fn killed_workers_are_only_likely_without_the_kubelets_counter() {
    let mut world = World::captured("programs/worker-out-of-memory");
    assert!(!world.finding().is_tentative());

    world.metrics.clear();
    assert!(
        world
            .shows("out-of-memory", &["most likely", "96Mi"])
            .is_tentative()
    );
}

#[test]
fn a_crash_that_nothing_explains_becomes_a_cause_when_it_has_gone_on_for_long() {
    let mut world = with_env("Error: it is all over", "A", "b");
    assert!(world.finding().is_tentative());

    world.container().set("restartCount", 6);
    assert!(!world.finding().is_tentative());
}

#[test]
fn the_rarer_findings_about_a_pod_read_as_reviewed() {
    let mut rejected = World::captured("crash");
    let status =
        json!({"phase": "Failed", "reason": "SysctlForbidden", "message": "forbidden sysctl"});
    rejected.first("Pod").set("status", status);

    let hook = json!({"lifecycle": {"postStart": {"exec": {"command": ["warm", "up"]}}}});
    let mut hooked = crashing("", hook, json!({}));
    hooked.container().set(
        "state",
        json!({"waiting": {"reason": "PostStartHookError"}}),
    );

    let dns = json!({"name": "dns", "namespace": "kube-system", "labels": {"k8s-app": "kube-dns"}, "ownerReferences": [{}]});
    let no_dns = with_env("Error: getaddrinfo EAI_AGAIN example.org", "A", "b")
        .with(json!({"apiVersion": "v1", "kind": "Pod", "metadata": dns}));

    let mut blocked = World::captured("selector-slip")
        .without("Service")
        .logging("unpacking");
    blocked
        .objects
        .retain(|object| !object.name().starts_with("db"));
    let reports = [rejected, hooked, no_dns, blocked].map(|world| world.report());
    insta::assert_snapshot!(reports.join("\n\n"));
}
