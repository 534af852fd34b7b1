//! Columns, as kubectl prints them.

/// Each row has a cell for each heading.
pub(crate) fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let header = headings
        .iter()
        .map(|heading| (*heading).to_owned())
        .collect();
    let one_line = |row: Vec<String>| {
        row.iter()
            .map(|cell| crate::text::printable(cell).replace(['\n', '\t'], " "))
            .collect()
    };
    let rows: Vec<Vec<String>> = std::iter::once(header)
        .chain(rows.into_iter().map(one_line))
        .collect();
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &String| console::measure_text_width(cell))
            .max()
    };
    let widths: Vec<usize> = (0..headings.len())
        .map(|column| width(column).unwrap_or(0))
        .collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| console::pad_str(cell, *width, console::Alignment::Left, None));
        format!("{}\n", cells.collect::<Vec<_>>().join("   ").trim_end())
    };
    rows.iter().map(line).collect()
}
