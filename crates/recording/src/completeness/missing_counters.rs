//! The counters that no dispatch got, though others were counted.

use crate::notices::{NoticeCode, Notices};
use crate::shards::Recording;
use crate::totals::Totals;

/// The most counters that the message names.
const NAMED: usize = 5;

/// Comes after all other checks.
pub fn check(recording: &Recording, totals: &Totals, notices: &mut Notices) {
    // Any other loss may be why a counter has no value.
    let is_explained = !notices.losses.is_empty() && !recording.is_multiplexed();
    let columns = recording.counters.iter().enumerate();
    let missed = columns.filter(|(column, _)| !totals.coverage.contains_key(column));
    let names = Vec::from_iter(missed.map(|(_, name)| name.as_str()));
    if is_explained || totals.coverage.is_empty() || names.is_empty() {
        return;
    }
    let (named, rest) = names.split_at(names.len().min(NAMED));
    let more = if rest.is_empty() {
        String::new()
    } else {
        format!(" and {} more", rest.len())
    };
    let cause = if recording.is_multiplexed() {
        "groups take turns over each kernel's dispatches, and no kernel ran often enough where \
         they could be counted; try --replay-mode application"
    } else {
        "no kernel was counted on a GPU that has it and that it was asked for on"
    };
    let text = format!(
        "no dispatch has a value of {}{more}: {cause}",
        named.join(", ")
    );
    notices.loss(NoticeCode::CounterNeverMeasured, text);
}
