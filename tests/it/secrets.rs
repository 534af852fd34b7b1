//! What is printed is exactly what the user gave, and never a secret.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::*;

/// Pieces of YAML's syntax, of its numbers, and of what terminals and CI runners act on.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "a", " ", "  ", "\n", "\n", "\r", "\t", ":", ": ", "- ", "#", " #", "'", "\"", "\\", "{", "}", "[", "]", ",", "&x", "*x",
    "<<", "=", "|", ">", "---", "...", "?", "!", "@", "`", "%", "~", "0", "1", "9", "_", "e", ".", "-", "+", "0x", "0o",
    "0b", "y", "N", "no", "Off", "null", ".inf", ".NaN", "2024-01-01", "T10:00:00Z", "::", "::error::", "##[", "##vso[",
    "\0", "\u{1b}", "\u{7f}", "\u{85}", "\u{9b}", "\u{a0}", "\u{e9}", "\u{2028}", "\u{2029}", "\u{202e}", "\u{3000}",
    "\u{feff}", "\u{fffe}", "\u{1f600}",
];

fn awkward_objects(count: usize) -> Vec<Value> {
    let text = prop::collection::vec(prop::sample::select(PIECES), 0..6).prop_map(|p| p.concat());
    let mut runner = TestRunner::deterministic();
    let mut objects = Vec::new();
    for index in 0..count {
        let [key, text] = [(); 2].map(|()| text.new_tree(&mut runner).unwrap().current());
        let numbers = json!([0.5, 1e-7, 1e30, i64::MAX, i64::MIN]);
        objects.push(json!({
            "apiVersion": "example.org/v1", "kind": "Thing",
            "metadata": {"name": format!("thing-{index}")},
            "spec": {"map": {&key: text}, "list": [text, [text], {key: [text]}], "numbers": numbers},
        }));
    }
    objects
}

#[track_caller]
fn assert_same_specs(read: &[Value], given: &[Value], reader: &str) {
    assert_eq!(read.len(), given.len(), "{reader}");
    let differing: Vec<_> = read
        .iter()
        .zip(given)
        .filter(|(read, given)| read["spec"] != given["spec"])
        .map(|(read, given)| format!("gave {}\nread {}", given["spec"], read["spec"]))
        .take(8)
        .collect();
    assert!(differing.is_empty(), "{reader}:\n{}", differing.join("\n"));
}

#[test]
fn rendered_yaml_reads_back_as_it_was_given() {
    assert!(render_and_read_back(&Shell::offline()).contains("##["));
}

#[test]
fn under_a_ci_runner_it_also_holds_no_command() {
    let yaml = render_and_read_back(&Shell::offline().env("GITHUB_ACTIONS", "true"));
    assert!(!yaml.contains("##[") && !yaml.contains("##vso["));
    assert!(!yaml.lines().any(|line| line.trim_start().starts_with("::")));
}

fn render_and_read_back(shell: &Shell) -> String {
    let given = awkward_objects(2000);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": given});
    shell.write("given.json", ascii_json(&list));

    let yaml = shell.run("render given.json").success().stdout;
    assert!(!yaml.contains(['\u{1b}', '\u{202e}']));
    shell.write("again.yaml", &yaml);
    let ours = shell.run("render again.yaml -o json").success().json();
    assert_same_specs(ours["objects"].as_array().unwrap(), &given, "hubwright");

    let Some(kubectl) = tools::find_or_skip("kubectl") else {
        return yaml;
    };
    // Removing a label that is not there is kubectl's way to print what it read, with no server.
    let mut relabel = shell.program(kubectl);
    relabel.args(["label", "--local", "-o=json", "absent-", "-f=again.yaml"]);
    let printed = shell.start(&mut relabel).wait().success().stdout;
    let theirs: Vec<Value> = serde_json::Deserializer::from_str(&printed)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    assert_same_specs(&theirs, &given, "kubectl");
    yaml
}

fn ascii_json(value: &Value) -> String {
    let mut text = String::new();
    for letter in value.to_string().chars() {
        match u32::from(letter) {
            code @ 0x7f..=0xffff => text.push_str(&format!("\\u{code:04x}")),
            _ => text.push(letter),
        }
    }
    text
}

fn secret(data: Value) -> String {
    document(&json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": data,
    }))
}

#[test]
fn a_refusal_quotes_no_secret_even_with_every_check_skipped() {
    let (shell, namespace) = (Shell::on(shared()), namespace());
    shell.write("app.yaml", secret(json!({"pin": 482913})));
    for flags in ["", "--skip-check all", "--skip-check all -o json"] {
        let run = shell.run(format!("install app.yaml -n {namespace} {flags}"));
        assert_ne!(run.code, 0, "{run}");
        run.says("login").never_says("482913");
    }
}

#[test]
fn a_diff_shows_neither_value_of_a_secret_that_changes() {
    let (shell, namespace) = (Shell::on(shared()), namespace());
    let stack = |word: &str| secret(json!({"word": word})) + &config_map("the-copy", word);
    shell.write("app.yaml", stack("Earlier7Value"));
    shell
        .run(format!("install app.yaml -n {namespace}"))
        .success();

    shell.write("app.yaml", stack("Later7Value"));
    shell
        .run(format!("diff app.yaml -n {namespace}"))
        .stdout_has("[redacted, changed]")
        .never_says("Earlier7Value")
        .never_says("Later7Value");
}

#[test]
fn no_password_of_an_address_is_printed() {
    let (shell, server) = (Shell::offline(), FileServer::http());
    let host = server.host();
    let password = "made%40up7";
    for source in [
        format!("oci://ann:{password}@{host}/charts/web"),
        format!("oci://ann:{password}@{host}/charts/web --chart-version 1.0.0"),
        format!("web --chart-repo http://ann:{password}@{host}/charts"),
        format!("web --chart-repo http://{host}/charts?sig={password}"),
        format!("http://ann:{password}@{host}/repo//folder"),
        format!("http://{password}@{host}/repo//folder?ref=v1"),
        format!("http://ann:{password}@{host}/app.yaml"),
        format!("http://ann:{password}@{host}:port/app.yaml"),
        format!("ann:{password}@{host}/app.yaml"),
        format!("git::http://ann:{password}@{host}/repo"),
    ] {
        shell
            .run(format!("render {source} -v 9"))
            .exits(2)
            .never_says(password)
            .never_says("made@up7");
    }
}
