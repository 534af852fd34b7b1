//! The names of the checks and of their findings, and which of them the user has switched off.

use crate::failure::{Failure, Result};
use crate::finding::Finding;
use crate::text;

const ALL: &str = "all";
const SKIP_VARIABLE: &str = "HUBWRIGHT_SKIP_CHECKS";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Check {
    pub name: &'static str,
    findings: &'static [&'static str],
}

impl Check {
    pub const FILES: Self = Self::new(
        "files",
        &[
            "duplicate-key",
            "duplicate-object",
            "stray-file",
            "hook-not-run",
        ],
    );
    pub const FIELDS: Self = Self::new(
        "fields",
        &[
            "unknown-field",
            "misplaced-field",
            "wrong-type",
            "duplicate-entry",
            "invalid-value",
        ],
    );
    pub const PODS: Self = Self::new("pods", &["mount-without-volume", "selector-mismatch"]);
    pub const PLACEHOLDERS: Self = Self::new("placeholders", &["placeholder", "floating-tag"]);
    pub const BINDINGS: Self = Self::new("bindings", &["binding-namespace"]);
    pub const KINDS: Self = Self::new(
        "kinds",
        &["api-removed", "kind-not-served", "api-service-down"],
    );
    pub const VERSION: Self = Self::new("version", &["kubernetes-too-old"]);
    pub const NAMESPACES: Self = Self::new("namespaces", &["namespace-missing"]);
    pub const TERMINATING: Self = Self::new("terminating", &["being-deleted"]);
    pub const RIGHTS: Self = Self::new("rights", &["rights-missing"]);
    pub const OWNERS: Self = Self::new("owners", &["kept-by-another"]);
    pub const DRY_RUN: Self = Self::new(
        "dry-run",
        &[
            "invalid-object",
            "immutable-field",
            "policy-denied",
            "webhook-down",
        ],
    );
    pub const POD_SECURITY: Self = Self::new("pod-security", &["pod-security"]);
    pub const QUOTA: Self = Self::new("quota", &["quota-exceeded", "limit-range"]);
    pub const NODES: Self = Self::new("nodes", &["no-node-fits", "too-few-nodes"]);
    pub const STORAGE: Self = Self::new("storage", &["no-storage-class", "no-volume"]);
    pub const REFERENCES: Self = Self::new("references", &["reference-missing"]);
    pub const IMAGES: Self = Self::new("images", &["image-missing", "image-architecture"]);
    pub const REQUIRES: Self = Self::new("requires", &["requirement-unmet"]);
    pub const VENDOR: Self = Self::new("vendor", &["vendor-check"]);

    const EVERY: [Self; 20] = [
        Self::FILES,
        Self::FIELDS,
        Self::PODS,
        Self::PLACEHOLDERS,
        Self::BINDINGS,
        Self::KINDS,
        Self::VERSION,
        Self::NAMESPACES,
        Self::TERMINATING,
        Self::RIGHTS,
        Self::OWNERS,
        Self::DRY_RUN,
        Self::POD_SECURITY,
        Self::QUOTA,
        Self::NODES,
        Self::STORAGE,
        Self::REFERENCES,
        Self::IMAGES,
        Self::REQUIRES,
        Self::VENDOR,
    ];

    const fn new(name: &'static str, findings: &'static [&'static str]) -> Self {
        Self { name, findings }
    }

    /// The note for a check that could not do all its work. `reason` has no full stop.
    pub fn not_run(self, reason: impl std::fmt::Display) -> Finding {
        Finding::note(
            NOT_RUN,
            format!("The {} check did not run: {reason}.", self.name),
        )
    }

    pub fn not_run_for(
        self,
        what: impl std::fmt::Display,
        reason: impl std::fmt::Display,
    ) -> Finding {
        Finding::note(
            NOT_RUN,
            format!("The {} check did not run for {what}: {reason}.", self.name),
        )
    }
}

const NOT_RUN: &str = "check-not-run";

#[derive(Clone, Default, clap::Args)]
#[group(id = "preflight")]
pub(crate) struct Options {
    /// Leave out a check by its name, a finding by its id, or all; adds to $HUBWRIGHT_SKIP_CHECKS
    #[arg(id = "skip_check", long = "skip-check", value_name = "ID", value_delimiter = ',', value_parser = known_name)]
    pub skip: Vec<String>,
    /// Report what is being deleted, and do not wait for it to go
    #[arg(from_global, id = "dry_run")]
    pub report_only: bool,
}

fn known_name(name: &str) -> Result<String, String> {
    let checks = || Check::EVERY.iter().map(|check| check.name);
    let names = || {
        checks()
            .chain(
                Check::EVERY
                    .iter()
                    .flat_map(|check| check.findings)
                    .copied(),
            )
            .chain([ALL, NOT_RUN])
    };
    if names().any(|known| known == name) {
        return Ok(name.to_owned());
    }
    Err(match text::closest(name, names()) {
        Some(likely) => format!("no check or finding has that name; did you mean {likely}?"),
        None => format!(
            "give a finding's id, all, or one of the checks: {}",
            checks().collect::<Vec<_>>().join(", ")
        ),
    })
}

pub(super) struct Skips(Vec<String>);

impl Skips {
    pub fn of(options: &Options) -> Result<Self> {
        let mut names = options.skip.clone();
        let inherited = std::env::var(SKIP_VARIABLE).unwrap_or_default();
        for name in inherited
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
        {
            let unknown = |why| Failure::bad_input(format!("{SKIP_VARIABLE} names {name}: {why}"));
            names.push(known_name(name).map_err(unknown)?);
        }
        Ok(Self(names))
    }

    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|skipped| skipped == name)
    }

    pub fn everything(&self) -> bool {
        self.has(ALL)
    }

    pub fn check(&self, check: Check) -> bool {
        self.has(check.name) || check.findings.iter().all(|id| self.has(id))
    }

    /// One check may come upon what another is for, so findings are sifted by their ids too.
    pub fn finding(&self, finding: &Finding) -> bool {
        self.has(finding.id)
            || Check::EVERY
                .iter()
                .any(|check| check.findings.contains(&finding.id) && self.check(*check))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_check_with_its_findings() {
        let manual = include_str!("../../docs/preflight.md");
        for check in Check::EVERY {
            let row = manual
                .lines()
                .find(|line| line.starts_with(&format!("| `{}` |", check.name)))
                .expect(check.name);
            for id in check.findings {
                assert!(row.contains(&format!("`{id}`")), "{id}");
            }
        }
    }
}
