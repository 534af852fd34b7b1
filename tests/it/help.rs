//! The help of every command, as people see it.

use crate::support::*;

/// The help of a command, and of each command below it.
fn pages(shell: &Shell, command: &str) -> Vec<(String, String)> {
    let help = shell.run(format!("{command} --help")).success().stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());

    let mut all = Vec::new();
    for name in names.filter(|name| !name.is_empty() && *name != "help") {
        all.extend(pages(shell, format!("{command} {name}").trim()));
    }
    all.insert(0, (command.to_owned(), help));
    all
}

#[test]
fn every_command_has_the_help_on_record() {
    let mut text = String::new();
    for (command, help) in pages(&Shell::offline(), "") {
        // The global options are the same everywhere, so only the program's own page keeps them.
        let is_repeated =
            |section: &&str| !command.is_empty() && section.starts_with("Global options:");
        let sections: Vec<&str> = help
            .split("\n\n")
            .filter(|section| !is_repeated(section))
            .collect();
        text.push_str(&format!(
            "=== hubwright {command}\n{}\n",
            sections.join("\n\n")
        ));
    }
    insta::assert_snapshot!("help", text);
}
