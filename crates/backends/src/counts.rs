//! Losses that may come many times over, and are stated with their number.
//!
//! A killed process could give no total. So each is stated at the first and at every power of ten, and again at the end.
//! The merge keeps only the last of those notices.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use shard::NoticeKind;

use crate::recorder::Recorder;

const CLOCK_ADVICE: &str = "run again, and if this repeats, update the GPU's driver and firmware";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counted {
    Pm4Packet,
    UnknownPacket,
    UntimedDispatch,
    MissingTimes,
    ReversedTimes,
    EarlyTimes,
    FutureTimes,
}

impl Counted {
    const ALL: [Self; 7] = [
        Self::Pm4Packet,
        Self::UnknownPacket,
        Self::UntimedDispatch,
        Self::MissingTimes,
        Self::ReversedTimes,
        Self::EarlyTimes,
        Self::FutureTimes,
    ];
}

#[derive(Default)]
pub struct Counts {
    seen: [AtomicU64; Counted::ALL.len()],
    stated: [AtomicU64; Counted::ALL.len()],
    /// That of the first vendor packet that was not understood.
    unknown_format: AtomicU8,
}

impl Counts {
    #[cold]
    pub fn add(&self, recorder: &Recorder, what: Counted) {
        let count = self.seen[what as usize].fetch_add(1, Relaxed) + 1;
        if count == 10u64.pow(count.ilog10()) {
            self.state(recorder, what, count);
        }
    }

    pub fn add_unknown_packet(&self, recorder: &Recorder, format: u8) {
        if self.seen[Counted::UnknownPacket as usize].load(Relaxed) == 0 {
            self.unknown_format.store(format, Relaxed);
        }
        self.add(recorder, Counted::UnknownPacket);
    }

    /// Whether any is above the number that was last stated. Safe in a signal handler.
    pub fn have_grown(&self) -> bool {
        self.seen
            .iter()
            .zip(&self.stated)
            .any(|(seen, said)| seen.load(Relaxed) > said.load(Relaxed))
    }

    pub fn state_totals(&self, recorder: &Recorder) {
        for what in Counted::ALL {
            self.state(recorder, what, self.seen[what as usize].load(Relaxed));
        }
    }

    fn state(&self, recorder: &Recorder, what: Counted, count: u64) {
        if self.stated[what as usize].fetch_max(count, Relaxed) < count {
            recorder.notice(NoticeKind::Loss, self.describe(what, count));
        }
    }

    fn describe(&self, what: Counted, count: u64) -> String {
        let times = |fault: &str, repair: &str| {
            format!(
                "the times of at least {count} dispatches or copies cannot be true: {fault}. {repair}; {CLOCK_ADVICE}"
            )
        };
        let without_duration = "Each has a row at the time of its launch, with a duration of 0";
        let moved =
            "Each was moved or cut to lie between its launch and when it was seen to have ended";
        match what {
            Counted::Pm4Packet => format!(
                "kernels may be missing: the application sent at least {count} PM4 packets, whose commands can launch \
                 kernels unseen; if it can launch them with AQL packets instead, have it do so"
            ),
            Counted::UnknownPacket => format!(
                "kernels may be missing: the queues passed on at least {count} vendor packets that are not understood \
                 (format {}); a newer rocprof-rs may know them",
                self.unknown_format.load(Relaxed)
            ),
            Counted::UntimedDispatch => format!(
                "at least {count} dispatches ran untimed, because ROCr had no signal for them or the tool's thread had stalled"
            ),
            Counted::MissingTimes => times("the GPU left none", without_duration),
            Counted::ReversedTimes => times("they end before they start", without_duration),
            Counted::EarlyTimes => times("they start before their launch", moved),
            Counted::FutureTimes => times("they end in the future", moved),
        }
    }
}
