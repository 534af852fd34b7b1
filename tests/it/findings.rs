//! `docs/findings.md` has one section for each finding id in `src/`, and no other.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

/// The code under a folder, without its tests.
fn code_in(folder: &Path) -> String {
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| match path.extension() {
        _ if path.file_stem().is_some_and(|stem| stem == "tests") => String::new(),
        None => code_in(&path),
        Some(extension) if extension == "rs" => std::fs::read_to_string(path)
            .unwrap()
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .to_owned(),
        Some(_) => String::new(),
    };
    paths.map(read).collect()
}

#[test]
fn every_finding_is_documented_once_and_every_section_has_a_finding() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (code, page) = (
        code_in(&root.join("src")),
        std::fs::read_to_string(root.join("docs/findings.md")).unwrap(),
    );
    let mut documented = BTreeSet::new();
    for section in page.split("\n### ").skip(1) {
        let (id, words) = section.split_once('\n').unwrap();
        assert!(documented.insert(id), "{id} has two sections");
        assert!(
            !words.trim().is_empty() && !words.trim_start().starts_with('#'),
            "{id} has no text"
        );
    }
    let made =
        Regex::new(r#"\b(?:Finding::(?:new|certain|may_heal|note)|Cause::new)\(\s*"([^"]+)""#)
            .unwrap();
    let emitted: BTreeSet<&str> = made
        .captures_iter(&code)
        .map(|found| found.get(1).unwrap().as_str())
        .collect();
    assert!(emitted.len() > 100, "the pattern no longer finds the ids");
    assert_eq!(
        Vec::from_iter(emitted.difference(&documented)),
        [&""; 0],
        "these need a section"
    );
    // Some ids reach their finding through a variable.
    let unused: Vec<_> = documented
        .iter()
        .filter(|id| !code.contains(&format!("\"{id}\"")))
        .collect();
    assert_eq!(unused, [&""; 0], "no code has these ids");
}
