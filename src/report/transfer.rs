//! The words and the bar for bytes on the move.

use std::time::Duration;

use crate::event::Transfer;
use crate::text;

const BAR_WIDTH: u64 = 14;

/// `1.2 GB of 2.0 GB, 85.0 MB/s, 9.4s left`.
pub(super) fn words(transfer: &Transfer) -> String {
    let done = text::bytes(transfer.done);
    let amount = format!("{done} of {}", text::bytes(transfer.total));
    let rest = transfer.total.saturating_sub(transfer.done);
    match rest.checked_div(transfer.per_second) {
        Some(seconds) if rest > 0 => format!(
            "{amount}, {}/s, {} left",
            text::bytes(transfer.per_second),
            text::duration(Duration::from_secs(seconds + 1))
        ),
        _ => amount,
    }
}

pub(super) fn with_bar(transfer: &Transfer) -> String {
    let filled = transfer.done.saturating_mul(BAR_WIDTH);
    let filled = filled.checked_div(transfer.total).unwrap_or(BAR_WIDTH);
    let cells = (0..BAR_WIDTH).map(|cell| if cell < filled { '█' } else { '░' });
    format!("{} {}", cells.collect::<String>(), words(transfer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_shows_bytes_rate_and_time_left() {
        let drawn = |done, total, per_second| {
            with_bar(&Transfer {
                step: String::new(),
                done,
                total,
                per_second,
            })
        };
        assert_eq!(
            drawn(1_000_000_000, 2_000_000_000, 12_000_000),
            "███████░░░░░░░ 1.0 GB of 2.0 GB, 12.0 MB/s, 1m24s left"
        );
        assert_eq!(drawn(0, 999, 0), "░░░░░░░░░░░░░░ 0 B of 999 B");
        assert_eq!(drawn(0, 0, 0), "██████████████ 0 B of 0 B");
    }
}
