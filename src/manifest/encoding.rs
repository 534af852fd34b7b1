//! Bytes to text, as editors and shells save it.

use std::borrow::Cow;

use crate::failure::{Failure, Result};

/// UTF-8 or UTF-16, with or without a byte order mark.
pub(crate) fn decode<'a>(file: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>> {
    let text = match bytes {
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] => {
            return Err(Failure::bad_input(format!("{file} is compressed, and is not text."))
                .fix("Unpack it first. An archive whose name ends in .tar.gz or .tgz is read as it is."));
        }
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(file, bytes, u16::from_le_bytes)?.into(),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(file, bytes, u16::from_be_bytes)?.into(),
        _ => Cow::Borrowed(str::from_utf8(bytes).map_err(|error| {
            let line = 1 + bytes
                .iter()
                .take(error.valid_up_to())
                .filter(|byte| **byte == b'\n')
                .count();
            not_text(file, line)
        })?),
    };
    if let Some((before, _)) = text.split_once('\0') {
        return Err(not_text(file, 1 + before.matches('\n').count()));
    }
    // Files joined with `cat` keep their marks.
    if text.contains('\u{feff}') {
        return Ok(text
            .trim_start_matches('\u{feff}')
            .replace("\n\u{feff}", "\n")
            .into());
    }
    Ok(text)
}

fn utf16(file: &str, bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    let cut_short = odd_byte.first().map(|_| 0xd800);
    for letter in char::decode_utf16(pairs.iter().copied().map(unit).chain(cut_short)) {
        text.push(letter.map_err(|_| not_text(file, 1 + text.matches('\n').count()))?);
    }
    Ok(text)
}

fn not_text(file: &str, line: usize) -> Failure {
    Failure::bad_input(format!("{file}:{line}: this is not UTF-8 or UTF-16 text."))
        .fix("Save the file as UTF-8.")
}
