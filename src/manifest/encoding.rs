//! Bytes to text, as editors and shells save it.

use std::borrow::Cow;

use crate::failure::{Failure, Result};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text of any file that a user gives us: UTF-8, or UTF-16 with a byte order mark. `file` names it in an error.
pub(crate) fn decode<'a>(file: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(not_text(file, bytes, &text));
    }

    // Files joined with `cat` keep their marks.
    if text.contains(BYTE_ORDER_MARK) {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        return Ok(text.replace("\n\u{feff}", "\n").into());
    }
    Ok(text)
}

fn not_text(file: &str, bytes: &[u8], lossy: &str) -> Failure {
    if bytes.starts_with(b"\x1f\x8b") || bytes.starts_with(b"PK\x03\x04") {
        return Failure::bad_input(format!("{file} is compressed, and is not text.")).fix(
            "Unpack it first. An archive whose name ends in .tar.gz or .tgz is read as it is.",
        );
    }
    let readable = lossy.split(['\0', char::REPLACEMENT_CHARACTER]).next();
    let line = 1 + readable.unwrap_or_default().matches('\n').count();
    Failure::bad_input(format!(
        "{file}:{line}: this is not UTF-8 text, nor UTF-16 with a byte order mark."
    ))
    .fix("Save the file as UTF-8.")
}
