//! A queue's dispatches in flight. The SDK reports their ends in any order; a lane takes them in order.

use std::collections::VecDeque;

use shard::{CounterValues, DispatchId, Ended, Lane, QueueId, Queued, Record, Timestamp};

use crate::clock;
use crate::recorder::Recorder;
use crate::skips::Skips;
use crate::times::Checker;

pub struct Flight {
    /// The SDK's id, which ascends within a queue too.
    theirs: u64,
    ours: DispatchId,
    launched: Timestamp,
    /// The group of events that it is to be counted with.
    pub group: Option<usize>,
    pub times: Option<[u64; 2]>,
    pub awaits_counters: bool,
    pub counters: Option<CounterValues<'static>>,
}

pub struct Queue {
    id: QueueId,
    /// One for launches and one for ends, while the queue is in use.
    lanes: Option<[Lane; 2]>,
    flights: VecDeque<Flight>,
    checker: Checker,
    last_thread: Option<u64>,
}

impl Queue {
    pub fn new(id: QueueId) -> Self {
        Self {
            id,
            lanes: None,
            flights: VecDeque::new(),
            checker: Checker::default(),
            last_thread: None,
        }
    }

    /// Notes the thread that a dispatch is reported on, and returns whether the one before was on another.
    pub fn has_had_another_thread(&mut self, thread: u64) -> bool {
        self.last_thread
            .replace(thread)
            .is_some_and(|last| last != thread)
    }

    pub fn add(
        &mut self,
        recorder: &Recorder,
        theirs: u64,
        skips: Option<&Skips>,
        record: impl FnOnce(DispatchId, QueueId) -> (Queued, Option<usize>),
    ) {
        let [launches, _] = self
            .lanes
            .get_or_insert_with(|| [recorder.take_lane(), recorder.take_lane()]);
        // Taken after the lanes, so that it is above every id in them.
        let ours = recorder.next_dispatch();
        let (queued, group) = record(ours, self.id);
        skips.inspect(|skips| skips.record(ours, launches));
        launches.append(&Record::Queued(queued));
        self.flights.push_back(Flight {
            theirs,
            ours,
            launched: clock::now(),
            group,
            times: None,
            awaits_counters: false,
            counters: None,
        });
    }

    pub fn flight(&mut self, theirs: u64) -> Option<&mut Flight> {
        let index = self
            .flights
            .binary_search_by_key(&theirs, |flight| flight.theirs)
            .ok()?;
        self.flights.get_mut(index)
    }

    /// Returns how many dispatches it recorded.
    pub fn record_what_is_done(&mut self, recorder: &Recorder) -> u64 {
        let Some([_, ends]) = &mut self.lanes else {
            return 0;
        };
        let mut count = 0;
        while let Some(&Flight {
            times: Some(times),
            awaits_counters: false,
            ours,
            launched,
            ..
        }) = self.flights.front()
        {
            let counters = self.flights.pop_front().and_then(|flight| flight.counters);
            let (start, nanoseconds) = self.checker.span(recorder, launched, Ok(times));
            ends.append(&Record::Ended(Ended {
                dispatch: ours,
                start,
                nanoseconds,
                counters,
            }));
            count += 1;
        }
        count
    }

    /// Gives the lanes back, if nothing is in flight.
    pub fn rest(&mut self, recorder: &Recorder) {
        let lanes = self.lanes.take_if(|_| self.flights.is_empty());
        lanes
            .into_iter()
            .flatten()
            .for_each(|lane| recorder.return_lane(lane));
    }
}
