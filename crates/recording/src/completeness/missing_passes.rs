//! The passes that were planned or spelt out, and left no shard.

use std::collections::BTreeSet;

use launch::Launch;

use crate::notices::NoticeCode;
use crate::shards::Recording;

/// A damaged request must not make the list of planned passes endless.
const MOST_PASSES: usize = 1 << 12;

pub fn check(recording: &mut Recording, launches: &[Launch]) {
    let ran = recording.passes();
    let planned = recording.requests.values().flat_map(|request| {
        request.pass.index..=request.pass.index + request.pass.later.min(MOST_PASSES)
    });
    let missing_planned: BTreeSet<usize> = planned.filter(|index| !ran.contains(index)).collect();

    let parts = launches
        .iter()
        .filter_map(|launch| launch.settings.part.as_ref());
    let folders: BTreeSet<&String> = parts.map(|part| &part.folder).collect();
    let own_part = recording
        .settings
        .part
        .as_ref()
        .filter(|_| recording.joins_spelt_out_passes);
    let missing_spelt_out = own_part.map_or(0, |part| part.count.saturating_sub(folders.len()));

    if let count @ 1.. = missing_planned.len() + missing_spelt_out {
        let all = count + ran.len();
        let text = format!(
            "{count} of {all} passes did not run or recorded nothing, so their counters have no \
             values"
        );
        recording.notices.loss(NoticeCode::PassesMissing, text);
    }
}
