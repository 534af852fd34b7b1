//! Two texts as a unified diff.
//!
//! `similar::TextDiff` gives the same, but links every algorithm of that crate, at a third of a megabyte.

use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::udiff::UnifiedHunkHeader;

const CONTEXT_LINES: usize = 3;
/// After this, the diff is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) fn unified_diff(before: &str, after: &str) -> String {
    let old: Vec<&str> = before.lines().collect();
    let new: Vec<&str> = after.lines().collect();
    let deadline = Some(Instant::now() + PATIENCE);
    let mut edits = Compact::new(Replace::new(Capture::new()), &old, &new);
    let Ok(()) = myers::diff_deadline(&mut edits, &old, 0..old.len(), &new, 0..new.len(), deadline);
    let edits = edits.into_inner().into_inner().into_ops();

    let mut diff = String::new();
    for hunk in similar::group_diff_ops(edits, CONTEXT_LINES) {
        diff += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
        for change in hunk.iter().flat_map(|edit| edit.iter_changes(&old, &new)) {
            diff += &format!("{}{}\n", change.tag(), change.value());
        }
    }
    diff
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_is_the_crates_own_diff(before in "([a-d]\n){0,30}", after in "([a-d]\n){0,30}") {
            let theirs = similar::TextDiff::from_lines(&before, &after);
            prop_assert_eq!(unified_diff(&before, &after), theirs.unified_diff().to_string());
        }
    }
}
