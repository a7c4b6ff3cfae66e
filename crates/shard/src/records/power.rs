//! What the launcher reads of a GPU's sensors.

use serde::{Deserialize, Serialize};

use super::ids::{NodeId, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PowerReading {
    /// The first of the nodes that share these sensors.
    pub node: NodeId,
    pub time: Timestamp,
    /// Whether recording was paused since the reading before.
    pub follows_pause: bool,
    pub sensors: Sensors,
}

/// `None` is what this GPU does not give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sensors {
    pub milliwatts: Option<u64>,
    /// A running total, in 2^-16 J.
    pub energy: Option<u64>,
    pub core_megahertz: Option<u64>,
    pub memory_megahertz: Option<u64>,
    pub hotspot_millicelsius: Option<u64>,
    pub memory_millicelsius: Option<u64>,
    pub busy_percent: Option<u64>,
    /// The firmware's bits, whose meanings differ between GPUs.
    pub throttle_status: Option<u64>,
    pub throttling: Option<ThrottleTicks>,
}

/// Running totals of the firmware's ticks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThrottleTicks {
    pub all: u64,
    pub by_power: u64,
    /// By the signal PROCHOT, and by the heat of the socket, the regulators and the memory.
    pub by_heat: [u64; 4],
}
