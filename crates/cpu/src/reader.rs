//! The first thread of the pipeline: it empties every CPU's ring at short intervals, and puts the
//! events in order of time.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use launch::CpuSampling;
use nix::time::ClockId;
use rustc_hash::FxHashSet;
use shard::clock;

use crate::decode::decode;
use crate::event::{Event, EventKind, ThreadState};
use crate::perf::PerfSession;
use crate::tool_socket::ToolSocket;

/// A ring holds as few as eight samples, so it must be emptied often.
const LONGEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE_WITH_REQUESTED_EVENTS: Duration = Duration::from_millis(1);
/// With this many bytes waiting for the tracker, samples are dropped. With twice as many, all
/// events are.
const MOST_BACKLOG: usize = 32 << 20;

/// What one round of reading hands to the tracker.
pub struct Batch {
    /// In order of time.
    pub events: Vec<Event>,
    /// Later batches have no event before this time.
    pub until: u64,
    /// Threads that have blocked since the last batch, and have not woken. The events that say so
    /// come in a later batch.
    pub just_blocked: Vec<u32>,
    bytes: usize,
    backlog: Arc<AtomicUsize>,
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.backlog.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

pub struct Reader {
    perf: PerfSession,
    socket: ToolSocket,
    pause: Duration,
    /// Added to perf's times to get the shard's.
    clock_offset: u64,
    batcher: Batcher,
}

impl Reader {
    pub fn new(perf: PerfSession, socket: ToolSocket, sampling: &CpuSampling) -> Self {
        let longest_pause = if sampling.events.is_empty() {
            LONGEST_PAUSE
        } else {
            LONGEST_PAUSE_WITH_REQUESTED_EVENTS
        };
        Self {
            perf,
            socket,
            pause: Duration::from_nanos(sampling.period()).min(longest_pause),
            clock_offset: clock_offset(),
            batcher: Batcher::default(),
        }
    }

    /// Sends batches until `stop` is set. Unparking the thread makes it notice that at once.
    pub fn run(mut self, stop: &AtomicBool, batches: &mpsc::Sender<Batch>) {
        let mut previous_round = clock::now().0;
        loop {
            let is_last = stop.load(Ordering::Acquire);
            let this_round = clock::now().0;
            let until = if is_last { this_round } else { previous_round };
            let events = self.read();
            if batches.send(self.batcher.batch(events, until)).is_err() || is_last {
                return;
            }
            previous_round = this_round;
            // The pauses are uneven, so that they do not keep step with the application.
            std::thread::park_timeout(self.pause.mul_f64(0.6 + 0.8 * fastrand::f64()));
        }
    }

    fn read(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        let mut backlog = self.batcher.backlog.load(Ordering::Relaxed);
        for ring in &mut self.perf.rings {
            ring.drain(|record| {
                if let Some(mut event) = decode(record, &self.perf.requested) {
                    event.time = event.time.wrapping_add(self.clock_offset);
                    keep_or_count_as_lost(event, &mut events, &mut backlog);
                }
            });
        }
        self.socket.drain(&mut events);
        events
    }
}

fn keep_or_count_as_lost(event: Event, events: &mut Vec<Event>, backlog: &mut usize) {
    let limit = match event.kind {
        EventKind::Sampled { .. } => MOST_BACKLOG,
        _ => 2 * MOST_BACKLOG,
    };
    if *backlog < limit {
        *backlog += event.size_in_memory();
        events.push(event);
    } else if let Some(EventKind::Lost(count)) = events.last_mut().map(|last| &mut last.kind) {
        *count += 1;
    } else {
        events.push(Event {
            kind: EventKind::Lost(1),
            ..event
        });
    }
}

/// Orders the events of all CPUs.
#[derive(Default)]
struct Batcher {
    /// Events that are so recent that another CPU may still report an earlier one.
    held: Vec<Event>,
    /// The bytes in batches that the tracker has not finished with.
    backlog: Arc<AtomicUsize>,
}

impl Batcher {
    fn batch(&mut self, mut new: Vec<Event>, until: u64) -> Batch {
        new.sort_by_key(|event| event.time);
        let mut seen = FxHashSet::default();
        let just_blocked = new
            .iter()
            .rev()
            .filter(|event| matches!(event.kind, EventKind::Switched(_)) && seen.insert(event.tid))
            .filter(|last_switch| last_switch.kind == EventKind::Switched(ThreadState::Blocked))
            .map(|last_switch| last_switch.tid)
            .collect();

        self.held.append(&mut new);
        self.held.sort_by_key(|event| event.time);
        let ready = self.held.partition_point(|event| event.time <= until);
        let events: Vec<Event> = self.held.drain(..ready).collect();
        let bytes = events.iter().map(Event::size_in_memory).sum();
        self.backlog.fetch_add(bytes, Ordering::Relaxed);
        Batch {
            events,
            until,
            just_blocked,
            bytes,
            backlog: Arc::clone(&self.backlog),
        }
    }
}

/// The shard's clock minus perf's, from the quickest of a few readings.
fn clock_offset() -> u64 {
    let read_both = |_| {
        let before = clock::now().0;
        let monotonic = ClockId::CLOCK_MONOTONIC.now();
        let after = clock::now().0;
        let monotonic = monotonic.map_or(0, |time| Duration::from(time).as_nanos() as u64);
        (
            after - before,
            before.midpoint(after).wrapping_sub(monotonic),
        )
    };
    let offset = (0..5).map(read_both).min().map_or(0, |(_, offset)| offset);
    // perf's clock ignores time namespaces. A kernel without them has no such file.
    let namespace = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    offset.wrapping_add_signed(monotonic_offset(&namespace))
}

/// In nanoseconds, from the line `monotonic SECONDS NANOSECONDS` of `timens_offsets`.
fn monotonic_offset(timens_offsets: &str) -> i64 {
    let numbers = timens_offsets
        .lines()
        .find_map(|line| line.strip_prefix("monotonic"));
    numbers
        .unwrap_or_default()
        .split_whitespace()
        .flat_map(str::parse::<i64>)
        .fold(0, |sum, part| {
            sum.wrapping_mul(1_000_000_000).wrapping_add(part)
        })
}

#[cfg(test)]
mod tests {
    use stacks::{Registers, StackCopy};

    use super::*;
    use crate::event::ThreadState::{Blocked, Runnable, Running};
    use crate::event::Trigger;

    fn switch(time: u64, tid: u32, state: ThreadState) -> Event {
        Event {
            time,
            pid: 1,
            tid,
            kind: EventKind::Switched(state),
        }
    }

    fn times(batch: &Batch) -> Vec<u64> {
        batch.events.iter().map(|event| event.time).collect()
    }

    #[test]
    fn recent_events_wait_for_earlier_ones_of_other_cpus() {
        let mut batcher = Batcher::default();
        let at = |times: &[u64]| times.iter().map(|time| switch(*time, 1, Running)).collect();
        assert_eq!(times(&batcher.batch(at(&[8, 15, 3]), 10)), [3, 8]);
        assert_eq!(times(&batcher.batch(at(&[25, 12]), 20)), [12, 15]);
        assert_eq!(batcher.backlog.load(Ordering::Relaxed), 0);
    }

    #[test]
    fn only_a_thread_whose_last_switch_blocked_it_has_just_blocked() {
        let events = vec![
            switch(4, 1, Running),
            switch(3, 1, Blocked),
            switch(6, 2, Blocked),
            switch(5, 2, Running),
            switch(7, 3, Runnable),
        ];
        assert_eq!(Batcher::default().batch(events, 0).just_blocked, [2]);
    }

    #[test]
    fn a_backlog_costs_samples_before_switches_and_each_is_counted() {
        let sample = |time| {
            let registers = Registers {
                ip: 1,
                sp: 1,
                bp: None,
            };
            let kind = EventKind::Sampled {
                trigger: Trigger::CpuClock,
                is_in_kernel: false,
                stack: Box::new(StackCopy {
                    registers,
                    bytes: Vec::new(),
                }),
            };
            Event {
                time,
                pid: 1,
                tid: 1,
                kind,
            }
        };
        let mut events = Vec::new();
        let mut backlog = MOST_BACKLOG;
        for event in [sample(1), sample(2), switch(3, 1, Blocked)] {
            keep_or_count_as_lost(event, &mut events, &mut backlog);
        }
        let kinds: Vec<_> = events.into_iter().map(|event| event.kind).collect();
        assert_eq!(kinds, [EventKind::Lost(2), EventKind::Switched(Blocked)]);
    }

    /// The layout is that of time_namespaces(7).
    #[test]
    fn a_time_namespace_may_shift_the_clock_either_way() {
        assert_eq!(monotonic_offset(""), 0);
        assert_eq!(
            monotonic_offset("monotonic   172800   5\nboottime   7   0\n"),
            172_800_000_000_005
        );
        assert_eq!(
            monotonic_offset("monotonic   -2   500000000\n"),
            -1_500_000_000
        );
    }
}
