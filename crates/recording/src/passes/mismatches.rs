//! What the passes of a recording do not have in common.

use launch::Control;

use crate::notices::{NoticeCode, Notices};
use crate::shards::{ProcessShard, Recording};

const ADVICE: &str = "--multiplex needs only one run";

/// What the later passes have of one dispatch of the first.
#[derive(Default)]
pub struct Matches {
    /// The passes that recorded the dispatch.
    pub recorded: usize,
    /// The passes that ran it in a pause.
    pub paused: usize,
}

#[derive(Default)]
pub struct Mismatches {
    /// Dispatches of the first pass that some pass did not run with the same code and shape.
    different: u64,
    /// Dispatches of the first pass that fell in a pause of some later pass.
    paused_later: u64,
    /// Later passes' dispatches that the first did not run.
    pub surplus: u64,
    /// Later passes' dispatches that fell in pauses of the first.
    pub paused_in_first: u64,
    /// Whether the passes ran a kernel unequally often within the program's own pauses.
    pub is_shifted: bool,
    /// Whether two passes both ran a kernel, and not equally often.
    pub is_uneven: bool,
}

impl Mismatches {
    pub fn add_dispatch(&mut self, matches: &Matches, later_passes: usize) {
        self.paused_later += u64::from(matches.paused > 0);
        self.different += u64::from(matches.recorded + matches.paused < later_passes);
    }

    /// `dispatches` is the number that the first pass has.
    pub fn add_notices(&self, recording: &Recording, dispatches: u64, notices: &mut Notices) {
        if let count @ 1.. = self.different {
            let text = format!(
                "{count} of {dispatches} dispatches have empty cells, since some pass did not run \
                 them with the same code and shape"
            );
            notices.warning(NoticeCode::PassDispatchesDiffer, text);
        }
        if let count @ 1.. = self.surplus {
            let text = format!(
                "later passes ran {count} dispatches that the first did not; these have no rows"
            );
            notices.warning(NoticeCode::PassDispatchesSurplus, text);
        }
        if self.is_shifted {
            let text = format!(
                "the passes launched a kernel a different number of times while the program had \
                 paused recording, so its dispatches are joined by their order outside those \
                 pauses, and may be different launches; {ADVICE}"
            );
            notices.warning(NoticeCode::PassPausesDiffer, text);
        } else if self.is_uneven {
            let text = format!(
                "the passes launched a kernel a different number of times, so its dispatches are \
                 joined by their order, and a row may hold different launches; {ADVICE}"
            );
            notices.warning(NoticeCode::PassCountsDiffer, text);
        }
        if recording.passes().len() > 1 && recording.processes.iter().any(has_uncounted_pauses) {
            let text = "the passes were paused, and their shards do not say at which launches, so \
                        a row may join different launches";
            notices.warning(NoticeCode::PassPausesUnknown, text);
        }
        if let count @ 1.. = self.paused_later {
            let text = format!(
                "{count} of {dispatches} dispatches have empty cells, since recording was paused \
                 when another pass launched them; {ADVICE}"
            );
            notices.loss(NoticeCode::PausedInLaterPass, text);
        }
        if let count @ 1.. = self.paused_in_first {
            let text = format!(
                "later passes recorded {count} dispatches that the first launched while recording \
                 was paused; these have no rows"
            );
            notices.loss(NoticeCode::PausedInFirstPass, text);
        }
    }
}

/// Early writers of format 1 did not count the dispatches in pauses, nor set `has_others`.
fn has_uncounted_pauses(shard: &ProcessShard) -> bool {
    let request = &shard.request;
    !request.pass.has_others
        && (!request.window.periods.is_empty()
            || Control::was_ever_paused_at(&shard.launch_folder()))
}
