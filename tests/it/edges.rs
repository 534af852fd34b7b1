//! Odd surroundings: pipes, terminals, homes, clocks, rights and logs.

use std::process::Stdio;

use crate::support::*;

const ESCAPE: &str = "\x1b";

/// Writes a stack that takes a moment to start, and returns the arguments that install it.
fn install(shell: &Shell, namespace: &Namespace) -> String {
    shell.write(
        "shop.yaml",
        deployment(
            "a-name-that-is-wider-than-the-screen",
            "web:1",
            &[("testbed/delay", "1")],
        ),
    );
    format!("install shop.yaml -n {namespace} --yes")
}

fn assert_working(namespace: &Namespace) {
    assert_eq!(
        namespace.list("Deployment")[0]["status"]["availableReplicas"],
        1
    );
}

/// Runs a shell command line in which `"$0"` is the binary.
fn in_sh(shell: &Shell, line: &str) -> Outcome {
    shell
        .start(shell.program("/bin/sh").args(["-c", line, binary()]))
        .wait()
}

fn has_colour(text: &str) -> bool {
    let parameters = text.split("\x1b[").skip(1);
    parameters
        .map(|rest| {
            rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ';')
        })
        .any(|rest| rest.starts_with('m'))
}

#[test]
fn an_install_finishes_when_nobody_reads_its_output() {
    for format in ["text", "json"] {
        let (shell, namespace) = (Shell::on(shared()), namespace());
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = shell.command();
        command
            .args(install(&shell, &namespace).split(' '))
            .args(["-o", format])
            .stdin(Stdio::null());
        assert_eq!(
            command
                .stdout(writer.try_clone().unwrap())
                .stderr(writer)
                .status()
                .unwrap()
                .code(),
            Some(0)
        );
        assert_working(&namespace);
    }
}

#[test]
fn an_install_finishes_with_all_three_streams_closed() {
    let (shell, namespace) = (Shell::on(shared()), namespace());
    in_sh(
        &shell,
        &format!(r#""$0" {} <&- >&- 2>&-"#, install(&shell, &namespace)),
    )
    .success();
    assert_working(&namespace);
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let shell = Shell::offline();
    shell.write(
        "many.yaml",
        (0..200)
            .map(|n| config_map(&format!("c{n}"), &"x".repeat(2000)))
            .collect::<String>(),
    );
    let outcome = in_sh(
        &shell,
        r#"{ "$0" render many.yaml; echo "exit $?" >&2; } | head -n 1"#,
    );
    assert_eq!(outcome.stderr, "exit 0\n", "{outcome}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_result_that_cannot_be_written_is_an_error() {
    let shell = Shell::offline();
    shell.write("one.yaml", config_map("one", "1"));
    in_sh(&shell, r#""$0" render one.yaml >/dev/full"#)
        .exits(1)
        .stderr_has("No space left");
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    for (no_color, coloured) in [(None, true), (Some(""), true), (Some("1"), false)] {
        let (shell, namespace) = (Shell::on(shared()).env("TERM", "xterm"), namespace());
        let shell = if let Some(value) = no_color {
            shell.env("NO_COLOR", value)
        } else {
            shell
        };
        let Some(run) = shell.spawn_on_terminal(100, install(&shell, &namespace)) else {
            return;
        };
        let outcome = run.wait().success();
        assert_eq!(
            has_colour(&outcome.stdout),
            coloured,
            "{:?}",
            outcome.stdout
        );
    }
}

#[test]
fn a_dumb_terminal_gets_plain_lines() {
    let (shell, namespace) = (Shell::on(shared()).env("TERM", "dumb"), namespace());
    let Some(run) = shell.spawn_on_terminal(80, install(&shell, &namespace)) else {
        return;
    };
    run.wait().success().says("1 applied").never_says(ESCAPE);
}

/// The width of the widest line that an install shows behind a spinner. `None` where there is no terminal.
fn widest_redrawn_line(columns: u16) -> Option<usize> {
    let (shell, namespace) = (Shell::on(shared()).env("TERM", "xterm"), namespace());
    let run = shell.spawn_on_terminal(columns, install(&shell, &namespace))?;
    let outcome = run.wait().success();

    let screen = console::strip_ansi_codes(&outcome.stdout);
    let redrawn = screen
        .split(['\r', '\n'])
        .filter(|line| line.contains(|letter| ('\u{2800}'..='\u{28ff}').contains(&letter)));
    let widest = redrawn
        .map(|line| console::measure_text_width(line.trim_end()))
        .max();
    assert!(widest.is_some(), "no spinner in {screen:?}");
    widest
}

#[test]
fn lines_that_are_redrawn_fit_a_narrow_terminal() {
    let Some((wide, narrow)) = widest_redrawn_line(200).zip(widest_redrawn_line(20)) else {
        return;
    };
    assert!(wide > 20, "nothing had to be cut");
    assert!(narrow <= 20, "a line of {narrow} columns");
}

#[test]
fn an_install_finishes_on_a_terminal_of_one_column() {
    let (shell, namespace) = (Shell::on(shared()).env("TERM", "xterm"), namespace());
    let Some(run) = shell.spawn_on_terminal(1, install(&shell, &namespace)) else {
        return;
    };
    run.wait().success();
    assert_working(&namespace);
}

#[test]
fn a_home_that_cannot_be_written_is_no_obstacle() {
    let (shell, server) = (Shell::on(shared()), FileServer::http());
    let url = server.put("settings.yaml", config_map("settings", "1"));
    // Permissions do not stop root, but nobody can make a folder inside a file.
    for shell in [
        shell.env("HOME", shell.write("a-file", "")),
        shell.without_env("HOME"),
    ] {
        let namespace = namespace();
        shell
            .run(format!("install {url} -n {namespace} --yes"))
            .success();
        assert!(namespace.exists("ConfigMap", "settings"));
    }
}

#[test]
fn a_clock_that_is_an_hour_off_neither_hurries_nor_holds_up_the_wait() {
    for seconds in [3600, -3600] {
        let (namespace, proxy) = (namespace(), Proxy::start(shared()));
        proxy.shift_clock(seconds);
        let shell = Shell::with_kubeconfig(proxy.kubeconfig());
        let mut unprobed = parse_yaml(&deployment("web", "web:1", &[])).remove(0);
        unprobed["spec"]["template"]["spec"]["containers"][0]
            .as_object_mut()
            .unwrap()
            .remove("readinessProbe");
        shell.write("web.yaml", document(&unprobed));
        shell
            .run(format!("install web.yaml -n {namespace} --yes --settle 1s"))
            .success();
        // The container has now been up for seconds, though by one clock it has been an hour.
        shell
            .run(format!(
                "install web.yaml -n {namespace} --yes --settle 30m --timeout 4s"
            ))
            .exits(5);
    }
}

#[test]
fn a_user_who_may_list_but_not_watch_is_served_by_polling() {
    let namespace = namespace();
    let verbs = ["get", "list", "create", "update", "patch", "delete"];
    let user = shared().user_with_rules(
        "",
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]),
    );
    let shell = Shell::with_kubeconfig(user.file());
    shell.run(install(&shell, &namespace)).success();
    assert_working(&namespace);
    shell.write("broken.yaml", deployment("broken", "not-found:1", &[]));
    shell
        .run(format!("install broken.yaml -n {namespace} --yes"))
        .exits(1)
        .says("not-found:1");
    shell
        .run(format!("uninstall shop -n {namespace} --yes"))
        .success();
    assert!(!namespace.exists("Deployment", "a-name-that-is-wider-than-the-screen"));
    assert!(namespace.exists("Deployment", "broken"));
}

#[test]
fn a_kind_is_not_called_absent_when_time_ends_before_its_group_answers() {
    // Before Kubernetes 1.27, each group is asked for its kinds.
    let proxy = Proxy::start(shared());
    let apps = json!({"name": "apps", "versions": [{"version": "v1"}]});
    proxy.answer("/api", json!({"kind": "APIVersions", "versions": ["v1"]}));
    proxy.answer("/apis", json!({"kind": "APIGroupList", "groups": [apps]}));
    proxy.inject(|request| (request.path == "/apis/apps/v1").then_some(Fault::Stall));

    let outcome = Shell::with_kubeconfig(proxy.kubeconfig()).run("wait deploy/web --timeout 3s");
    assert!(!outcome.stderr.contains("no kind named"), "{outcome}");
    outcome.exits(5);
}

#[test]
fn only_the_end_of_a_gigabyte_of_log_is_read() {
    let (namespace, proxy) = (namespace(), Proxy::start(shared()));
    let last_words = "fatal: cannot open the ledger";
    namespace.apply(&deployment(
        "web",
        "crash:1",
        &[
            ("testbed/log", last_words),
            ("testbed/log-bytes", "1000000000"),
        ],
    ));
    let restarts = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"].as_u64();
    until("a crash loop", || {
        namespace
            .list("Pod")
            .iter()
            .any(|pod| restarts(pod) > Some(1))
    });
    let shell = Shell::with_kubeconfig(proxy.kubeconfig());
    shell.run(format!("why -n {namespace}")).says(last_words);
    shell
        .run(format!("support-bundle -n {namespace}"))
        .success();
    let logs: Vec<_> = proxy
        .requests()
        .into_iter()
        .filter(|request| request.path.ends_with("/log"))
        .collect();
    assert!(
        logs.len() >= 2 && logs.iter().all(|log| log.query.contains("limitBytes=")),
        "{logs:?}"
    );
}
