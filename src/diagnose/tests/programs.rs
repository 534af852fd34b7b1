//! The rules, on captures of everyday mistakes with real programs: the cases in `tests/cases/programs`.

use regex::Regex;

use super::{World, captures};

fn cases() -> String {
    format!("{}/tests/cases/programs", env!("CARGO_MANIFEST_DIR"))
}

/// The patterns under one key of a case's `case.toml`, each in single quotes.
fn patterns(case: &str, key: &str) -> Vec<Regex> {
    let toml = std::fs::read_to_string(format!("{}/{case}/case.toml", cases())).unwrap();
    let line = toml.lines().find(|line| line.starts_with(key));
    assert!(line.is_some() || key == "innocent", "{case} has no {key}");
    let line = line.unwrap_or_default();
    let quoted = line.split('\'').skip(1).step_by(2);
    // The cases are scored in Python, whose patterns may look ahead.
    let look_ahead = Regex::new(r"\(\?!.*?\)").unwrap();
    quoted
        .map(|pattern| Regex::new(&format!("(?i){}", look_ahead.replace_all(pattern, ""))).unwrap())
        .collect()
}

#[test]
fn every_case_is_captured() {
    let captured = captures("programs");
    for folder in std::fs::read_dir(cases()).unwrap() {
        let case = folder.unwrap().file_name().into_string().unwrap();
        assert!(
            captured.iter().any(|name| name.starts_with(&case)),
            "{case}"
        );
    }
}

#[test]
fn each_mistake_is_in_the_headline_and_has_its_own_fix() {
    let mut reports = String::new();
    let mut misses = Vec::new();
    for case in captures("programs")
        .iter()
        .filter(|name| !name.starts_with("ok-"))
    {
        let findings = World::captured(&format!("programs/{case}")).diagnose(true);
        let first = &findings[0];
        let fix = format!(
            "{} {}",
            first.fix.clone().unwrap_or_default(),
            first.consequences.concat()
        );

        for (key, text) in [("cause", &first.cause), ("fix", &fix)] {
            if findings.len() > 1
                || !patterns(case, key)
                    .iter()
                    .all(|pattern| pattern.is_match(text))
            {
                misses.push(format!("{case}: {key}"));
            }
        }
        let verdict = format!("{} {fix}", first.cause);
        let innocent = patterns(case, "innocent");
        if innocent.iter().any(|pattern| pattern.is_match(&verdict)) {
            misses.push(format!("{case}: blames the innocent"));
        }

        let sureness = if first.is_tentative() {
            ""
        } else {
            " (confirmed)"
        };
        reports += &format!(
            "=== {case}{sureness}\n{}\n\n",
            crate::report::describe(&findings)
        );
    }

    insta::assert_snapshot!("mistakes", reports);
    assert_eq!(misses, [""; 0]);
}

#[test]
fn a_healthy_start_shows_no_cause() {
    let mut reports = String::new();
    for capture in captures("programs")
        .iter()
        .filter(|name| name.starts_with("ok-"))
    {
        reports += &format!("=== {capture}\n");
        for finding in World::captured(&format!("programs/{capture}")).diagnose(false) {
            assert!(finding.is_tentative(), "{capture}: {finding:#?}");
            reports += &format!("{}\n  {}\n", finding.cause, finding.fix.unwrap_or_default());
        }
    }
    insta::assert_snapshot!("healthy_starts", reports);
}
