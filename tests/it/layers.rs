//! Holds the source to the order of the table in `docs/architecture.md`, so that no import cycle can form.

use std::path::Path;

/// Every line of Rust under a path, up to each file's unit tests.
fn source(path: &Path) -> String {
    if path
        .file_stem()
        .is_some_and(|name| name == "tests" || name == "snapshots" && path.is_dir())
    {
        return String::new();
    }
    match std::fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| source(&entry.unwrap().path()))
            .collect(),
        Err(_) => std::fs::read_to_string(path)
            .unwrap()
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .to_owned(),
    }
}

#[test]
fn each_module_imports_only_those_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let table = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let cells = table
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|row| row.split('|').nth(1).unwrap());
    let order: Vec<&str> = cells
        .flat_map(|cell| cell.split(','))
        .map(|name| name.trim_matches([' ', '`', '/']))
        .collect();
    for entry in std::fs::read_dir(root.join("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main", "build"].contains(&name) {
            continue;
        }
        let rank = order
            .iter()
            .position(|listed| *listed == name)
            .unwrap_or_else(|| panic!("{name} is not in the table"));
        for rest in source(&path).split("crate::").skip(1) {
            let mut words = rest
                .split(['}', ';'])
                .next()
                .unwrap()
                .split(|letter: char| !letter.is_alphanumeric());
            let imported: Vec<_> = if rest.starts_with('{') {
                words.collect()
            } else {
                words.next().into_iter().collect()
            };
            for above in &order[..rank] {
                assert!(
                    !imported.contains(above),
                    "{name} imports {above}, which is above it"
                );
            }
        }
    }
}
