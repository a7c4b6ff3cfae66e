//! Losses that may come many times over, and are stated with their number.
//!
//! A killed process could give no total. So each is stated at the first and at every power of ten,
//! and again at the end. The merge keeps only the last of those notices.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use strum::{EnumCount, VariantArray};

use crate::record::notice_code::NoticeCode;

const CLOCK_ADVICE: &str = "run again, and if this repeats, update the GPU's driver and firmware";

#[derive(Clone, Copy, Debug, PartialEq, EnumCount, VariantArray)]
pub enum Loss {
    Pm4Packet,
    UnknownPacket,
    UntimedDispatch,
    MissingTimes,
    ReversedTimes,
    EarlyTimes,
    FutureTimes,
}

impl Loss {
    fn code(self) -> NoticeCode {
        match self {
            Self::Pm4Packet => NoticeCode::Pm4Packets,
            Self::UnknownPacket => NoticeCode::UnknownPackets,
            Self::UntimedDispatch => NoticeCode::UntimedDispatches,
            Self::MissingTimes => NoticeCode::MissingTimes,
            Self::ReversedTimes => NoticeCode::ReversedTimes,
            Self::EarlyTimes => NoticeCode::EarlyTimes,
            Self::FutureTimes => NoticeCode::FutureTimes,
        }
    }
}

/// The code and the text of a notice that is due.
pub type Statement = (NoticeCode, String);

#[derive(Default)]
pub struct LossCounts {
    seen: [AtomicU64; Loss::COUNT],
    stated: [AtomicU64; Loss::COUNT],
    /// The format of the first vendor packet that was not understood.
    unknown_format: AtomicU8,
}

impl LossCounts {
    pub fn add(&self, loss: Loss) -> Option<Statement> {
        let count = self.seen[loss as usize].fetch_add(1, Relaxed) + 1;
        let is_power_of_ten = count == 10u64.pow(count.ilog10());
        is_power_of_ten.then(|| self.state(loss, count)).flatten()
    }

    /// To be called before an [`Loss::UnknownPacket`] is added.
    pub fn note_unknown_format(&self, format: u8) {
        if self.seen[Loss::UnknownPacket as usize].load(Relaxed) == 0 {
            self.unknown_format.store(format, Relaxed);
        }
    }

    /// Whether any count is above the number that was last stated. Safe in a signal handler.
    pub fn have_grown(&self) -> bool {
        let mut counts = self.seen.iter().zip(&self.stated);
        counts.any(|(seen, stated)| seen.load(Relaxed) > stated.load(Relaxed))
    }

    /// The totals that have not been stated yet.
    pub fn totals(&self) -> impl Iterator<Item = Statement> {
        let total = |loss: &Loss| self.state(*loss, self.seen[*loss as usize].load(Relaxed));
        Loss::VARIANTS.iter().filter_map(total)
    }

    fn state(&self, loss: Loss, count: u64) -> Option<Statement> {
        let is_news = self.stated[loss as usize].fetch_max(count, Relaxed) < count;
        is_news.then(|| (loss.code(), self.describe(loss, count)))
    }

    fn describe(&self, loss: Loss, count: u64) -> String {
        let times = |fault: &str, repair: &str| {
            format!(
                "the times of at least {count} dispatches or copies cannot be true: {fault}. \
                 {repair}; {CLOCK_ADVICE}"
            )
        };
        let without_duration = "Each has a row at the time of its launch, with a duration of 0";
        let moved =
            "Each was moved or cut to lie between its launch and when it was seen to have ended";
        match loss {
            Loss::Pm4Packet => format!(
                "kernels may be missing: the application sent at least {count} PM4 packets, whose \
                 commands can launch kernels unseen; if it can launch them with AQL packets \
                 instead, have it do so"
            ),
            Loss::UnknownPacket => format!(
                "kernels may be missing: the queues passed on at least {count} vendor packets \
                 that are not understood (format {}); a newer rocprof-rs may know them",
                self.unknown_format.load(Relaxed)
            ),
            Loss::UntimedDispatch => format!(
                "at least {count} dispatches ran untimed, because ROCr had no signal for them or \
                 the tool's thread had stalled"
            ),
            Loss::MissingTimes => times("the GPU left none", without_duration),
            Loss::ReversedTimes => times("they end before they start", without_duration),
            Loss::EarlyTimes => times("they start before their launch", moved),
            Loss::FutureTimes => times("they end in the future", moved),
        }
    }
}

#[test]
fn a_loss_is_stated_at_each_power_of_ten_and_once_with_its_total() {
    let counts = LossCounts::default();
    let stated = (1..=123).filter(|_| counts.add(Loss::UntimedDispatch).is_some());
    assert_eq!(stated.collect::<Vec<_>>(), [1, 10, 100]);
    assert!(counts.have_grown());

    let totals: Vec<Statement> = counts.totals().collect();
    assert!(
        matches!(&totals[..], [(NoticeCode::UntimedDispatches, text)] if text.contains(" 123 "))
    );
    assert!(!counts.have_grown());
    assert_eq!(counts.totals().count(), 0);
}
