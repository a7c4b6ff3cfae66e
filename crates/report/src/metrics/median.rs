//! The middle of some times or counts.

/// Of an even number, the mean of the two in the middle, rounded down. 0 of none.
pub fn median(mut values: Vec<u64>) -> u64 {
    let count = values.len();
    if count == 0 {
        return 0;
    }
    let (lower, upper, _) = values.select_nth_unstable(count / 2);
    match lower.iter().max() {
        Some(below) if count.is_multiple_of(2) => below.midpoint(*upper),
        _ => *upper,
    }
}

#[test]
fn the_median_is_in_the_middle() {
    assert_eq!(
        [vec![], vec![9, 1, 5], vec![8, 2, 4, 100]].map(median),
        [0, 5, 6]
    );
}
