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
            "[emerg] 1#1: unknown directive \"lisen\"",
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

#[test]
fn a_missing_variable_is_found_in_many_wordings() {
    let lines = [
        "ERROR API_URL must be set",
        "sh: API_URL: parameter not set",
        "run.sh: line 3: API_URL: unbound variable",
        "required key API_URL missing value",
        "Missing required environment variable: API_URL",
    ];
    for line in lines {
        assert_eq!(
            LogSignature::find(line),
            Some(LogSignature::MissingVariable("API_URL".into())),
            "{line}"
        );
    }
    assert_eq!(LogSignature::find("HTTP header is missing"), None);
}

proptest::proptest! {
    #[test]
    fn any_text_can_be_read(log in r#"(?s)([EIF][0-9]{4} |\] |level=|"|\\|\{|\t|\n|=<|é|error|.){0,60}"#) {
        let parsed = Log::parse(&log);
        proptest::prop_assert!(parsed.decisive().len() <= parsed.length);
    }
}
