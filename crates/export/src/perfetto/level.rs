//! A track of bytes that rises and falls, from changes that come only roughly in order.

use std::collections::BTreeMap;

use super::writer::Writer;

/// How many changes wait to be put in order. A change that comes later than that is moved forward
/// in time.
const WAITING: usize = 1 << 14;

pub struct Level {
    track: u64,
    changes: BTreeMap<u64, i128>,
    /// The latest time and value that were written.
    written: Option<(u64, i128)>,
}

impl Level {
    pub fn new(track: u64) -> Self {
        Self {
            track,
            changes: BTreeMap::new(),
            written: None,
        }
    }

    pub fn change(&mut self, writer: &mut Writer, time: u64, by: i128) {
        *self.changes.entry(time).or_default() += by;
        self.write_down_to(writer, WAITING);
    }

    pub fn finish(mut self, writer: &mut Writer) {
        self.write_down_to(writer, 0);
    }

    fn write_down_to(&mut self, writer: &mut Writer, keep: usize) {
        while self.changes.len() > keep
            && let Some((time, by)) = self.changes.pop_first()
        {
            let (before, value) = self.written.unwrap_or_else(|| {
                writer.value(self.track, time, 0.0);
                (time, 0)
            });
            if by != 0 {
                writer.value(self.track, time.max(before), (value + by) as f64);
            }
            self.written = Some((time.max(before), value + by));
        }
    }
}
