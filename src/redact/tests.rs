use super::objects::{CHANGED, LAST_APPLIED};
use super::*;
use crate::json::Json;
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

#[test]
fn the_patterns_compile() {
    assert!(shapes::PATTERN.is_some());
    assert!(settings::ASSIGNMENTS.is_some() && settings::STRUCTURES.is_some());
}

/// Each line is masked as written here, with `@@` for the secret.
#[test]
fn configuration_files_lose_their_passwords_and_nothing_else() {
    let files = [
        "password       = @@\nuser = ann",
        "password\t=\t@@",
        "  apiKey:   @@\n  endpoint: example.com",
        "'password' => '@@',",
        "pass := \"@@\"",
        "DB_PW=@@",
        "export PGPASS=@@",
        "rootpw @@",
        "port 6379\nrequirepass @@\nmasterauth \"@@\"",
        "redis-server --requirepass @@ --port 6379",
        r#"["redis-server", "--requirepass", "@@"]"#,
        "    auth_pass @@ # shared",
        "define('DB_PASSWORD', '@@');",
        "CREATE USER ann WITH PASSWORD '@@';",
        "CREATE USER ann IDENTIFIED BY '@@';",
        "<password>@@</password><user>ann</user>",
        "<db:Password encrypted=\"no\">\n  @@\n</db:Password>",
        r#"<entry key="db.password">@@</entry>"#,
        r#"<property name="password" value="@@"/>"#,
        r#"<user name="ann" password="@@"/>"#,
        "<name>fs.secret.key</name>\n<value>@@</value>",
        "- name: DB_PASSWORD\n  value: @@\n- name: MODE\n  value: fast",
        r#"{"name":"DB_PW","value":"@@"}"#,
        r#"core.EnvVar{Name:"API_TOKEN", Value:"@@", ValueFrom:nil}"#,
        "oci://ann:@@@example.com/charts/web",
    ];
    for file in files {
        let masked = scrub_quotation(&file.replacen("@@", "Made7Up", 2));
        assert_eq!(masked, file.replacen("@@", MASK, 2));
    }
}

#[test]
fn a_password_without_quotes_goes_whole() {
    let cases = [
        (
            "password = correct horse battery # old",
            "password = [redacted] # old",
        ),
        ("password=a;b&c,d\nnext=1", "password=[redacted]\nnext=1"),
        (
            "  password: |\n    one\n\n    two\n  user: ann",
            "  password: [redacted]\n  user: ann",
        ),
        (
            r#"{"password": "a\"b", "c": 1}"#,
            r#"{"password": "[redacted]", "c": 1}"#,
        ),
        (
            "<password><![CDATA[a<b]]></password>",
            "<password>[redacted]</password>",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(scrub_quotation(text), expected);
    }
}

#[test]
fn what_only_looks_like_a_password_stays() {
    let lines = [
        "proxy_pass http://web:8080;",
        "bypass=cache",
        "PWD=here",
        "password authentication failed for user ann",
        r#"required: ["password", "user"]"#,
        "<secretName>web-tls</secretName>",
        "- name: DB_PASSWORD\n  valueFrom: {secretKeyRef: {name: db}}",
    ];
    for line in lines {
        assert_eq!(scrub_quotation(line), line);
    }
}

#[test]
fn a_servers_refusal_loses_even_a_plain_word_or_a_number() {
    let data = json!({"pin": 73915, "word": "gooseberry"});
    remember_from(&json!({"apiVersion": "v1", "kind": "Secret", "data": data}));
    assert_eq!(
        scrub(r#"Secret/gooseberry: Invalid value: "gooseberry", got &{Value:73915}"#),
        r#"Secret/gooseberry: Invalid value: "[redacted]", got &{Value:[redacted]}"#
    );
    assert_eq!(
        scrub(".stringData.pin: expected string, got &value.valueUnstructured{Value:7}"),
        ".stringData.pin: expected string, got [redacted]"
    );
}

#[test]
fn secrets_that_begin_alike_or_hold_each_other_go_whole() {
    for number in 0..2000 {
        remember(&format!("Alike-Value-{number}"));
    }
    assert_eq!(
        scrub("\u{e9}Alike-Value-1999, Alike-Value-1 and Alike-Value-x"),
        "\u{e9}[redacted], [redacted] and Alike-Value-x"
    );
}

#[test]
fn the_password_of_an_address_goes_in_either_spelling() {
    remember_address(&"oci://ann:Tr%40vel-Mug@example.com".parse().unwrap());
    assert_eq!(
        scrub("ann:Tr%40vel-Mug@example.com, Tr@vel-Mug"),
        "ann:[redacted]@example.com, [redacted]"
    );
}

#[test]
fn a_secret_inside_another_object_is_masked() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "YQ=="}});
    let mut wrapper = json!({"spec": {"objects": [secret], "adminPassword": 1234}});
    mask(&mut wrapper);
    assert_eq!(wrapper["spec"]["objects"][0]["data"]["a"], MASK);
    assert_eq!(wrapper["spec"]["adminPassword"], MASK);
}
