//! A row's start and end, and whether the row has come before.

use std::hash::Hash;

use super::numbers;
use super::sheet::{Column, Sheet};
use crate::error::Result;
use crate::flaws::{Flaw, Flaws, Times, true_times};

/// A duration counts if rounding can have changed it by no more than this share.
const ROUNDING_ALLOWED: f64 = 0.01;

/// Whether the current row has come before in its `scope`, such as its pass.
pub fn is_repeat(flaws: &mut Flaws, sheet: &Sheet, scope: impl Hash) -> bool {
    let is_repeat = !flaws.is_first((scope, sheet.fingerprint()));
    if is_repeat {
        flaws.note(Flaw::Repeated, || sheet.place());
    }
    is_repeat
}

/// A trace is of no use without its times, so any but whole numbers are an error.
pub fn exact(sheet: &Sheet, [start, end]: [Column; 2]) -> Result<Times> {
    let [start, end] = [sheet.whole(start)?, sheet.whole(end)?];
    Ok(true_times(start.unwrap_or(0), end.unwrap_or(0)))
}

/// rocprof-compute gives the means of its passes' times, with fractions or exponents. Its counters
/// are of use even where a spreadsheet has rounded the times away.
pub fn approximate(sheet: &Sheet, columns: [Column; 2]) -> Result<Times> {
    let [start, end] = columns.map(|column| match numbers::rounded(&sheet.text(column)) {
        Some(time) => Ok(time),
        None => sheet
            .real(column)
            .map(|time| time.unwrap_or(0.0).round() as u64),
    });
    let [start, end] = [start?, end?];
    // Zeros at the end of one number are not printed, so the finer step is the true one.
    let [first, second] = columns.map(|column| numbers::last_digit_step(&sheet.text(column)));
    let step = first
        .or(second)
        .unwrap_or(0.0)
        .min(second.unwrap_or(f64::MAX));
    Ok(match step > ROUNDING_ALLOWED * start.abs_diff(end) as f64 {
        true => Err(Flaw::RoundedTime),
        false => true_times(start, end),
    })
}
