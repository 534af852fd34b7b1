//! What the user asks of preflight.

use std::sync::Arc;

use super::check::NOT_RUN;
use super::registry::every_check;
use super::skips::{ALL, Skips};
use crate::failure::{Failure, Result};
use crate::image::PackagedImages;
use crate::text;

pub(crate) const SKIP_VARIABLE: &str = "HUBWRIGHT_SKIP_CHECKS";

#[derive(Clone, Default)]
pub(crate) struct Options {
    /// Leave out a check by its name, a finding by its id, or all; adds to $HUBWRIGHT_SKIP_CHECKS.
    pub skip: Vec<String>,
    /// Report what is being deleted, and do not wait for it to go.
    pub report_only: bool,
    /// Set if the images come from a package.
    pub package: Option<Arc<PackagedImages>>,
}

impl Options {
    /// Accepts a check's name, a finding's id, or `all`.
    pub fn parse_skip(name: &str) -> Result<String, String> {
        let checks: Vec<_> = every_check().map(|check| check.name).collect();
        let ids = every_check()
            .flat_map(|check| check.findings)
            .map(|id| id.as_str());
        let known: Vec<_> = checks
            .iter()
            .copied()
            .chain(ids)
            .chain([ALL, NOT_RUN.as_str()])
            .collect();
        if known.contains(&name) {
            return Ok(name.to_owned());
        }

        Err(match text::closest(name, known) {
            Some(likely) => format!("no check or finding has that name; did you mean {likely}?"),
            None => format!(
                "give a finding's id, all, or one of the checks: {}",
                checks.join(", ")
            ),
        })
    }

    /// What the flags and the environment switch off together.
    pub(super) fn skips(&self) -> Result<Skips> {
        let mut names = self.skip.clone();
        let inherited = std::env::var(SKIP_VARIABLE).unwrap_or_default();
        for name in inherited
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
        {
            let name = Self::parse_skip(name).map_err(|why| {
                Failure::bad_input(format!("{SKIP_VARIABLE} names {name}: {why}"))
            })?;
            names.push(name);
        }
        Ok(Skips::new(names, every_check()))
    }
}
