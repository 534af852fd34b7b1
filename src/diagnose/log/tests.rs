use std::collections::BTreeMap;

use serde::Deserialize;

use super::*;

#[track_caller]
fn assert_decisive(log: &str, expected: &[&str]) {
    let parsed = Log::parse(log);
    assert_eq!(
        parsed
            .decisive()
            .iter()
            .map(|line| line.text.as_str())
            .collect::<Vec<_>>(),
        expected,
        "{parsed:#?}"
    );
}

#[test]
fn each_format_gives_its_message_and_error() {
    let lines = [
        (
            "E1225 10:00:00.000000       1 main.go:9] \"cannot start\" err=\"port \\\"x\\\" is bad\" a=1",
            "cannot start: port \"x\" is bad",
        ),
        (
            "F1225 10:00:00.000000       1 main.go:9] no kubeconfig",
            "no kubeconfig",
        ),
        (
            "ts=2026-01-01T00:00:00Z level=error msg=\"load config\" err=\"line 3: bad indent\"",
            "load config: line 3: bad indent",
        ),
        (
            r#"{"level":50,"time":1,"msg":"boot","err":{"message":"no licence","stack":"at x"}}"#,
            "boot: no licence",
        ),
        (
            r#"{"severity":"CRITICAL","message":"bucket is gone","bucket":"logs"}"#,
            "bucket is gone bucket=logs",
        ),
        (
            "2026-01-01T00:00:00Z\tERROR\tsetup\tunable to start\t{\"error\": \"no port\"}",
            "unable to start: no port",
        ),
        (
            "2026/01/01 00:00:00 [emerg] 1#1: unknown directive \"lisen\"",
            "[emerg] unknown directive \"lisen\"",
        ),
        (
            "2026-01-01 00:00:00.1 UTC [1] FATAL:  data directory has wrong ownership",
            "FATAL:  data directory has wrong ownership",
        ),
        (
            "\u{1b}[31mError:\u{1b}[0m Cannot find module 'express'",
            "Error: Cannot find module 'express'",
        ),
    ];
    for (line, expected) in lines {
        assert_decisive(&format!("starting\n{line}\n"), &[expected]);
    }
}

#[test]
fn a_stack_trace_gives_its_reason() {
    let go = "panic: queue address is empty\n\ngoroutine 1 [running]:\nmain.mustFail(0x0, {0x1, 0x2})\n\t/src/error.go:12 +0x1d\nexit status 2\n";
    assert_decisive(go, &["panic: queue address is empty"]);
    let python = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    raise Failure(error)\napp.Oops: no tenant\n";
    assert_decisive(python, &["app.Oops: no tenant"]);
    let java = "ERROR 1 --- [main] Application run failed\norg.x.BeanCreationException: Error creating bean\n\tat org.x.Fail.error(Fail.java:1)\n\
        Caused by: java.net.BindException: Address in use\n\tat sun.Net.bind(Net.java:5)\n\t... 12 more\n";
    assert_decisive(java, &["java.net.BindException: Address in use"]);
    let rust = "thread 'main' panicked at src/main.rs:2:5:\nthe shard count is odd\nnote: run with `RUST_BACKTRACE=1`\n";
    assert_decisive(rust, &["the shard count is odd"]);
    let usage = "flag provided but not defined: -fast\nUsage of /app:\n  -strict\n    \tfail on any error\n";
    assert_decisive(usage, &["flag provided but not defined: -fast"]);
}

#[test]
fn errors_that_were_survived_or_came_with_stopping_are_passed_over() {
    let noisy = "level=error msg=\"cannot export traces\"\nlevel=info msg=started\nlevel=error msg=\"schema 12 is too new\"\n\
        level=info msg=\"shutting down\"\nlevel=error msg=\"cannot send metrics: connection refused\"\nlevel=fatal msg=exiting\n";
    assert_decisive(noisy, &["schema 12 is too new"]);
    assert_decisive(
        "ERROR no plugins found, continuing\nlicence has run out\n",
        &["licence has run out", "ERROR no plugins found, continuing"],
    );
    assert_decisive(
        "ERROR: the shard map is torn\nERROR: failed to flush traces: EOF\n",
        &["ERROR: the shard map is torn"],
    );
    assert_decisive("INFO 0 errors so far\nINFO all well\n", &[]);
}

#[test]
fn repeats_are_counted_once() {
    let log = Log::parse("error: try 1 failed\nworking\nerror: try 2 failed\n");
    assert_eq!(
        log.complaints()
            .map(|line| (line.text.as_str(), line.times))
            .collect::<Vec<_>>(),
        [("error: try 2 failed", 2)]
    );
}

#[track_caller]
fn assert_headline(log: &str, expected: &str) {
    let parsed = Log::parse(log);
    assert_eq!(parsed.decisive()[0].text, expected, "{parsed:#?}");
}

#[test]
fn the_first_error_of_the_final_run_leads() {
    let cases = [
        (
            "ERROR: table \"a\" is locked\nERROR: step 2 failed\nFATAL: migration aborted\n",
            "ERROR: table \"a\" is locked",
        ),
        // Ordinary work ends a run, and an error that was survived before is noise.
        (
            "ERROR: no file \"a\"\nINFO serving\nERROR: disk 2 is gone\n",
            "ERROR: disk 2 is gone",
        ),
        (
            "ERROR: ping 1 lost\nINFO serving\nERROR: ping 2 lost\nERROR: disk 2 is gone\n",
            "ERROR: disk 2 is gone",
        ),
        // A fatal error that gives its own reason is not blamed on an unrelated one.
        (
            "ERROR: no theme \"dark\"\nFATAL: schema 12 is too new\n",
            "FATAL: schema 12 is too new",
        ),
        (
            "25:M 26 Dec 2026 09:17:52.608 # Warning: Could not create server TCP listening socket *:6379: bind: Address already in use\n\
             25:M 26 Dec 2026 09:17:52.612 # Failed listening on port 6379 (TCP), aborting.\n",
            "Warning: Could not create server TCP listening socket *:6379: bind: Address already in use",
        ),
    ];
    for (log, expected) in cases {
        assert_headline(log, expected);
    }
}

#[test]
fn a_trace_that_was_logged_and_survived_does_not_lead() {
    let log = "WARNING no plugin, going on\nTraceback (most recent call last):\n  File \"a.py\", line 1\nImportError: plugin\n\
        ERROR queue \"jobs\" is closed\n";
    assert_headline(log, "ERROR queue \"jobs\" is closed");
}

#[test]
fn a_printed_object_and_a_banner_keep_their_lines() {
    let node = "node:internal/url:676\n      throw new ERR_INVALID_URL(input);\n      ^\n\nTypeError [ERR_INVALID_URL]: Invalid URL\n    \
        at new URL (node:internal/url:676:13) {\n  input: '/ x',\n  code: 'ERR_INVALID_URL'\n}\n\nNode.js v18.20.4\n";
    let log = Log::parse(node);
    assert_eq!(
        log.excerpt(log.decisive()[0]),
        [
            "TypeError [ERR_INVALID_URL]: Invalid URL",
            "input: '/ x',",
            "code: 'ERR_INVALID_URL'"
        ]
    );
    assert_decisive(
        "*** FATAL ERROR ***\nat_line 3\nnot a size\n",
        &["*** FATAL ERROR *** at_line 3 not a size"],
    );
}

#[derive(Deserialize)]
struct Example {
    problem: Problem,
    patterns: Vec<String>,
    from: String,
    example: String,
    #[serde(default)]
    finds: BTreeMap<String, String>,
    #[serde(default)]
    also: Vec<String>,
}

#[test]
fn each_signature_matches_its_example() {
    let examples: Vec<Example> = serde_yaml::from_str(signature::SOURCE).unwrap();
    let signatures: Vec<signature::Signature> = serde_yaml::from_str(signature::SOURCE).unwrap();

    for (entry, signature) in examples.iter().zip(&*signatures.leak()) {
        assert!(!entry.from.is_empty());
        for pattern in &entry.patterns {
            assert!(mention::compile(pattern).is_some(), "{pattern}");
        }
        for text in std::iter::once(&entry.example).chain(&entry.also) {
            let log = Log::parse(text);
            let record = log.decisive()[0];
            assert_eq!(
                record.signs().first().map(|sign| sign.problem),
                Some(entry.problem),
                "{text}"
            );

            let sign = signature.find(&record.said(), &record.whole).expect(text);
            for (group, value) in &entry.finds {
                assert_eq!(sign.get(group), Some(value.as_str()), "{text}");
            }
        }
    }
}

#[test]
fn a_name_in_capitals_is_not_a_variable_by_itself() {
    let lines = [
        "HTTP header is missing",
        "TypeError [ERR_MISSING_ARGS]: The \"options\" or \"port\" or \"path\" argument must be specified",
        "NameError: name 'MAX_RETRIES' is not defined",
        "ReferenceError: MAX_RETRIES is not defined",
        "Error: ER_NO_DEFAULT_FOR_FIELD: Field 'id' is required",
        "KeyError: 'USER_ID'",
    ];
    for line in lines {
        assert_eq!(Log::parse(line).lines[0].signature(), None, "{line}");
    }
}

#[test]
fn a_port_is_found_beside_its_host() {
    let lines = [
        "db:5433 - no response",
        "connection to server at \"db\" (10.96.0.1), port 5433 failed",
        "HTTPConnectionPool(host='db', port=5433)",
        "Connection refused: db/10.96.0.1:5433",
        "until nc -z db 5433; do",
        "pg_isready -h db -p 5433",
        "Error 111 connecting to db:5433. Connection refused.",
    ];
    for line in lines {
        assert_eq!(mention::port_of(line, "db"), Some(5433), "{line}");
    }
    assert_eq!(mention::port_of("mydb:5433, db 10.96.0.1", "db"), None);
}

proptest::proptest! {
    #[test]
    fn any_text_can_be_read(log in r#"(?s)([EIF][0-9]{4} |\] |level=|"|\\|\{|\t|\n|=<|é|error|.){0,60}"#) {
        let parsed = Log::parse(&log);
        proptest::prop_assert!(parsed.decisive().len() <= parsed.length);
    }
}
