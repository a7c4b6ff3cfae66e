//! The records of one kind, lane by lane.

use std::io;

use crate::read::lane_reader::{LaneReader, Unread};
use crate::records::Record;

pub struct RecordsOfKind<'a, T> {
    /// In reverse order, so that the lane being read is the last.
    lanes: Vec<LaneReader<'a>>,
    pick: fn(Record<'static>) -> Option<T>,
    /// What was passed over in the lanes that have been read.
    pub unread: Unread,
}

impl<'a, T> RecordsOfKind<'a, T> {
    pub(crate) fn new(
        mut lanes: Vec<LaneReader<'a>>,
        pick: fn(Record<'static>) -> Option<T>,
    ) -> Self {
        lanes.reverse();
        Self {
            lanes,
            pick,
            unread: Unread::default(),
        }
    }
}

impl<T> Iterator for RecordsOfKind<'_, T> {
    type Item = io::Result<T>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self
                .lanes
                .last_mut()?
                .next()
                .map(|record| record.map(self.pick))
            {
                Ok(Some(Some(record))) => return Some(Ok(record)),
                Ok(Some(None)) => {}
                Ok(None) => self.unread = self.unread + self.lanes.pop()?.unread,
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
