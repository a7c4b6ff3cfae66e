//! A whole GPU's counters while they run, read often enough that none wraps around unseen.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::{Claim, Device};
use crate::rocr::gpus::Counting;
use crate::{lock, threads};

/// Counters have 48 bits or more, but some of RDNA's have 32. These are the longest that each may go unread.
const WIDE: (u32, Duration) = (48, Duration::from_secs(1));
const NARROW: (u32, Duration) = (32, Duration::from_millis(10));

pub struct Run {
    device: &'static Device,
    counting: &'static Counting,
    /// `None` once they have been stopped.
    tally: Arc<Mutex<Option<Tally>>>,
    keeper: Thread,
    _claim: Claim,
}

struct Tally {
    /// As they were last read, and when.
    before: Vec<u64>,
    read_at: Instant,
    /// What has been counted and not yet handed out.
    pending: Result<Vec<u64>, String>,
}

impl Device {
    /// Starts the counters from 0.
    pub fn start(&'static self, counting: &'static Counting, claim: Claim) -> Result<Run, String> {
        self.round.fetch_add(1, Ordering::Relaxed);
        let tally = Arc::<Mutex<Option<Tally>>>::default();
        let (mut starting, kept) = (lock(&tally), Arc::clone(&tally));
        let keeper = threads::spawn(move || self.keep(counting, &kept))
            .map_err(|error| format!("cannot start a thread: {error}"))?;
        self.execute(counting.pass.packets.start, || ())?;
        let zeros = vec![0; counting.pass.samples.len()];
        *starting = Some(Tally {
            before: zeros.clone(),
            read_at: Instant::now(),
            pending: Ok(zeros),
        });
        drop(starting);
        Ok(Run {
            device: self,
            counting,
            tally,
            keeper: keeper.thread().clone(),
            _claim: claim,
        })
    }

    fn narrowest(&self) -> (u32, Duration) {
        if self.gpu.node.name.starts_with("gfx9") {
            WIDE
        } else {
            NARROW
        }
    }

    /// Reads the counters whenever no one else has for too long.
    fn keep(&self, counting: &Counting, tally: &Mutex<Option<Tally>>) {
        let longest = self.narrowest().1;
        loop {
            let mut guard = lock(tally);
            let Some(tally) = guard.as_mut().filter(|tally| tally.pending.is_ok()) else {
                return;
            };
            if tally.read_at.elapsed() >= longest {
                self.read(counting, tally);
            }
            let rest = longest.saturating_sub(tally.read_at.elapsed());
            drop(guard);
            thread::park_timeout(rest);
        }
    }

    fn read(&self, Counting { pass, .. }: &Counting, tally: &mut Tally) {
        let mut add = |pending: &mut Vec<u64>| {
            let mut values = Vec::new();
            self.execute(pass.packets.read, || pass.read(&mut values))?
                .map_err(|status| format!("aqlprofile cannot read counters ({status})"))?;
            for ((sum, before), now) in pending.iter_mut().zip(&tally.before).zip(&values) {
                let more = increase(*before, *now, self.narrowest().0)
                    .ok_or("the counters went backwards, so another profiler has restarted them")?;
                *sum = sum.saturating_add(more);
            }
            (tally.before, tally.read_at) = (values, Instant::now());
            Ok::<_, String>(())
        };
        if let Ok(Err(cause)) = tally.pending.as_mut().map(&mut add) {
            tally.pending = Err(cause);
        }
    }
}

/// `None` if it has fallen, and not by wrapping around.
fn increase(before: u64, now: u64, fewest_bits: u32) -> Option<u64> {
    let wrapped = |bits: u32| (before >> (bits - 1) == 1).then(|| (1 << bits) - before + now);
    now.checked_sub(before)
        .or_else(|| wrapped(WIDE.0))
        .or_else(|| wrapped(fewest_bits))
}

impl Run {
    /// What has been counted since the last call.
    pub fn advance(&mut self) -> Result<Vec<u64>, String> {
        let mut tally = lock(&self.tally);
        let tally = tally.as_mut().ok_or("the counters have stopped")?;
        self.device.read(self.counting, tally);
        let pending = tally.pending.as_mut().map_err(|cause| cause.clone())?;
        Ok(std::mem::replace(pending, vec![0; tally.before.len()]))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        // After a failure they may be another profiler's.
        if lock(&self.tally)
            .take()
            .is_some_and(|tally| tally.pending.is_ok())
        {
            let _ = self.device.execute(self.counting.pass.packets.stop, || ());
        }
        self.keeper.unpark();
    }
}

#[test]
fn a_wrap_is_told_from_a_restart() {
    let cases = [
        (5, 9, 48),
        (0xffff_ffff_fffe, 3, 48),
        (0xffff_fffe, 3, 32),
        (0xffff_fffe, 3, 48),
        (1000, 3, 32),
    ];
    assert_eq!(
        cases.map(|(before, now, bits)| increase(before, now, bits)),
        [Some(4), Some(5), Some(5), None, None]
    );
}
