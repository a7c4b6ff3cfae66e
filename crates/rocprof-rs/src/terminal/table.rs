//! Tables of text, and the cells that go into them.
//!
//! `comfy-table` would not do: it pads every row to the widest cell or else wraps that cell, and
//! one cell here can be a name of thousands of characters.

use console::{Alignment, Term, measure_text_width, pad_str};
pub use report::units::counted;

/// The width to fill when the output is not a terminal, as with a log file.
const DEFAULT_WIDTH: usize = 132;
/// Names get at least this many columns, however narrow the terminal is.
const SHORTEST_NAME: usize = 24;
/// Other rows are not padded to a cell that is wider than this.
const WIDEST_PADDING: usize = 200;

/// Lines up cells under their headers.
///
/// A column is aligned to the right if it holds only figures, unless it is the last.
pub fn align(header: &[&str], rows: &[Vec<String>]) -> String {
    let layout = |column: usize| {
        let cells = || rows.iter().map(|row| row[column].as_str());
        let widths = cells()
            .map(measure_text_width)
            .filter(|width| *width <= WIDEST_PADDING);
        let is_right = cells().all(is_figure) && column + 1 < header.len();
        let side = if is_right {
            Alignment::Right
        } else {
            Alignment::Left
        };
        (widths.fold(header[column].len(), usize::max), side)
    };
    let columns: Vec<(usize, Alignment)> = (0..header.len()).map(layout).collect();
    let line = |cells: &[&str]| {
        let cells = cells.iter().zip(&columns);
        let padded = cells.map(|(cell, (width, side))| pad_str(cell, *width, *side, None));
        Vec::from_iter(padded).join("  ").trim_end().to_owned() + "\n"
    };
    let mut text = line(header);
    for row in rows {
        text += &line(&Vec::from_iter(row.iter().map(String::as_str)));
    }
    text
}

/// A figure is blank, a dash, or starts with a digit after any sign. A PCI address is not one.
fn is_figure(cell: &str) -> bool {
    let unsigned = cell.trim_start_matches(['+', '-', '<']);
    let is_number = unsigned.starts_with(|first: char| first.is_ascii_digit());
    cell.is_empty() || cell == "-" || is_number && !cell.contains(':')
}

/// How many columns a table on `terminal` may fill.
pub fn width_of(terminal: &Term) -> usize {
    terminal
        .size_checked()
        .map_or(DEFAULT_WIDTH, |(_, columns)| columns.into())
}

/// Like [`align`], with a last column of names that fill up to `width`.
///
/// `name` gets a row's index and the room that is left, and returns a name that fits it.
pub fn with_names(
    header: &[&str],
    mut rows: Vec<Vec<String>>,
    width: usize,
    name: impl Fn(usize, usize) -> String,
) -> String {
    let last = header.len() - 1;
    rows.iter_mut().for_each(|row| row.push(String::new()));
    let header_width = align(header, &rows).find('\n').unwrap_or(0);
    let used = header_width.saturating_sub(header[last].len());
    let room = width.saturating_sub(used).max(SHORTEST_NAME);
    for (index, row) in rows.iter_mut().enumerate() {
        row[last] = name(index, room).replace(char::is_control, " ");
    }
    align(header, &rows)
}

/// A cell for a value that may not be known.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

/// A cell such as `4/8`, if both values are known.
pub fn pair(first: Option<u32>, second: Option<u32>) -> String {
    or_dash(
        first
            .zip(second)
            .map(|(first, second)| format!("{first}/{second}")),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(cells: &[&[&str]]) -> Vec<Vec<String>> {
        let row = |row: &&[&str]| row.iter().map(|cell| (*cell).to_owned()).collect();
        cells.iter().map(row).collect()
    }

    #[test]
    fn figures_go_to_the_right_and_addresses_and_the_last_column_to_the_left() {
        let rows = rows(&[
            &["a", "-1.5 ms", "0:1", "7"],
            &["bcdef", "-", "0:20", "100"],
        ]);
        insta::assert_snapshot!(align(&["Name", "Time", "PCI", "Last"], &rows), @r"
        Name      Time  PCI   Last
        a      -1.5 ms  0:1   7
        bcdef        -  0:20  100
        ");
    }

    #[test]
    fn cells_are_measured_in_columns_of_the_screen() {
        let table = align(&["Name", "X"], &rows(&[&["行列積", "y"]]));
        assert_eq!(table, "Name    X\n行列積  y\n");
    }

    #[test]
    fn one_huge_cell_does_not_widen_the_other_rows() {
        let huge = "x".repeat(5000);
        let table = align(&["A", "B"], &rows(&[&[&huge, "y"], &["a", "b"]]));
        assert_eq!(table, format!("A  B\n{huge}  y\na  b\n"));
    }

    #[test]
    fn names_fill_the_width_and_stay_on_their_line() {
        let table = |width| {
            with_names(&["Calls", "Kernel"], rows(&[&["1"]]), width, |_, room| {
                "\n".to_owned() + &"k".repeat(room - 1)
            })
        };
        let widths = |width| Vec::from_iter(table(width).lines().map(str::len));
        assert_eq!(widths(80), [13, 80]);
        assert_eq!(widths(10), [13, 7 + 24]);
    }
}
