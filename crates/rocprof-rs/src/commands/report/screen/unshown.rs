//! Saying what a screen has no room for.

/// A line, or nothing if all are shown.
pub fn more(all: usize, shown: usize, what: &str) -> String {
    match all.saturating_sub(shown) {
        0 => String::new(),
        1 => format!(
            "... and 1 more {}; --format json has all\n",
            what.trim_end_matches('s')
        ),
        more => format!("... and {more} more {what}; --format json has all\n"),
    }
}
