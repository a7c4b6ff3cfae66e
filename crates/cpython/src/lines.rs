//! The three formats of a code object's table of lines.

/// The line of the instruction at `offset`, in a table of Python 3.`minor`.
pub fn line_at(minor: u8, table: &[u8], first_line: i32, offset: i32) -> Option<u32> {
    let change = match (minor, i64::from(offset)) {
        (_, ..0) => 0,
        (9, offset) => in_steps(table, offset),
        (10, offset) => in_ranges(table, offset)?,
        (_, offset) => in_locations(table, offset)?,
    };
    u32::try_from(i64::from(first_line) + change).ok()
}

/// Pairs of how far on the next line begins, and how it differs.
fn in_steps(table: &[u8], offset: i64) -> i64 {
    let mut start = 0;
    let begun = table.as_chunks().0.iter().take_while(|[step, _]| {
        start += i64::from(*step);
        start <= offset
    });
    begun.map(|[_, change]| i64::from(*change as i8)).sum()
}

/// Pairs of a range's length and how its line differs. A range may have no line.
fn in_ranges(table: &[u8], offset: i64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for [length, change] in table.as_chunks().0 {
        let change = Some(*change as i8).filter(|change| *change != i8::MIN);
        line += i64::from(change.unwrap_or(0));
        end += i64::from(*length);
        if offset < end {
            return change.map(|_| line);
        }
    }
    None
}

/// Only an entry's first byte has its top bit set. That byte has the entry's form and length.
fn in_locations(table: &[u8], offset: i64) -> Option<i64> {
    const NO_LINE: u8 = 15;
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| *next < 0x80) {
        let form = entry[0] >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        };
        end += 2 * (i64::from(entry[0] & 7) + 1);
        if offset < end {
            return (form != NO_LINE).then_some(line);
        }
    }
    None
}

/// Six bits in each byte, the lowest first, and a seventh if more follow. The lowest is the sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let last = bytes.iter().position(|byte| byte & 64 == 0).unwrap_or(0);
    let digits = bytes.iter().take(last.min(5) + 1);
    let number = digits.rfold(0, |all, byte| all << 6 | i64::from(byte & 63));
    if number & 1 == 1 {
        -(number >> 1)
    } else {
        number >> 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example in CPython 3.9's `lnotab_notes.txt`: offsets 0, 6, 50, 350 and 361 begin the
    /// lines 1, 2, 7, 207 and 208.
    #[test]
    fn long_steps_of_3_9_take_several_pairs() {
        let table = [0, 1, 6, 1, 44, 5, 255, 0, 45, 127, 0, 73, 11, 1];
        let lines = [0, 6, 349, 350, 400].map(|offset| line_at(9, &table, 0, offset));
        assert_eq!(lines, [1, 2, 7, 207, 208].map(Some));
    }

    #[test]
    fn some_instructions_have_no_line() {
        let of_3_10 = [4, 1, 2, 128, 6, 255];
        let lines = [0, 4, 6, 12].map(|offset| line_at(10, &of_3_10, 5, offset));
        assert_eq!(lines, [Some(6), None, Some(5), None]);
        // One instruction 100 lines on, two without a line, and one 3 lines back.
        let of_3_11 = [0xe8, 64 | 8, 3, 0xf9, 0xe8, 7];
        let lines = [0, 2, 4, 6].map(|offset| line_at(11, &of_3_11, 5, offset));
        assert_eq!(lines, [Some(105), None, None, Some(102)]);
    }
}
