//! The records of one kind, lane by lane.

use std::io;

use crate::Record;
use crate::reader::LaneReader;

pub struct Picked<'a, T> {
    /// The next one last.
    lanes: Vec<LaneReader<'a>>,
    pick: fn(Record<'static>) -> Option<T>,
    /// In the lanes that have been read.
    pub damaged_bytes: u64,
}

impl<'a, T> Picked<'a, T> {
    pub(crate) fn new(
        mut lanes: Vec<LaneReader<'a>>,
        pick: fn(Record<'static>) -> Option<T>,
    ) -> Self {
        lanes.reverse();
        Self {
            lanes,
            pick,
            damaged_bytes: 0,
        }
    }
}

impl<T> Iterator for Picked<'_, T> {
    type Item = io::Result<T>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self
                .lanes
                .last_mut()?
                .next()
                .map(|record| record.map(self.pick))
            {
                Ok(Some(Some(picked))) => return Some(Ok(picked)),
                Ok(Some(None)) => {}
                Ok(None) => self.damaged_bytes += self.lanes.pop()?.damaged_bytes,
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
