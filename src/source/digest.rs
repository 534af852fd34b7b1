//! SHA-256 digests of files and sets of files.

use sha2::{Digest, Sha256};

use super::folder::Files;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};

/// In hexadecimal, as `sha256sum` prints it.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// What `sha256sum FILES | sha256sum` prints, with the files in byte order.
pub(super) fn of_contents(files: &Files) -> String {
    let lines = files
        .iter()
        .map(|(path, bytes)| format!("{}  {path}\n", sha256(bytes)));
    sha256(lines.collect::<String>().as_bytes())
}

/// Passes if no digest is expected, or these bytes have it.
pub(crate) fn verify(what: &str, expected: Option<&str>, bytes: &[u8]) -> Result<()> {
    match expected {
        Some(_) => verify_any(what, expected, &[sha256(bytes)]),
        None => Ok(()),
    }
}

/// Passes if no digest is expected, or one of `actual` is it.
pub(crate) fn verify_any(what: &str, expected: Option<&str>, actual: &[String]) -> Result<()> {
    let Some(expected) = expected else {
        return Ok(());
    };
    let expected = expected.trim_start_matches("sha256:").to_ascii_lowercase();
    if actual.contains(&expected) {
        return Ok(());
    }

    let cause = format!("{what} is not what its sha256 says.");
    let found = actual.first().map_or("", String::as_str);
    let fix = "It was changed or damaged, at its source or in a mirror. \
        Find out why before you trust the new digest.";
    let finding = Finding::certain(FindingId::DigestMismatch, cause)
        .evidence(format!("expected {expected}"))
        .evidence(format!("found    {found}"))
        .fix(fix);
    Err(Failure::from_finding(Exit::BadInput, finding))
}
