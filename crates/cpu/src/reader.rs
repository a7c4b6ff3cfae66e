//! Emptying every CPU's buffer at short intervals, and putting the records in order.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use launch::CpuSampling;
use nix::time::ClockId;
use rustc_hash::FxHashSet;
use shard::clock;

use crate::account::State;
use crate::inbox::Inbox;
use crate::perf::Perf;
use crate::records::{Record, What};

/// A buffer holds as few as eight samples.
const LONGEST_PAUSE: Duration = Duration::from_millis(5);
const PAUSE_WITH_EVENTS: Duration = Duration::from_millis(1);
/// With this many bytes waiting for the tracker samples are dropped, and with twice as many all records.
const MOST_WAITING: usize = 32 << 20;
/// The event of a sample of the CPU clock. Others have their index.
pub const CLOCK: u64 = u64::MAX;

pub struct Round {
    /// In order. Later rounds have none before `until`.
    pub records: Vec<Record>,
    pub until: u64,
    /// Threads that have blocked since the last round and not woken. Their records are still to come.
    pub just_blocked: Vec<u32>,
    bytes: usize,
    waiting: Arc<AtomicUsize>,
}

impl Drop for Round {
    fn drop(&mut self) {
        self.waiting.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

pub struct Reader {
    perf: Perf,
    inbox: Inbox,
    pause: Duration,
    /// From perf's clock to ours.
    shift: u64,
    /// Too recent to be sure that no other CPU has an earlier one.
    held: Vec<Record>,
    waiting: Arc<AtomicUsize>,
}

fn clock_shift() -> u64 {
    let read = |_| {
        let (before, monotonic, after) = (
            clock::now().0,
            ClockId::CLOCK_MONOTONIC.now(),
            clock::now().0,
        );
        (
            after - before,
            before
                .midpoint(after)
                .wrapping_sub(monotonic.map_or(0, |time| Duration::from(time).as_nanos() as u64)),
        )
    };
    // perf's clock ignores time namespaces.
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let offset = offsets
        .lines()
        .find_map(|line| line.strip_prefix("monotonic"))
        .unwrap_or_default();
    let offset = offset
        .split_whitespace()
        .flat_map(str::parse::<i64>)
        .fold(0i64, |sum, part| {
            sum.wrapping_mul(1_000_000_000).wrapping_add(part)
        });
    (0..5)
        .map(read)
        .min()
        .map_or(0, |(_, shift)| shift)
        .wrapping_add_signed(offset)
}

impl Reader {
    pub fn new(perf: Perf, inbox: Inbox, sampling: &CpuSampling) -> Self {
        let longest = if sampling.events.is_empty() {
            LONGEST_PAUSE
        } else {
            PAUSE_WITH_EVENTS
        };
        let pause = Duration::from_nanos(sampling.period()).min(longest);
        Self {
            perf,
            inbox,
            pause,
            shift: clock_shift(),
            held: Vec::new(),
            waiting: Arc::default(),
        }
    }

    pub fn run(mut self, stop: &AtomicBool, rounds: &mpsc::Sender<Round>) {
        let mut previous = clock::now().0;
        loop {
            let (is_last, began) = (stop.load(Ordering::Acquire), clock::now().0);
            let round = self.round(if is_last { began } else { previous });
            if rounds.send(round).is_err() || is_last {
                return;
            }
            previous = began;
            // Uneven, so as not to keep step with the application.
            std::thread::park_timeout(self.pause.mul_f64(0.6 + 0.8 * fastrand::f64()));
        }
    }

    fn round(&mut self, until: u64) -> Round {
        let (mut new, mut waiting) = (Vec::new(), self.waiting.load(Ordering::Relaxed));
        for ring in &mut self.perf.rings {
            ring.drain(|bytes| {
                let Some(mut record) = Record::decode(bytes) else {
                    return;
                };
                record.time = record.time.wrapping_add(self.shift);
                let mut limit = 2 * MOST_WAITING;
                if let What::Sampled { event, .. } = &mut record.what {
                    (*event, limit) = (
                        self.perf
                            .others
                            .get(event)
                            .map_or(CLOCK, |index| u64::from(*index)),
                        MOST_WAITING,
                    );
                }
                match (waiting < limit, new.last_mut()) {
                    (true, _) => {
                        waiting += record.bytes();
                        new.push(record);
                    }
                    (
                        false,
                        Some(Record {
                            what: What::Lost(count),
                            ..
                        }),
                    ) => *count += 1,
                    (false, _) => new.push(Record {
                        what: What::Lost(1),
                        ..record
                    }),
                }
            });
        }
        self.inbox.drain(&mut new);
        new.sort_by_key(|record| record.time);
        let mut seen = FxHashSet::default();
        let latest = new
            .iter()
            .rev()
            .filter(|record| matches!(record.what, What::Switched(_)) && seen.insert(record.tid));
        let just_blocked = latest
            .filter(|record| matches!(record.what, What::Switched(State::Blocked)))
            .map(|record| record.tid)
            .collect();

        self.held.append(&mut new);
        self.held.sort_by_key(|record| record.time);
        let ready = self.held.partition_point(|record| record.time <= until);
        let records: Vec<Record> = self.held.drain(..ready).collect();
        let bytes = records.iter().map(Record::bytes).sum();
        self.waiting.fetch_add(bytes, Ordering::Relaxed);
        Round {
            records,
            until,
            just_blocked,
            bytes,
            waiting: Arc::clone(&self.waiting),
        }
    }
}
