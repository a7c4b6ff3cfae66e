//! Joining the lanes of a shard into one stream of dispatches.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use crate::read::lane_reader::{LaneReader, Unread};
use crate::records::{DispatchId, Ended, Queued, Record, Skipped};

#[derive(Clone, Debug, PartialEq)]
pub struct Dispatch {
    pub queued: Queued,
    /// `None` if the process ended first.
    pub ended: Option<Ended<'static>>,
    /// The dispatches of the same kernel name and GPU that pauses left out just before this one.
    pub skipped: Skipped,
}

/// Ids ascend within each lane, so the records of the next dispatch are always at the lanes' heads.
pub struct Dispatches<'a> {
    lanes: Vec<LaneReader<'a>>,
    heads: Vec<Option<Record<'static>>>,
    order: BinaryHeap<Reverse<(DispatchId, usize)>>,
    last: DispatchId,
    unmatched: u64,
}

impl<'a> Dispatches<'a> {
    pub(crate) fn new(lanes: Vec<LaneReader<'a>>) -> io::Result<Self> {
        let heads = vec![None; lanes.len()];
        let mut all = Self {
            lanes,
            heads,
            order: BinaryHeap::new(),
            last: DispatchId(0),
            unmatched: 0,
        };
        (0..all.lanes.len()).try_for_each(|lane| all.advance(lane).map(drop))?;
        Ok(all)
    }

    /// Bytes of the file that have been read so far.
    pub fn bytes_read(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.bytes_read).sum()
    }

    /// What has been passed over so far.
    pub fn unread(&self) -> Unread {
        self.lanes.iter().map(|lane| lane.unread).sum()
    }

    /// Dispatches so far of which only the end was recorded, or that were out of order.
    pub fn unmatched(&self) -> u64 {
        self.unmatched
    }

    /// Reads a lane's next dispatch record into its head, and returns the head that was there.
    fn advance(&mut self, lane: usize) -> io::Result<Option<Record<'static>>> {
        while let Some(record) = self.lanes[lane].next()? {
            if let Some(id) = record.dispatch() {
                self.order.push(Reverse((id, lane)));
                return Ok(self.heads[lane].replace(record));
            }
        }
        Ok(self.heads[lane].take())
    }

    fn try_next(&mut self) -> io::Result<Option<Dispatch>> {
        while let Some(&Reverse((id, _))) = self.order.peek() {
            let mut queued = None;
            let mut ended = None;
            let mut skipped = Skipped::default();
            while let Some(&Reverse((_, lane))) =
                self.order.peek().filter(|Reverse((head, _))| *head == id)
            {
                self.order.pop();
                match self.advance(lane)? {
                    Some(Record::Queued(record)) => queued = Some(record),
                    Some(Record::Ended(record)) => ended = Some(record),
                    Some(Record::SkippedBefore(_, count)) => skipped = count,
                    _ => {}
                }
            }
            if let Some(queued) = queued.filter(|_| id > self.last) {
                self.last = id;
                return Ok(Some(Dispatch {
                    queued,
                    ended,
                    skipped,
                }));
            }
            self.unmatched += 1;
        }
        Ok(None)
    }
}

impl Iterator for Dispatches<'_> {
    type Item = io::Result<Dispatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.try_next().transpose()
    }
}
