//! Holding the GPU's times against what the host knows: work starts after its launch, and ends before it is seen to.

use shard::Timestamp;

use crate::clock;
use crate::counts::Counted;
use crate::recorder::Recorder;

/// ROCr relates the two clocks to within microseconds. The faults that AMD reports are jumps of 2 to 3 ms.
const TOLERANCE_NANOSECONDS: u64 = 1_000_000;
/// ROCr converts a start backwards from the end, at the clocks' mean ratio. NTP may slew that by 1 part in 2,000.
const DRIFT_DIVISOR: u64 = 1000;

/// A start and an end on the host's clock, or why there are none.
pub type Measured = Result<[u64; 2], Counted>;

/// What to make of a signal's unconverted `ticks`. ROCr would turn a missing time into a plausible one.
pub fn measured(ticks: [u64; 2], convert: impl FnOnce() -> Option<[u64; 2]>) -> Measured {
    match ticks {
        [0, _] | [_, 0] => Err(Counted::MissingTimes),
        [start, end] if end < start => Err(Counted::ReversedTimes),
        // ROCr may compare the clocks anew between the two conversions, and so reverse a very short span.
        _ => convert()
            .map(|[start, end]| [start.min(end), end])
            .ok_or(Counted::MissingTimes),
    }
}

/// Remembers the host's time, so that the clock is read only for an end that is later still.
#[derive(Default)]
pub struct Checker {
    now: u64,
}

impl Checker {
    /// The start and the duration to record for work that has been seen to end. A fault is counted, and repaired.
    pub fn span(
        &mut self,
        recorder: &Recorder,
        launched: Timestamp,
        measured: Measured,
    ) -> (Timestamp, u64) {
        let fault = match measured {
            Ok([start, end]) if end < start => Counted::ReversedTimes,
            Ok([start, end]) => {
                if end > self.now {
                    self.now = clock::now().0;
                }
                let early_by = launched.0.saturating_sub(start);
                if early_by > TOLERANCE_NANOSECONDS + (end - start) / DRIFT_DIVISOR {
                    Counted::EarlyTimes
                } else if end > self.now + TOLERANCE_NANOSECONDS {
                    Counted::FutureTimes
                } else {
                    return (Timestamp(start), end - start);
                }
            }
            Err(fault) => fault,
        };
        recorder.counts.add(recorder, fault);
        let Ok([start, end]) = measured else {
            return (launched, 0);
        };
        let now = clock::now().0;
        let own = end
            .checked_sub(start)
            .filter(|own| *own <= now.saturating_sub(launched.0));
        match (own, fault) {
            (Some(own), Counted::FutureTimes) => (Timestamp(now - own), own),
            (Some(own), _) => (launched, own),
            (None, Counted::EarlyTimes) if end <= now => (launched, end.saturating_sub(launched.0)),
            (None, _) => (launched, 0),
        }
    }
}
