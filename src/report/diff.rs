//! Colour for unified diffs.

use console::Style;

/// `base` says which stream the text is for, and so whether it takes colour at all.
pub(super) fn coloured(diff: &str, base: &Style) -> String {
    let lines = diff.lines().map(|line| {
        let style = match line.chars().next() {
            Some('+') => base.clone().green(),
            Some('-') => base.clone().red(),
            Some('@') => base.clone().cyan(),
            Some('#') => base.clone().bold(),
            _ => return format!("{line}\n"),
        };
        format!("{}\n", style.apply_to(line))
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_lines_are_coloured_only_where_colour_is_on() {
        let diff = " same\n-old\n+new\n";
        assert_eq!(coloured(diff, &Style::new().force_styling(false)), diff);
        assert_eq!(
            coloured(diff, &Style::new().force_styling(true)),
            " same\n\x1b[31m-old\x1b[0m\n\x1b[32m+new\x1b[0m\n"
        );
    }
}
