//! Keeping a spreadsheet from taking a CSV cell's text for a formula.
//!
//! The guard is an apostrophe before the text.

pub const NOTICE: &str = "text that a spreadsheet would take for a formula has an apostrophe \
                          before it; --raw-csv leaves it out";

/// Text that already looks guarded gets one more, so that guarding can be undone.
pub fn needs_guard(text: &[u8]) -> bool {
    text.iter()
        .find(|byte| !b"' ".contains(byte))
        .is_some_and(|byte| b"=+-@\t\r".contains(byte))
}

pub fn unguarded(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"'")
        .filter(|rest| needs_guard(rest))
        .unwrap_or(text)
}

#[test]
fn only_a_guard_of_ours_is_taken_off() {
    let cells = ["'=1+1", "''=1+1", "' -x", "'quoted'", "=1+1", "a=b"];
    let read = cells.map(|cell| str::from_utf8(unguarded(cell.as_bytes())).unwrap());
    assert_eq!(read, ["=1+1", "'=1+1", " -x", "'quoted'", "=1+1", "a=b"]);
}
