//! Random pods and nodes, judged by preflight and then by the real scheduler.

use fastrand::Rng;

use super::*;

const PODS: usize = 60;
const ZONES: [&str; 3] = ["a", "b", "c"];
const TEAMS: [&str; 2] = ["red", "blue"];
const EFFECTS: [&str; 3] = ["NoSchedule", "NoExecute", "PreferNoSchedule"];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn node(random: &mut Rng, index: usize) -> Node {
    let mut node = Node::new(&format!("node-{index}"))
        .arch(pick(random, &["amd64", "arm64"]))
        .label("rank", &random.u8(1..10).to_string())
        .capacity("cpu", pick(random, &["2", "4", "7500m"]))
        .capacity("memory", pick(random, &["4Gi", "8Gi", "10G"]));
    if random.u8(..4) > 0 {
        node = node.label("zone", pick(random, &ZONES));
    }
    if random.bool() {
        node = node.taint("team", pick(random, &TEAMS), pick(random, &EFFECTS));
    }
    if random.u8(..3) == 0 {
        node.capacity("example.org/gpu", "2")
    } else {
        node
    }
}

fn requirement(random: &mut Rng) -> Value {
    match random.u8(..3) {
        0 => {
            json!({"key": "zone", "operator": pick(random, &["In", "NotIn"]), "values": [pick(random, &ZONES), "d"]})
        }
        1 => json!({"key": "zone", "operator": pick(random, &["Exists", "DoesNotExist"])}),
        _ => {
            json!({"key": "rank", "operator": pick(random, &["Gt", "Lt"]), "values": [random.u8(1..10).to_string()]})
        }
    }
}

fn container(random: &mut Rng, name: &str) -> Value {
    let amounts = json!({"cpu": pick(random, &["0", "50m", "100m", "0.25", "1", "5"]), "memory": pick(random, &["0", "64Mi", "100M", "1Gi"])});
    let mut container = json!({"name": name, "image": "registry.test/app:1", "resources": {pick(random, &["requests", "limits"]): amounts}});
    if random.u8(..12) == 0 {
        container["resources"]["limits"]["example.org/gpu"] = json!(1);
    }
    if name == "main" && random.u8(..3) == 0 {
        let (protocol, address) = (
            pick(random, &["TCP", "TCP", "UDP"]),
            pick(random, &["", "", "127.0.0.1", "127.0.0.2"]),
        );
        container["ports"] = json!([{"containerPort": 80, "hostPort": 8080, "protocol": protocol, "hostIP": address}]);
    }
    container
}

fn pod(random: &mut Rng, name: &str, has_sidecars: bool) -> Value {
    let mut spec = json!({"containers": [container(random, "main")]});
    if random.u8(..3) == 0 {
        spec["initContainers"] = json!([container(random, "first"), container(random, "second")]);
        if random.bool() && has_sidecars {
            spec["initContainers"][random.usize(..2)]["restartPolicy"] = json!("Always");
        }
    }
    if random.u8(..4) == 0 {
        spec["nodeSelector"] = json!({"kubernetes.io/arch": pick(random, &["amd64", "arm64"])});
    }
    if random.bool() {
        let terms: Vec<_> = (0..random.u8(1..3))
            .map(|_| json!({"matchExpressions": [requirement(random), requirement(random)]}))
            .collect();
        spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
            json!({"nodeSelectorTerms": terms});
    }
    spec["tolerations"] = match random.u8(..5) {
        0 => json!([{"operator": "Exists"}]),
        1 => json!([{"key": "team", "value": pick(random, &TEAMS)}]),
        2 => json!([{"key": "team", "operator": "Exists", "effect": pick(random, &EFFECTS)}]),
        _ => json!([]),
    };
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn a_pod_is_refused_exactly_when_the_scheduler_cannot_place_it() {
    let has_sidecars = tools::has_or_skip(29, "a native sidecar");
    let seed = std::env::var("HUBWRIGHT_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);
    let cluster = Cluster::builder()
        .nodes((0..5).map(|index| node(&mut random, index)))
        .start();
    let (ns, shell) = (cluster.namespace(), Shell::on(&cluster));
    let is_settled = |node: &Value| !node["spec"]["taints"].to_string().contains("not-ready");
    until("the nodes to be ready", || {
        cluster.list("Node", "").iter().all(is_settled)
    });
    let mut placed = 0;
    for index in 0..PODS {
        let name = format!("pod-{index}");
        let pod = pod(&mut random, &name, has_sidecars);
        let outcome = check(&shell, &document(&pod), format!("-n {ns}"));
        ns.apply_value(&pod);
        // The scheduler may see a pod before the nodes' last change, and then tries it again.
        let wanted = |status: &str| status == "True" || outcome.code != 0;
        let live = ns.wait_for("Pod", &name, |live| {
            condition(live, "PodScheduled").is_some_and(wanted)
        });
        if condition(&live, "PodScheduled") == Some("True") {
            assert_eq!(
                outcome.code, 0,
                "seed {seed}: the scheduler placed {pod}\n{outcome}"
            );
            placed += 1;
        } else {
            outcome.refuses(&["no-node-fits"]);
            ns.delete("Pod", &name);
        }
    }
    assert!(
        (10..PODS - 10).contains(&placed),
        "seed {seed} placed {placed} of {PODS}, which shows little"
    );
}
