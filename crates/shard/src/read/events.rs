//! Joining the lanes of a shard's events into one stream, in the order that they ended.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::io;

use crate::read::lane_reader::{LaneReader, Unread};
use crate::records::{Event, EventKind, Record, Timestamp};

/// At the same moment, a range begins before it ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Edge {
    Begin,
    End,
}

pub struct Events<'a> {
    lanes: Vec<LaneReader<'a>>,
    heads: Vec<Option<Event<'static>>>,
    order: BinaryHeap<Reverse<(Timestamp, Edge, usize)>>,
    /// The ranges that have begun and not ended so far, by correlation id.
    open: BTreeMap<u64, Event<'static>>,
    latest: Timestamp,
}

impl<'a> Events<'a> {
    pub(crate) fn new(lanes: Vec<LaneReader<'a>>) -> io::Result<Self> {
        let mut all = Self {
            heads: vec![None; lanes.len()],
            lanes,
            order: BinaryHeap::new(),
            open: BTreeMap::new(),
            latest: Timestamp(0),
        };
        (0..all.lanes.len()).try_for_each(|lane| all.advance(lane).map(drop))?;
        Ok(all)
    }

    /// Whether there is neither an event nor the beginning of a range left to read.
    pub fn is_exhausted(&self) -> bool {
        self.order.is_empty()
    }

    /// Once all events are read: the ranges that have no end, the innermost first.
    ///
    /// Each lasts until `end`, or until the last of the events if that is later.
    pub fn into_unclosed(self, end: Timestamp) -> Vec<Event<'static>> {
        let end = end.max(self.latest);
        let close = |range: Event<'static>| Event {
            nanoseconds: end.0.saturating_sub(range.start.0),
            ..range
        };
        self.open.into_values().rev().map(close).collect()
    }

    pub fn bytes_read(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.bytes_read).sum()
    }

    /// What has been passed over so far.
    pub fn unread(&self) -> Unread {
        self.lanes
            .iter()
            .filter(|lane| !lane.is_orphan)
            .map(|lane| lane.unread)
            .sum()
    }

    /// Reads a lane's next event into its head, and returns the head that was there.
    fn advance(&mut self, lane: usize) -> io::Result<Option<Event<'static>>> {
        while let Some(record) = self.lanes[lane].next()? {
            let (edge, event) = match record {
                Record::Begun(event) => (Edge::Begin, event),
                Record::Event(event) => (Edge::End, event),
                _ => continue,
            };
            self.order.push(Reverse((event.end(), edge, lane)));
            return Ok(self.heads[lane].replace(event));
        }
        Ok(self.heads[lane].take())
    }

    fn try_next(&mut self) -> io::Result<Option<Event<'static>>> {
        while let Some(Reverse((time, edge, lane))) = self.order.pop() {
            let Some(event) = self.advance(lane)? else {
                continue;
            };
            self.latest = self.latest.max(time);
            if edge == Edge::Begin {
                self.open.insert(event.correlation, event);
                continue;
            }
            // A copy inside a range may have that range's id.
            if matches!(event.what, EventKind::Marker { .. }) {
                self.open.remove(&event.correlation);
            }
            return Ok(Some(event));
        }
        Ok(None)
    }
}

impl Iterator for Events<'_> {
    type Item = io::Result<Event<'static>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.try_next().transpose()
    }
}
