//! The values of a sample of a GPU's power.

use shard::{PowerReading, ThrottleTicks};
use strum::VariantArray;

use crate::counter_values::{Measurement, Value};

const JOULES_PER_COUNT: f64 = 1.0 / 65536.0;

/// In the order of their columns. The energy and the shares of throttling are of the whole interval,
/// and the others are from its end.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, VariantArray)]
pub enum Sensor {
    #[strum(serialize = "Power_W")]
    Power,
    #[strum(serialize = "Energy_J")]
    Energy,
    #[strum(serialize = "Core_Clock_MHz")]
    CoreClock,
    #[strum(serialize = "Memory_Clock_MHz")]
    MemoryClock,
    #[strum(serialize = "Hotspot_C")]
    Hotspot,
    #[strum(serialize = "Memory_C")]
    MemoryTemperature,
    #[strum(serialize = "Busy_Percent")]
    Busy,
    #[strum(serialize = "Power_Throttled_Percent")]
    PowerThrottled,
    #[strum(serialize = "Heat_Throttled_Percent")]
    HeatThrottled,
    #[strum(serialize = "Throttle_Status")]
    ThrottleStatus,
}

impl Sensor {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Its value among those of a sample, if the GPU gives it.
    pub fn value_in(self, values: &[Measurement]) -> Option<Value> {
        let found = values.iter().find(|it| it.column == self as usize);
        found.map(|measured| measured.value)
    }
}

/// In joules.
pub(crate) struct Energy {
    /// `None` also where the counter has been reset.
    pub by_counter: Option<f64>,
    pub by_power: Option<f64>,
}

impl Energy {
    pub fn between(before: &PowerReading, after: &PowerReading) -> Self {
        let seconds = (after.time.0 - before.time.0) as f64 * 1e-9;
        let [before, after] = [before.sensors, after.sensors];
        let counts = after
            .energy
            .zip(before.energy)
            .and_then(|(to, from)| to.checked_sub(from));
        let powers = before.milliwatts.zip(after.milliwatts);
        Self {
            by_counter: counts.map(|counts| counts as f64 * JOULES_PER_COUNT),
            by_power: powers.map(|(from, to)| (from as f64 + to as f64) / 2000.0 * seconds),
        }
    }
}

/// The shares of the ticks that were limited by power, and by heat.
fn throttled(before: ThrottleTicks, after: ThrottleTicks) -> Option<[f64; 2]> {
    let all = after
        .all
        .checked_sub(before.all)
        .filter(|ticks| *ticks > 0)?;
    let percent =
        |from: u64, to: u64| (100.0 * to.saturating_sub(from) as f64 / all as f64).min(100.0);
    let by_heat = before.by_heat.into_iter().zip(after.by_heat);
    let by_heat = by_heat
        .map(|(from, to)| percent(from, to))
        .fold(0.0, f64::max);
    Some([percent(before.by_power, after.by_power), by_heat])
}

/// Only the values that are known.
pub(crate) fn measure(
    before: &PowerReading,
    after: &PowerReading,
    trusts_counter: bool,
) -> Vec<Measurement<'static>> {
    let now = after.sensors;
    let energy = Energy::between(before, after);
    let joules = energy
        .by_counter
        .filter(|_| trusts_counter)
        .or(energy.by_power);
    let ticks = before.sensors.throttling.zip(now.throttling);
    let shares = ticks.and_then(|(before, after)| throttled(before, after));
    let thousandths = |value: Option<u64>| value.map(|value| Value::Real(value as f64 / 1000.0));
    let value = |sensor| match sensor {
        Sensor::Power => thousandths(now.milliwatts),
        Sensor::Energy => joules.map(Value::Real),
        Sensor::CoreClock => now.core_megahertz.map(Value::Count),
        Sensor::MemoryClock => now.memory_megahertz.map(Value::Count),
        Sensor::Hotspot => thousandths(now.hotspot_millicelsius),
        Sensor::MemoryTemperature => thousandths(now.memory_millicelsius),
        Sensor::Busy => now.busy_percent.map(Value::Count),
        Sensor::PowerThrottled => shares.map(|[share, _]| Value::Real(share)),
        Sensor::HeatThrottled => shares.map(|[_, share]| Value::Real(share)),
        Sensor::ThrottleStatus => now.throttle_status.map(Value::Count),
    };
    let known = |sensor: &Sensor| {
        Some(Measurement::total(
            *sensor as usize,
            sensor.name(),
            value(*sensor)?,
        ))
    };
    Sensor::ALL.iter().filter_map(known).collect()
}

#[cfg(test)]
mod tests {
    use shard::{NodeId, Sensors, Timestamp};

    use super::*;

    fn reading(milliseconds: u64, watts: u64, joules: Option<u64>) -> PowerReading {
        PowerReading {
            node: NodeId(1),
            time: Timestamp(milliseconds * 1_000_000),
            follows_pause: false,
            sensors: Sensors {
                milliwatts: Some(1000 * watts),
                energy: joules.map(|joules| joules << 16),
                ..Sensors::default()
            },
        }
    }

    #[test]
    fn energy_is_the_counter_s_and_else_the_power_over_time() {
        let joules = |counters: [Option<u64>; 2]| {
            let values = measure(
                &reading(0, 100, counters[0]),
                &reading(500, 300, counters[1]),
                true,
            );
            Sensor::Energy.value_in(&values).and_then(Value::real)
        };
        assert_eq!(joules([Some(1000), Some(1090)]), Some(90.0));
        assert_eq!(joules([None, None]), Some(100.0));
        assert_eq!(joules([Some(1000), Some(5)]), Some(100.0));
    }

    #[test]
    fn throttling_is_not_known_until_the_firmware_s_ticks_move() {
        let ticks = |all, by_power, heat| ThrottleTicks {
            all,
            by_power,
            by_heat: [0, heat, 1, 0],
        };
        assert_eq!(
            throttled(ticks(100, 5, 0), ticks(300, 55, 20)),
            Some([25.0, 10.0])
        );
        assert_eq!(throttled(ticks(100, 5, 0), ticks(100, 5, 0)), None);
    }
}
