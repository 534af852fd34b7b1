use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::choose::single_context;
use super::*;
use crate::manifest::Json;

fn kubeconfigs(cluster: &Value, user: &Value) -> Kubeconfigs {
    let config = single_context("dev", cluster, user, "");
    Kubeconfigs::parse("test", &config.to_string()).unwrap()
}

#[test]
fn an_address_gets_a_scheme_and_loses_its_login() {
    let token = json!({"token": "t"});
    for (written, user, expected) in [
        ("https://a.example:443/", &token, "https://a.example:443/"),
        (" a.example:6443\n", &token, "https://a.example:6443"),
        ("localhost:8001", &Value::Null, "http://localhost:8001"),
        ("HTTPS://a.example/k8s?x=1", &token, "https://a.example/k8s"),
        (
            "https://me:made-up-4711@a.example",
            &token,
            "https://a.example",
        ),
    ] {
        let endpoint = kubeconfigs(&json!({"server": written}), user).endpoint(None);
        assert_eq!(endpoint.ok().unwrap().server, expected);
    }
}

#[test]
fn flags_for_one_context_do_not_reach_another_but_impersonation_does() {
    let cluster = json!({"server": "https://dev.example", "tls-server-name": "dev"});
    let kubeconfigs = kubeconfigs(&cluster, &json!({"client-certificate": "admin.crt"}));
    let kubeconfigs = kubeconfigs.with_overrides(Overrides {
        server: Some("https://other.example".into()),
        token: Some("given".into()),
        as_user: Some("jo".into()),
        ..Overrides::default()
    });

    let own = kubeconfigs.endpoint(None).ok().unwrap();
    assert_eq!(own.cluster, json!({"server": "https://other.example"}));
    assert_eq!(own.user, json!({"token": "given", "as": "jo"}));

    let hub = kubeconfigs.endpoint(Some("dev")).ok().unwrap();
    assert_eq!(hub.server, "https://dev.example");
    assert_eq!(
        hub.user,
        json!({"client-certificate": "admin.crt", "as": "jo"})
    );
}

#[test]
fn a_key_is_found_by_its_contents_and_must_fit_its_certificate() {
    let made = rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap();
    let certificate = made.cert.pem();
    let key = made.signing_key.serialize_pem();
    let parameters =
        "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";
    for form in [
        key.replace("PRIVATE KEY", "RSA PRIVATE KEY"),
        key.replace('\n', "\r\n"),
        format!("Bag Attributes\n{parameters}{certificate}{key}"),
    ] {
        let identity = tls::identity(certificate.as_bytes(), form.as_bytes()).unwrap();
        assert_eq!(pem::parse(identity.key), pem::parse(&key));
    }

    let other = rcgen::KeyPair::generate().unwrap().serialize_pem();
    for (form, reason) in [
        (other, "does not belong"),
        (key.replace("PRIVATE", "ENCRYPTED PRIVATE"), "is encrypted"),
        (
            parameters.replace("PARAMETERS", "PRIVATE KEY"),
            "type or size",
        ),
    ] {
        let problem = tls::identity(certificate.as_bytes(), form.as_bytes()).err();
        assert!(problem.unwrap().in_context("a").message.contains(reason));
    }
}

/// Builds a client, which sends nothing. No field here can name a program to run.
fn try_to_use(text: &str) -> Option<&'static str> {
    install_crypto_provider();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let built = runtime.block_on(async {
        let endpoint = Kubeconfigs::parse("test", text)?.endpoint(None)?;
        let client = endpoint.client().await?;
        // The client joins these on each request, and panics if it cannot.
        let base = server::uri(&endpoint.server).unwrap();
        assert!(format!("{base}version").parse::<http::Uri>().is_ok());
        Ok::<_, crate::failure::Failure>(client)
    });
    let failure = built.err()?;
    // A panic while the client is built would otherwise pass for a failed auth-provider.
    assert!(!failure.message.contains("gave no token") || text.contains("oidc"));
    Some(failure.findings[0].id.as_str())
}

fn odd_values() -> impl Strategy<Value = Value> {
    let samples = vec![
        json!(null),
        json!(""),
        json!(true),
        json!(7),
        json!([1, null]),
        json!({"a": {"b": []}}),
        json!({"name": "oidc", "config": null}),
        json!({"name": "gcp", "config": {"id-token": "a\n"}}),
        json!("a\nb"),
        json!("127.0.0.1:1"),
        json!("/only/a/path"),
        json!("socks5://"),
        json!("https://[::1"),
        json!("QUJD"),
    ];
    prop_oneof![
        3 => proptest::sample::select(samples),
        1 => "(https?://)?[ -~é\\n\\x00]{0,12}".prop_map(Value::from),
    ]
}

#[rustfmt::skip]
const FIELDS: [&str; 19] = [
    "cluster.server", "cluster.proxy-url", "cluster.tls-server-name", "cluster.certificate-authority-data",
    "cluster.insecure-skip-tls-verify", "cluster.extensions", "cluster",
    "user.token", "user.username", "user.password", "user.client-certificate-data", "user.client-key-data",
    "user.auth-provider", "user.as", "user.as-uid", "user.as-groups", "user.as-user-extra", "user.extensions", "user",
];

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn odd_fields_give_a_client_or_a_finding(
        changes in proptest::collection::vec((proptest::sample::select(&FIELDS[..]), odd_values()), 1..4),
    ) {
        let mut parts = json!({"cluster": {"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": true}});
        for (field, value) in changes {
            parts.set(field, value);
        }
        let config = single_context("dev", &parts["cluster"], &parts["user"], "");
        prop_assert!(matches!(try_to_use(&config.to_string()), None | Some("kubeconfig-invalid")));
    }

    #[test]
    fn damaged_text_gives_a_client_or_a_finding(at in 0..230usize, cut in 0..20usize, put in "[ -~\\n\\t]{0,4}") {
        let mut text = "current-context: a\ncontexts:\n- name: a\n  context: {cluster: a, user: a}\nclusters:\n- name: a\n  \
            cluster:\n    server: https://127.0.0.1:1\n    insecure-skip-tls-verify: yes\nusers:\n- name: a\n  user:\n    token: made-up\n"
            .to_owned();
        let at = at.min(text.len());
        text.replace_range(at..(at + cut).min(text.len()), &put);
        let id = try_to_use(&text);
        prop_assert!(matches!(id, None | Some("kubeconfig-invalid" | "kubeconfig-missing" | "context-unknown")));
    }
}
