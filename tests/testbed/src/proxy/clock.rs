//! Moving the timestamps in a body, to play a clock that is off.

use hyper::body::Bytes;
use jiff::SignedDuration;
use jiff::civil::DateTime;

const SHAPE: &[u8] = b"0000-00-00T00:00:00";

/// Every timestamp keeps its length, so the body does too.
pub(super) fn shift(body: Bytes, by: SignedDuration) -> Bytes {
    if by.is_zero() {
        return body;
    }
    let mut bytes = body.to_vec();
    for start in 0..bytes.len().saturating_sub(SHAPE.len()) {
        let window = &mut bytes[start..start + SHAPE.len()];
        let fits = window
            .iter()
            .zip(SHAPE)
            .all(|(byte, shape)| byte == shape || *shape == b'0' && byte.is_ascii_digit());
        if fits && let Ok(time) = String::from_utf8_lossy(window).parse::<DateTime>() {
            window.copy_from_slice(time.saturating_add(by).to_string().as_bytes());
        }
    }
    bytes.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_move_and_nothing_else_does() {
        let body =
            r#"{"a":"2026-01-01T00:30:00Z","b":"2026-01-01T05:00:00.123456Z","c":"2026-01-01"}"#;
        let moved =
            r#"{"a":"2025-12-31T23:30:00Z","b":"2026-01-01T04:00:00.123456Z","c":"2026-01-01"}"#;
        assert_eq!(shift(body.into(), SignedDuration::from_hours(-1)), moved);
    }
}
