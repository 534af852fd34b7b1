//! What a run reads follows the install, not its neighbours.

use std::collections::BTreeSet;

use super::*;

fn secrets(prefix: &str, count: usize) -> Vec<Value> {
    let named = |number| {
        with(
            &login(json!({"a": "1"})),
            "/metadata",
            json!({"name": format!("{prefix}-{number}")}),
        )
    };
    (0..count).map(named).collect()
}

#[test]
fn other_peoples_secrets_are_not_listed_whole() {
    let proxy = Proxy::start(shared());
    let app = App {
        shell: Shell::with_kubeconfig(proxy.kubeconfig()),
        ns: namespace(),
    };
    let ours = secrets("ours", 14);
    let ours: Vec<&Value> = ours.iter().collect();
    app.install(&ours);

    for (neighbours, gets) in [(2, 0), (30, 14)] {
        for secret in secrets("theirs", neighbours) {
            app.ns.apply_value(&secret);
        }
        let earlier = proxy.requests().len();
        app.run("diff --exit-code", &ours).success();

        // A slow server makes the program ask again, so each request counts once.
        let requests = proxy.requests().split_off(earlier);
        let asked: BTreeSet<(&str, &str)> = requests
            .iter()
            .map(|request| (request.path.as_str(), request.query.as_str()))
            .collect();
        let singly = asked
            .iter()
            .filter(|(path, _)| path.contains("/secrets/ours-"));
        assert_eq!(singly.count(), gets);

        // One list is of metadata. Any other leaves the neighbours out.
        let lists = asked.iter().filter(|(path, _)| path.ends_with("/secrets"));
        assert_eq!(
            lists
                .filter(|(_, query)| !query.contains("theirs-1"))
                .count(),
            1
        );
    }
}
