//! Holding the GPU's times against what the host knows: work starts after it is submitted, and ends
//! before it is seen to.

use shard::{Timestamp, clock};

use crate::record::losses::Loss;
use crate::record::recorder::Recorder;

/// ROCr relates the two clocks to within microseconds. The faults that AMD reports are jumps of 2
/// to 3 ms.
const TOLERANCE_NANOSECONDS: u64 = 1_000_000;
/// ROCr converts a start backwards from the end, at the clocks' mean ratio. NTP may slew that by 1
/// part in 2,000.
const DRIFT_DIVISOR: u64 = 1000;

/// A start and an end on the host's clock, or why there are none.
pub type Measured = Result<[u64; 2], Loss>;

/// What to make of a signal's unconverted `ticks`. ROCr would turn a missing time into a plausible
/// one.
pub fn measured(ticks: [u64; 2], convert: impl FnOnce() -> Option<[u64; 2]>) -> Measured {
    match ticks {
        [0, _] | [_, 0] => Err(Loss::MissingTimes),
        [start, end] if end < start => Err(Loss::ReversedTimes),
        // ROCr may compare the clocks anew between the two conversions, and so reverse a very short
        // span.
        _ => convert()
            .map(|[start, end]| [start.min(end), end])
            .ok_or(Loss::MissingTimes),
    }
}

/// The start and the duration, in nanoseconds, that are recorded.
type Span = (Timestamp, u64);

/// Remembers the host's time, so that the clock is read only for an end that is later still.
#[derive(Default)]
pub struct TimeChecker {
    now: u64,
}

impl TimeChecker {
    /// The span to record for work that has been seen to end. A fault is counted, and repaired.
    pub fn span(&mut self, recorder: &Recorder, submitted: Timestamp, measured: Measured) -> Span {
        self.check(submitted, measured, clock::now)
            .unwrap_or_else(|fault| {
                recorder.count_loss(fault);
                repair(submitted, measured, fault, clock::now().0)
            })
    }

    fn check(
        &mut self,
        submitted: Timestamp,
        measured: Measured,
        read_clock: impl FnOnce() -> Timestamp,
    ) -> Result<Span, Loss> {
        let [start, end] = measured?;
        let duration = end.checked_sub(start).ok_or(Loss::ReversedTimes)?;
        if end > self.now {
            self.now = read_clock().0;
        }
        let early_by = submitted.0.saturating_sub(start);
        if early_by > TOLERANCE_NANOSECONDS + duration / DRIFT_DIVISOR {
            Err(Loss::EarlyTimes)
        } else if end > self.now + TOLERANCE_NANOSECONDS {
            Err(Loss::FutureTimes)
        } else {
            Ok((Timestamp(start), duration))
        }
    }
}

/// A span between `submitted` and `now`, which keeps the measured duration if that fits.
fn repair(submitted: Timestamp, measured: Measured, fault: Loss, now: u64) -> Span {
    let Ok([start, end]) = measured else {
        return (submitted, 0);
    };
    let duration = end
        .checked_sub(start)
        .filter(|duration| *duration <= now.saturating_sub(submitted.0));
    match (duration, fault) {
        (Some(duration), Loss::FutureTimes) => (Timestamp(now - duration), duration),
        (Some(duration), _) => (submitted, duration),
        (None, Loss::EarlyTimes) if end <= now => (submitted, end.saturating_sub(submitted.0)),
        (None, _) => (submitted, 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The start, duration and fault of work that is submitted at 100 ms and seen to end at 110 ms.
    /// All times are in microseconds.
    fn judged(start: u64, end: u64) -> (u64, u64, Option<Loss>) {
        let submitted = Timestamp(100_000_000);
        let now = Timestamp(110_000_000);
        let measured = Ok([start * 1000, end * 1000]);
        let checked = TimeChecker::default().check(submitted, measured, || now);
        let (start, duration) =
            checked.unwrap_or_else(|fault| repair(submitted, measured, fault, now.0));
        (start.0 / 1000, duration / 1000, checked.err())
    }

    #[test]
    fn times_within_a_millisecond_of_the_possible_stay_as_they_are() {
        assert_eq!(judged(99_100, 110_900), (99_100, 11_800, None));
    }

    #[test]
    fn an_impossible_span_is_moved_with_its_duration() {
        assert_eq!(
            judged(97_000, 99_000),
            (100_000, 2000, Some(Loss::EarlyTimes))
        );
        assert_eq!(
            judged(111_000, 113_000),
            (108_000, 2000, Some(Loss::FutureTimes))
        );
    }

    #[test]
    fn a_duration_that_does_not_fit_is_cut_to_a_plausible_end_or_else_to_0() {
        assert_eq!(
            judged(50_000, 104_000),
            (100_000, 4000, Some(Loss::EarlyTimes))
        );
        assert_eq!(
            judged(101_000, 500_000),
            (100_000, 0, Some(Loss::FutureTimes))
        );
        assert_eq!(
            judged(105_000, 104_000),
            (100_000, 0, Some(Loss::ReversedTimes))
        );
    }

    #[test]
    fn ticks_that_the_gpu_did_not_write_are_not_converted() {
        assert_eq!(measured([0, 9], || Some([1, 2])), Err(Loss::MissingTimes));
        assert_eq!(measured([9, 8], || Some([1, 2])), Err(Loss::ReversedTimes));
        assert_eq!(measured([8, 9], || Some([3, 2])), Ok([2, 2]));
    }
}
