//! Upgrades that break a workload without touching it.

use super::*;

/// An install that has been made, to check its next version against.
struct Installed {
    ns: Namespace<'static>,
    shell: Shell,
}

impl Installed {
    fn new(objects: &[Value]) -> Self {
        let installed = Self {
            ns: board().namespace(),
            shell: Shell::on(board()),
        };
        installed.install(objects).success();
        installed
    }

    fn install(&self, objects: &[Value]) -> Outcome {
        self.shell.write("stack.yaml", documents(objects));
        self.shell
            .run(format!("install stack.yaml -n {} --take-over", self.ns))
    }

    fn check(&self, objects: &[Value]) -> Outcome {
        check(
            &self.shell,
            &documents(objects),
            format!("-n {} --take-over", self.ns),
        )
    }
}

fn keyed(kind: &str, name: &str, keys: &[&str]) -> Value {
    let data: serde_json::Map<_, _> = keys
        .iter()
        .map(|key| ((*key).to_owned(), json!("aGVsbG8=")))
        .collect();
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": data})
}

fn reading(name: &str, reference: Value) -> Value {
    let env = json!([{"name": "LEVEL", "valueFrom": {"configMapKeyRef": reference}}]);
    workload("Deployment", name, json!({}), json!({"env": env}))
}

#[test]
fn a_removed_key_is_named_with_each_workload_that_uses_it() {
    let web = reading("web", json!({"name": "settings", "key": "level"}));
    let lenient = reading(
        "lenient",
        json!({"name": "settings", "key": "level", "optional": true}),
    );
    let proxy = workload(
        "Deployment",
        "proxy",
        json!({"volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]}),
        json!({"volumeMounts": [{"name": "tls", "mountPath": "/ca.crt", "subPath": "ca.crt"}]}),
    );
    let stack = |settings: &[&str], tls: &[&str]| {
        let sources = [
            keyed("ConfigMap", "settings", settings),
            keyed("Secret", "tls", tls),
        ];
        [&sources[..], &[web.clone(), lenient.clone(), proxy.clone()]].concat()
    };
    let installed = Installed::new(&stack(&["level", "unused"], &["ca.crt", "tls.crt"]));

    installed
        .check(&stack(&["level"], &["ca.crt"]))
        .warns(&["restart-needed"]);
    let broken = stack(&["logLevel"], &["tls.crt"]);
    let outcome = installed
        .check(&broken)
        .warns(&[
            "reference-missing",
            "reference-missing",
            "restart-needed",
            "restart-needed",
            "restart-needed",
        ])
        .never_says("  Deployment/lenient in");
    assert_printed("removed_keys", &outcome);
    installed
        .install(&broken)
        .success()
        .says("removes the key level");
}

#[test]
fn a_removed_key_that_someone_elses_pod_uses_is_named() {
    let installed = Installed::new(&[keyed("ConfigMap", "settings", &["level"])]);
    let theirs = reading("theirs", json!({"name": "settings", "key": "level"}));
    installed.ns.apply_value(&object(
        "Pod",
        "theirs",
        theirs["spec"]["template"]["spec"].clone(),
    ));

    installed
        .check(&[keyed("ConfigMap", "settings", &["logLevel"])])
        .warns(&["reference-missing"])
        .says("Pod/theirs");
}

#[test]
fn a_key_that_was_never_there_is_named_unless_someone_added_it() {
    let settings = keyed("ConfigMap", "settings", &["level"]);
    let installed = Installed::new(std::slice::from_ref(&settings));
    let stack = [
        settings,
        reading("web", json!({"name": "settings", "key": "levle"})),
    ];

    let outcome = installed.check(&stack).warns(&["reference-missing"]);
    assert_printed("absent_key", &outcome);
    installed
        .ns
        .patch("ConfigMap", "settings", json!({"data": {"levle": "1"}}));
    installed.check(&stack).warns(&[]);
}

#[test]
fn a_tightened_rule_names_the_workload_whose_next_pod_it_refuses() {
    if !tools::has_or_skip(23, "Pod Security admission") {
        return;
    }
    let web = with_replicas(sized("web", "40Mi"), 2);
    let installed = Installed::new(std::slice::from_ref(&web));
    let at_most = |memory| {
        let limits = json!([{"type": "Container", "max": {"memory": memory}}]);
        object("LimitRange", "bounds", json!({"limits": limits}))
    };
    let quota = |hard| object("ResourceQuota", "budget", json!({"hard": hard}));
    let enforcing = |level| {
        namespace_with(
            &installed.ns.name,
            json!({"pod-security.kubernetes.io/enforce": level}),
        )
    };

    let lenient = [
        enforcing("baseline"),
        at_most("40Mi"),
        quota(json!({"requests.memory": "80Mi"})),
        web.clone(),
    ];
    installed.check(&lenient).warns(&[]);

    let strict = [
        enforcing("restricted"),
        at_most("32Mi"),
        quota(json!({"requests.memory": "50Mi", "limits.cpu": "1"})),
        web,
    ];
    let outcome = installed.check(&strict).warns(&[
        "limit-range",
        "pod-security",
        "quota-exceeded",
        "quota-exceeded",
    ]);
    assert_printed("tightened_rules", &outcome);
}

#[test]
fn a_server_that_would_ignore_a_new_order_of_variables_is_a_warning() {
    let (proxy, ns) = (Proxy::start(shared()), namespace());
    let shell = Shell::with_kubeconfig(proxy.kubeconfig());
    let env = json!({"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "$(A)"}]});
    let web = document(&workload("Deployment", "web", json!({}), env));
    let check_on = |version: &str| {
        proxy.answer("/version", json!({"gitVersion": version}));
        check(&shell, &web, format!("-n {ns}"))
    };

    check_on("v1.22.4").warns(&[]);
    shell.run(format!("install stack.yaml -n {ns}")).success();
    check_on("v1.22.4").warns(&["kubernetes-too-old"]);
    check_on("v1.23.1").warns(&["kubernetes-too-old"]);
    check_on("v1.22.6").warns(&[]);
}
