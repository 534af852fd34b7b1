//! What must not be destroyed, and that no refusal is a dead end.

use super::*;

/// A hub, and two clusters that could join it, each in the context of its name.
struct Site {
    hub: Cluster,
    a: Cluster,
    b: Cluster,
    shell: Shell,
    _ocm: [Ocm; 3],
}

impl Site {
    fn start() -> Self {
        let [hub, a, b] = Cluster::start_many(["hub", "a", "b"]);
        let ocm = [&hub, &a, &b].map(Ocm::simulate);
        let shell = shell_for([hub.kubeconfig(), a.kubeconfig(), b.kubeconfig()]);
        shell.run("init --wait").success();
        shell.write("web.yaml", config_map("web", "1"));
        Self {
            hub,
            a,
            b,
            shell,
            _ocm: ocm,
        }
    }

    fn run(&self, arguments: &str) -> Outcome {
        self.shell.run(arguments)
    }

    /// The printed join command, without the cluster's name.
    fn join_by_token(&self) -> String {
        let document = self.run("get token -o json").success().json();
        let (_, arguments) = document["joinCommand"]
            .as_str()
            .unwrap()
            .split_once(' ')
            .unwrap();
        arguments.replace("--cluster-name <cluster_name>", "--wait")
    }

    /// The testbed's agents renew no lease.
    fn set_heartbeat(&self, cluster: &str, seconds_from_now: i64) {
        let time = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds_from_now);
        self.hub.apply_value(&json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {"name": "managed-cluster-lease", "namespace": cluster},
            "spec": {"renewTime": format!("{time:.6}")},
        }));
    }

    fn delete_entry(&self, cluster: &str) {
        self.hub.delete("ManagedCluster", "", cluster);
        self.hub.wait_gone("ManagedCluster", "", cluster);
    }
}

#[test]
fn a_cluster_keeps_its_entry_and_its_works_whatever_is_done_to_another() {
    let site = Site::start();
    site.run("join --hub-context hub --contexts a,b")
        .success()
        .never_says("accept --clusters");
    site.run("create work web -f web.yaml --cluster a")
        .success();

    // It is offline, and the command has the wrong context.
    site.set_heartbeat("a", -136);
    site.run("unjoin --cluster-name a --hub-context hub --context b")
        .exits(3)
        .says("marked as another cluster's");
    site.run("why managedcluster/a")
        .exits(1)
        .says("last heartbeat");
    site.run("get clusters").success().says("[cluster-silent]");
    site.run("join --hub-context hub --context b --cluster-name a")
        .exits(3)
        .says("[joined-elsewhere]");

    let unjoined = site
        .run("unjoin --hub-context hub --contexts b -o json")
        .success()
        .json();
    let deleted = unjoined["clusters"][0]["deleted"].as_array().unwrap();
    for kind in ["Klusterlet", "ManagedCluster"] {
        assert!(deleted.iter().any(|key| key["kind"] == kind), "{deleted:?}");
    }
    site.run("join --hub-context hub --context b --cluster-name a")
        .exits(3)
        .says("is offline, has works");

    // A second cluster takes its name while it works.
    site.set_heartbeat("a", 3600);
    site.run(&format!(
        "{} --cluster-name a --context b",
        site.join_by_token()
    ))
    .success()
    .says("[cluster-name-taken]");
    site.run("accept -c a --skip-approve-check")
        .exits(3)
        .says("still works");
    site.run("unjoin --cluster-name a --hub-context hub --context b")
        .success()
        .says("[hub-entry-kept]");
    assert!(!site.b.exists("Klusterlet", "", "klusterlet"));

    // The hub is to go while it is offline.
    let unknown = json!({"conditions": [{"type": AVAILABLE, "status": "Unknown"}]});
    site.hub.patch_status("ManagedCluster", "", "a", unknown);
    for command in ["clean", "clean --dry-run"] {
        site.run(command).exits(3).says("a (not available): web");
    }
    assert!(site.hub.exists("ManifestWork", "a", "web"));

    // Its own unjoin deletes no work either.
    let unjoin = "unjoin --hub-context hub --context a";
    site.run(unjoin)
        .exits(3)
        .says("delete work web --cluster a");
    site.run(&format!("{unjoin} --force"))
        .success()
        .says("[hub-entry-kept]");
    assert!(
        site.hub.exists("ManifestWork", "a", "web")
            && !site.a.exists("Klusterlet", "", "klusterlet")
    );

    site.run("delete work web --cluster a --force").success();
    site.run(unjoin).success();
    assert!(!site.hub.exists("ManagedCluster", "", "a"));
}

#[test]
fn joining_again_converges_and_every_refusal_has_a_way_out() {
    let site = Site::start();
    let join = "join --hub-context hub --context a --cluster-name paris";
    site.run(join).success();
    site.run("unjoin --hub-context hub --contexts a")
        .exits(1)
        .says("--cluster-name paris --context a");

    site.delete_entry("paris");
    site.run(join).success().stdout_has("available");
    site.delete_entry("paris");
    let by_token = format!("{} --cluster-name paris --context a", site.join_by_token());
    site.run(&by_token)
        .success()
        .stdout_has("accept --clusters paris");
    site.run("accept -c paris --wait").success();
    site.run(&by_token)
        .success()
        .stdout_has("has accepted paris")
        .never_says("accept --clusters");

    site.hub.patch(
        "ManagedCluster",
        "",
        "paris",
        json!({"spec": {"hubAcceptsClient": false}}),
    );
    site.run("why managedcluster/paris")
        .exits(1)
        .says("[cluster-denied]");
    site.run(join).success();

    site.shell
        .write("tags.json", r#"{"ocm": "v1.9.9-not-found"}"#);
    let upgrade = "upgrade klusterlet --context a --wait";
    site.run(&format!("{upgrade} --bundle-version-overrides tags.json"))
        .exits(1)
        .says("not-found");
    site.run(&format!("{upgrade} --bundle-version 1.2.0"))
        .exits(3)
        .says("[ocm-downgrade]");
    site.run(upgrade).success();

    site.a.create(&json!({
        "apiVersion": "work.open-cluster-management.io/v1", "kind": "AppliedManifestWork",
        "metadata": {"name": "c0ffee-web"}, "spec": {"manifestWorkName": "web"},
    }));
    let unjoin = "unjoin --hub-context hub --context a --cluster-name paris";
    site.run(unjoin)
        .exits(3)
        .says("AppliedManifestWork/c0ffee-web")
        .never_says("delete work");
    site.run(&format!("{unjoin} --force"))
        .success()
        .says("[work-abandoned]");
    assert!(site.a.exists("AppliedManifestWork", "", "c0ffee-web"));

    site.run("init --wait --feature-gates ManagedClusterAutoApproval=true")
        .success();
    let by_token = format!("{} --cluster-name b --context b", site.join_by_token());
    site.run(&by_token).success();
    site.hub.wait_for("ManagedCluster", "", "b", |cluster| {
        condition(cluster, AVAILABLE) == Some("True")
    });
    site.run(&by_token).success().stdout_has("has accepted b");

    site.run("init --wait --feature-gates ManifestWorkReplicaSet=true")
        .success();
    site.run("create placement all").success();
    site.run("create work web -f web.yaml -r --placement default/all")
        .success();
    let replica_set = site.hub.get("ManifestWorkReplicaSet", "default", "web");
    assert_eq!(
        replica_set["spec"]["placementRefs"],
        json!([{"name": "all"}])
    );

    site.run("delete token").success();
    site.run(&by_token).exits(4).says("[hub-token-refused]");
    let missing = site.run("get token").exits(1).stderr;
    insta::assert_snapshot!("hub_token_missing", missing);

    site.run("unjoin --hub-context hub --context b").success();
    let theirs = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "policy", "namespace": "open-cluster-management-hub"}, "data": {"a": "b"}});
    site.hub.apply_as("helm", &theirs);
    site.run("clean").exits(3).says("ConfigMap/policy");
}

/// The findings that the commands make themselves, where no pure function does.
#[test]
fn the_findings_of_commands_as_printed() {
    let (worker, on_hub) = (Shell::on(shared()), Shell::on(hub()));
    let token = on_hub.run("get token -o json").success().json()["hub-token"].clone();
    let join = format!(
        "join --dry-run --cluster-name printed --hub-apiserver {}",
        hub().server()
    );
    let apps = hub().namespace();
    on_hub.write("web.yaml", config_map("web", "1"));
    worker.write("hub.pem", hub().ca());

    let outcomes = [
        worker.run("get clusters -o json"),
        worker.run("init --dry-run --create-namespace=false -o json"),
        worker.run(format!(
            "{join} --hub-token {} -o json",
            token.as_str().unwrap()
        )),
        worker.run(format!(
            "{join} --hub-token abcdef.0123456789abcdef --ca-file hub.pem -o json"
        )),
        on_hub.run("get token --use-bootstrap-token --token-lifetime 1h -o json"),
        on_hub.run(format!(
            "create work web -f web.yaml -r --placement {apps}/none -o json"
        )),
        on_hub.run("accept -c absent-1,absent-2 -o json"),
        worker.run(format!("{join} --hub-token {} --ca-file hub.pem --mode hosted --managed-cluster-kubeconfig {} --force-internal-endpoint-lookup-managed -o json", token.as_str().unwrap(), shared().kubeconfig().display())),
    ];
    let mut printed = String::new();
    for outcome in outcomes {
        for finding in outcome.json()["findings"].as_array().unwrap() {
            let [id, cause, fix] =
                ["id", "cause", "fix"].map(|key| finding[key].as_str().unwrap_or_default());
            if [
                "hub-",
                "not-a-hub",
                "namespace-missing",
                "feature-",
                "csr-",
                "cluster-info",
            ]
            .iter()
            .any(|start| id.starts_with(start))
            {
                printed += &format!("{cause}  [{id}]\n{fix}\n\n");
            }
        }
    }
    insta::assert_snapshot!(printed.replace(hub().server(), "SERVER"));
}
