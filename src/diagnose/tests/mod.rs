//! The rules, on evidence captured from a real cluster and on variations of it.

mod cluster;
mod joins;
mod ocm;
mod operators;
mod pods;
mod programs;
mod world;

use world::World;

/// The names of the captures in a folder, in order.
fn captures(folder: &str) -> Vec<String> {
    let pattern = format!(
        "{}/tests/diagnosis/captured/{folder}/*.json",
        env!("CARGO_MANIFEST_DIR")
    );
    let files = glob::glob(&pattern).unwrap().map(Result::unwrap);
    let mut names: Vec<String> = files
        .map(|file| file.file_stem().unwrap().to_string_lossy().into())
        .collect();
    names.sort();
    assert!(!names.is_empty());
    names
}

#[test]
fn every_captured_scene_reads_as_reviewed() {
    let mut reports = String::new();
    for scene in captures(".") {
        let world = World::captured(&scene);
        let findings = world.diagnose(false);
        assert_eq!(
            findings,
            world.diagnose(true),
            "{scene} reads differently at the deadline"
        );
        let severity = if findings.iter().any(|finding| finding.is_certain()) {
            " (certain)"
        } else {
            ""
        };
        reports += &format!(
            "=== {scene}{severity}\n{}\n\n",
            crate::report::describe(&findings)
        );
    }
    insta::assert_snapshot!("reports", reports);
}

#[test]
fn evidence_of_any_shape_is_no_crash() {
    fn spoil(value: &mut serde_json::Value, dice: &mut fastrand::Rng) {
        let junk = serde_json::json!([
            null,
            "",
            "é\"",
            i64::MAX,
            i64::MIN,
            [],
            {},
            "0001-01-01T00:00:00Z"
        ]);
        match value {
            _ if dice.u8(..) < 4 => *value = junk[dice.usize(..8)].clone(),
            serde_json::Value::Object(map) => map.values_mut().for_each(|field| spoil(field, dice)),
            serde_json::Value::Array(items) => items.iter_mut().for_each(|item| spoil(item, dice)),
            _ => {}
        }
    }
    let mut dice = fastrand::Rng::with_seed(3);
    for scene in [
        "blocked-by-db",
        "liveness",
        "probe-port",
        "no-class",
        "job-fails",
        "operator-forbidden",
        "wrong-tag",
        "programs/chain-of-three",
        "programs/wrong-db-password",
    ]
    .repeat(15)
    {
        let mut world = World::captured(scene);
        world
            .objects
            .iter_mut()
            .for_each(|object| spoil(object, &mut dice));
        assert!(
            world
                .diagnose(true)
                .iter()
                .all(|finding| !finding.cause.is_empty())
        );
    }
}
