//! Saying what a screen has no room for.

/// A line, or nothing if all are shown.
pub fn more(all: usize, shown: usize, what: &str) -> String {
    match all.saturating_sub(shown) {
        0 => String::new(),
        more => format!("... and {more} more {what}; --format json has all\n"),
    }
}
