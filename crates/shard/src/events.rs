//! Joining the lanes of a shard's events into one stream, in the order that they ended.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use crate::reader::LaneReader;
use crate::{Event, Record, Timestamp};

pub struct Events<'a> {
    lanes: Vec<LaneReader<'a>>,
    heads: Vec<Option<Event<'static>>>,
    order: BinaryHeap<Reverse<(Timestamp, usize)>>,
}

impl<'a> Events<'a> {
    pub(crate) fn new(lanes: Vec<LaneReader<'a>>) -> io::Result<Self> {
        let mut all = Self { heads: vec![None; lanes.len()], lanes, order: BinaryHeap::new() };
        (0..all.lanes.len()).try_for_each(|lane| all.advance(lane).map(drop))?;
        Ok(all)
    }

    pub fn bytes_read(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.bytes_read).sum()
    }

    /// Bytes so far that should have been events and were not.
    pub fn damaged_bytes(&self) -> u64 {
        self.lanes.iter().filter(|lane| !lane.is_orphan).map(|lane| lane.damaged_bytes).sum()
    }

    /// Reads a lane's next event into its head, and returns the head that was there.
    fn advance(&mut self, lane: usize) -> io::Result<Option<Event<'static>>> {
        while let Some(record) = self.lanes[lane].next()? {
            if let Record::Event(event) = record {
                self.order.push(Reverse((event.end(), lane)));
                return Ok(self.heads[lane].replace(event));
            }
        }
        Ok(self.heads[lane].take())
    }
}

impl Iterator for Events<'_> {
    type Item = io::Result<Event<'static>>;

    fn next(&mut self) -> Option<Self::Item> {
        let Reverse((_, lane)) = self.order.pop()?;
        self.advance(lane).transpose()
    }
}
