use super::objects::{CHANGED, LAST_APPLIED};
use super::*;
use serde_json::json;

#[test]
fn secrets_go_by_shape_and_by_name() {
    let lines = [
        (
            "dial postgres://app:p@ss@db:5432/shop failed",
            "dial postgres://app:[redacted]@db:5432/shop failed",
        ),
        (
            "root:sesame@tcp(db:3306)/shop",
            "root:[redacted]@tcp(db:3306)/shop",
        ),
        (
            "Authorization: Basic YWJj",
            "Authorization: Basic [redacted]",
        ),
        (
            "got eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln",
            "got [redacted]",
        ),
        (
            "join with abcdef.0123456789abcdef now",
            "join with [redacted] now",
        ),
        ("DB_PASSWORD=sesame next=1", "DB_PASSWORD=[redacted] next=1"),
        (
            r#"{"apiKey":"open sesame","user":"ann"}"#,
            r#"{"apiKey":"[redacted]","user":"ann"}"#,
        ),
        (
            r#"err="bad \"password\":\"sesame\"""#,
            r#"err="bad \"password\":\"[redacted]\"""#,
        ),
        (
            "run --hub-token sesame --wait",
            "run --hub-token [redacted] --wait",
        ),
        ("bad key password: sesame", "bad key password: [redacted]"),
        (
            "a\n-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\nb",
            "a\n[redacted]\nb",
        ),
    ];
    for (line, expected) in lines {
        assert_eq!(scrub_quotation(line), expected);
    }
}

#[test]
fn talk_of_secrets_stays() {
    let lines = [
        r#"secret "web-tls" not found"#,
        "failed to get token: connection refused",
        "DB_PASSWORD: must be set",
        "secretName=web-tls token_file=/var/run/token topologyKey=zone",
        "flag --password is required",
        "pulling worker.v2 from https://quay.io:443/v2/a@sha256:0f",
    ];
    for line in lines {
        assert_eq!(scrub_quotation(line), line);
    }
}

#[test]
fn a_known_value_goes_without_taking_names_with_it() {
    let data = json!({"password": "marmalade", "username": "quince", "token": "Zq7\"rare-value", "conf": "db.pass: Plum99"});
    remember_from(&json!({"apiVersion": "v1", "kind": "Secret", "stringData": data}));
    assert_eq!(
        scrub_quotation(r#"quince sent marmalade, Plum99 and Zq7\"rare-value to marmalade.org"#),
        "quince sent [redacted], [redacted] and [redacted] to marmalade.org"
    );
    assert_eq!(
        scrub("Deployment/marmalade has Zq7\"rare-value"),
        "Deployment/marmalade has [redacted]"
    );
}

#[test]
fn an_object_keeps_its_shape_and_a_diff_shows_what_changed() {
    let pod = |password: &str| {
        let env =
            json!([{"name": "PGPASSWORD", "value": password}, {"name": "MODE", "value": "fast"}]);
        let metadata = json!({"annotations": {LAST_APPLIED[0]: "a copy"}});
        json!({"metadata": metadata, "spec": {"env": env, "args": ["--token", "same", "--port", "80"]}})
    };
    let (mut before, mut after) = (pod("one"), pod("two"));
    mask_both(&mut before, &mut after);
    assert_eq!(
        before.at("spec.env"),
        &json!([{"name": "PGPASSWORD", "value": MASK}, {"name": "MODE", "value": "fast"}])
    );
    assert_eq!(after.items("spec.env")[0].text("value"), CHANGED);
    assert_eq!(
        after.at("spec.args"),
        &json!(["--token", MASK, "--port", "80"])
    );
    assert_eq!(after.annotation(LAST_APPLIED[0]), Some(MASK));

    let mut secret =
        json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "YQ=="}, "stringData": 7});
    mask(&mut secret);
    assert_eq!(
        (secret.text("data.a"), secret.text("stringData")),
        (MASK, MASK)
    );
}
