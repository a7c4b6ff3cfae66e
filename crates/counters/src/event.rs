//! A hardware event: what takes a slot in a block of counters.

use crate::expression::Resolution;

/// Events are ordered so that a counter's accumulators follow the plain counter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Event {
    pub block: String,
    pub number: u32,
    pub accumulate: Option<Resolution>,
    /// The text that stands for the event in a metric's expression.
    pub name: String,
}

impl Event {
    /// An event that every GPU has, for a pass that must count something.
    pub fn always_there() -> Self {
        Self {
            block: "GRBM".to_owned(),
            number: 0,
            accumulate: None,
            name: "GRBM_COUNT".to_owned(),
        }
    }

    /// Whether both count the same thing, accumulated or not.
    pub fn has_source_of(&self, other: &Self) -> bool {
        self.number == other.number && self.block == other.block
    }
}

impl From<&Event> for shard::CounterEvent {
    fn from(event: &Event) -> Self {
        Self {
            name: event.name.clone(),
            block: event.block.clone(),
            event: event.number,
            accumulate: event.accumulate.map_or(0, |resolution| resolution as u32),
        }
    }
}
