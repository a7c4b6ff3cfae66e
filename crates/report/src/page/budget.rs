//! Keeping a page small, however long the run was.

/// The share of a page that one run may take. With the limits of all its parts, a page stays under
/// 30 MB.
#[derive(Clone, Copy)]
pub struct Budget {
    runs: usize,
}

impl Budget {
    pub const WHOLE_PAGE: Self = Self { runs: 1 };
    pub const HALF_PAGE: Self = Self { runs: 2 };

    /// The run's share of a limit that is for a whole page.
    pub fn of(self, limit: usize) -> usize {
        limit / self.runs
    }
}

/// The most elements that each list may keep for all lists to fit in `most`. What short lists do
/// not need goes to the long ones.
pub fn fair_share(sizes: impl Iterator<Item = usize>, most: usize) -> usize {
    let mut sizes: Vec<usize> = sizes.collect();
    sizes.sort_unstable();
    let mut left = most;
    let mut allowed = most;
    for (index, size) in sizes.iter().enumerate() {
        allowed = left / (sizes.len() - index);
        left -= allowed.min(*size);
    }
    allowed
}

/// The size of some JSON once its `<` are escaped.
pub fn bytes_in_page(text: &str) -> usize {
    text.len() + 5 * text.matches('<').count()
}

#[test]
fn short_lists_keep_everything_and_long_ones_share_the_rest() {
    assert_eq!(fair_share([10, 500, 20, 900].into_iter(), 100), 35);
}
