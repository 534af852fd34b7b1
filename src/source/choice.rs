//! Choosing files by patterns.

use std::collections::BTreeSet;

use glob::{MatchOptions, Pattern};

use super::error::invalid;
use super::folder::Folder;
use crate::failure::Result;

const BY_FOLDER: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// File patterns, where one that starts with `!` takes files away.
#[derive(Default)]
pub(crate) struct Choice {
    wanted: Vec<Pattern>,
    unwanted: Vec<Pattern>,
}

impl Choice {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut choice = Self::default();
        for written in patterns {
            let bare = written.trim_start_matches('!').trim_start_matches("./");
            let pattern = Pattern::new(bare).map_err(|error| invalid(written, error.msg))?;
            if written.starts_with('!') {
                choice.unwanted.push(pattern);
            } else {
                choice.wanted.push(pattern);
            }
        }
        Ok(choice)
    }

    pub fn takes(&self, path: &str) -> bool {
        any_matches(&self.wanted, path) && !any_matches(&self.unwanted, path)
    }

    /// The chosen files, in the patterns' order. Each pattern must match.
    pub fn files_in(&self, folder: &Folder) -> Result<Vec<String>> {
        let mut chosen = Vec::new();
        let mut seen = BTreeSet::new();
        for pattern in &self.wanted {
            for path in matching(folder, pattern)? {
                if self.takes(&path) && seen.insert(path.clone()) {
                    chosen.push(path);
                }
            }
        }
        Ok(chosen)
    }
}

fn any_matches(patterns: &[Pattern], path: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern.matches_with(path, BY_FOLDER))
}

/// Lists only the part of the folder that the pattern can reach.
fn matching(folder: &Folder, pattern: &Pattern) -> Result<Vec<String>> {
    let written = pattern.as_str();
    let fixed = written.split(['*', '?', '[']).next().unwrap_or_default();
    let base = fixed.trim_end_matches(|letter| letter != '/');
    let depth = if written.contains("**") {
        usize::MAX
    } else {
        written.matches('/').count() - base.matches('/').count()
    };

    let listed = folder.sub(base)?.list(depth)?;
    let paths: Vec<String> = listed
        .into_iter()
        .map(|path| format!("{base}{path}"))
        .filter(|path| pattern.matches_with(path, BY_FOLDER))
        .collect();
    if paths.is_empty() {
        return Err(invalid(&folder.label(written), "no file matches")
            .fix("For the files of a folder, write FOLDER/*.yaml."));
    }
    Ok(paths)
}
