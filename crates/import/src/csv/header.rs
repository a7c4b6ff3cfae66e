//! Finding a CSV file's header and separator, and reading the text of its cells.

use std::borrow::Cow;

use csv::ByteRecord;
use recording::files::formulas;

const SEPARATORS: [u8; 3] = [b'\t', b';', b','];
/// The header of each kind of file has one of these.
const KEY_COLUMNS: [&str; 9] = [
    "Sample_Timestamp",
    "Kernel_Name",
    "KernelName",
    "Start_Timestamp",
    "Node_Id",
    "TotalDurationNs",
    "gpu_arch",
    "gpu_soc",
    "HBMBw",
];
const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];

pub fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| b" \t\r\n,;\"".contains(byte))
}

/// A cell's text. A spreadsheet may have saved it in the Windows code page, and a web page gives it
/// no-break spaces.
pub fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = formulas::unguarded(bytes.trim_ascii());
    let text = str::from_utf8(bytes).map_or_else(
        |_| {
            encoding_rs::WINDOWS_1252
                .decode_without_bom_handling(bytes)
                .0
        },
        Into::into,
    );
    if text.is_ascii() {
        text
    } else {
        text.replace(NO_BREAK_SPACES, " ").trim().to_owned().into()
    }
}

/// Where files have been joined, a header begins with its file's byte-order mark.
fn column_name(bytes: &[u8]) -> String {
    text_of(bytes)
        .trim_matches(['\u{feff}', '"', ' '])
        .to_owned()
}

pub fn column_names(record: &ByteRecord) -> Vec<String> {
    let mut names: Vec<String> = record.iter().map(column_name).collect();
    names.truncate(
        names
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1),
    );
    names
}

pub fn is_header<'a>(cells: impl Iterator<Item = &'a [u8]>) -> bool {
    let names: Vec<String> = cells
        .map(column_name)
        .filter(|name| !name.is_empty())
        .collect();
    let is_key = |name: &String| KEY_COLUMNS.iter().any(|key| name.eq_ignore_ascii_case(key));
    names.len() > 1 && names.iter().any(is_key)
}

/// The header, and the number of bytes before it. Those bytes may be a title, or the line in which
/// Excel names the separator.
fn find_header(start: &[u8]) -> (usize, &[u8]) {
    let lines = start
        .split(|byte| b"\r\n".contains(byte))
        .scan(0, |offset, line| {
            Some((std::mem::replace(offset, *offset + line.len() + 1), line))
        });
    let mut filled = lines.filter(|(_, line)| !is_blank(line));
    let known = filled
        .clone()
        .find(|(_, line)| is_header(line.split(|byte| SEPARATORS.contains(byte))));
    known.or(filled.next()).unwrap_or_default()
}

/// How a file begins.
pub struct Layout {
    /// The number of bytes before the header.
    pub title_bytes: usize,
    pub separator: u8,
    /// The number of the first line above the header that looks like a row.
    pub stray_row: Option<usize>,
}

impl Layout {
    /// The separator is whichever the header has most of.
    pub fn of(start: &[u8]) -> Self {
        let (title_bytes, header) = find_header(start);
        let count = |line: &[u8], wanted: u8| line.iter().filter(|byte| **byte == wanted).count();
        let separator = SEPARATORS
            .into_iter()
            .max_by_key(|separator| count(header, *separator));
        let separator = separator.unwrap_or(b',');
        let in_header = count(header, separator);
        let is_row = |line: &[u8]| {
            let digits = line.iter().filter(|byte| byte.is_ascii_digit()).count();
            count(line, separator) >= in_header.max(3) && digits > in_header
        };
        let stray_row = start[..title_bytes]
            .split(|byte| *byte == b'\n')
            .position(is_row);
        Self {
            title_bytes,
            separator,
            stray_row: stray_row.map(|index| index + 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_is_found_below_excel_s_line_and_a_title() {
        let layout =
            Layout::of(b"sep=;\r\nRun 3, fast\r\n\r\nKernel_Name;Grid_Size\r\ngemm;64\r\n");
        assert_eq!(
            (layout.title_bytes, layout.separator, layout.stray_row),
            (22, b';', None)
        );
    }

    #[test]
    fn a_row_that_was_sorted_above_the_header_is_noticed() {
        let layout = Layout::of(b"Add,100,200,64\nKernel_Name,Start,End,Grid\n");
        assert_eq!(layout.stray_row, Some(1));
    }

    #[test]
    fn windows_text_and_no_break_spaces_read_as_the_clean_cell() {
        assert_eq!(text_of(b" gr\xf6\xdfe\xa0(int) "), "größe (int)");
    }
}
