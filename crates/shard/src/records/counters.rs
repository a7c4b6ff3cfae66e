//! Raw counter values, and the layouts that say what each value is.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::ids::{LayoutId, NodeId, Timestamp};

/// A hardware event that a block of the GPU is programmed to count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterEvent {
    pub name: String,
    pub block: String,
    pub event: u32,
    /// 1 to add it up over every fourth cycle, 2 over every cycle, else 0.
    pub accumulate: u32,
}

/// What each value in a [`CounterValues`] is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterLayout {
    pub id: LayoutId,
    pub counters: Vec<Counter>,
    /// An instance for each value, in the values' order.
    pub instances: Vec<Instance>,
}

impl CounterLayout {
    /// Each value's index, its counter, and its position along each of these dimensions.
    pub fn positions<const N: usize>(
        &self,
        axes: [&str; N],
    ) -> impl Iterator<Item = (usize, &str, [Option<u32>; N])> {
        self.instances
            .iter()
            .enumerate()
            .filter_map(move |(index, instance)| {
                let counter = self.counters.get(instance.counter as usize)?;
                let along = |axis: &str| {
                    let place = counter
                        .dimensions
                        .iter()
                        .position(|dimension| dimension.name == axis)?;
                    instance.position.get(place).copied()
                };
                Some((index, counter.name.as_str(), axes.map(along)))
            })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    pub dimensions: Vec<Dimension>,
    /// Whether the values are the bits of floats, as in a recording that was made from a rocpd
    /// file.
    pub is_real: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dimension {
    /// In rocprofv3's spelling, such as `DIMENSION_XCC`.
    pub name: String,
    pub size: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    /// An index into the layout's counters.
    pub counter: u32,
    /// The position in each of that counter's dimensions.
    pub position: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterValues<'a> {
    pub layout: LayoutId,
    pub values: Cow<'a, [u64]>,
}

/// What a whole GPU counted in one stretch of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval<'a> {
    pub node: NodeId,
    pub start: Timestamp,
    pub nanoseconds: u64,
    pub counters: CounterValues<'a>,
}
