//! The driver's `gpu_metrics` table. The offsets are those of Linux's `kgd_pp_interface.h`.

use shard::{Sensors, ThrottleTicks};

/// Some of Renoir's firmware gives watts where all others give milliwatts. No APU draws less than
/// this many milliwatts, or more watts.
const FEWEST_MILLIWATTS: u64 = 256;

#[derive(Clone, Copy)]
struct Bytes<'a>(&'a [u8]);

impl Bytes<'_> {
    /// A field of all ones is one that the GPU does not have.
    fn number(self, offset: usize, width: usize) -> Option<u64> {
        let bytes = self.0.get(offset..)?.get(..width)?;
        let number = bytes
            .iter()
            .rfold(0, |all, byte| all << 8 | u64::from(*byte));
        bytes.iter().any(|byte| *byte != 0xff).then_some(number)
    }

    fn short(self, offset: usize) -> Option<u64> {
        self.number(offset, 2)
    }

    /// The mean of those of some clocks that run.
    fn mean(self, offset: usize, width: usize, count: usize) -> Option<u64> {
        let each = (0..count).filter_map(|index| self.number(offset + index * width, width));
        let running = Vec::from_iter(each.filter(|clock| *clock > 0).map(u128::from));
        let mean = running
            .iter()
            .sum::<u128>()
            .checked_div(running.len() as u128)?;
        Some(mean as u64)
    }
}

fn times(value: Option<u64>, factor: u64) -> Option<u64> {
    value?.checked_mul(factor)
}

/// The six totals in the table's order: all ticks, PROCHOT, power, socket, regulators, memory.
fn ticks(total: impl Fn(usize) -> Option<u64>) -> Option<ThrottleTicks> {
    Some(ThrottleTicks {
        all: total(0)?,
        by_power: total(2)?,
        by_heat: [1, 3, 4, 5].map(|index| total(index).unwrap_or(0)),
    })
}

/// The table's format and content, as in `1.6`.
pub fn version(table: &[u8]) -> Option<[u8; 2]> {
    table.get(2..)?.first_chunk().copied()
}

/// `None` for a version that is not known, or a table that is shorter than it says.
pub fn decode(table: &[u8]) -> Option<Sensors> {
    let size = Bytes(table).short(0)?;
    let bytes = Bytes(table.get(..size as usize)?);
    let sensors = match version(table)? {
        [1, content @ 1..=3] => of_radeon_or_mi200(bytes, content),
        [1, 4] => of_mi300(bytes, [24, 240], Some(40), None),
        [1, 5] => of_mi300(bytes, [88, 312], Some(104), None),
        [1, 6] => of_mi300(bytes, [16, 264], None, Some(32)),
        [1, 7 | 8] => of_mi300(bytes, [24, 296], None, Some(40)),
        [1, 9] => of_tagged_values(bytes)?,
        [2, content @ 1..=4] => of_older_apu(bytes, content),
        [3, 0] => of_newer_apu(bytes),
        _ => return None,
    };
    // A Radeon gives an energy of 0, and an MI250's second die also a power of 0.
    let if_any = |value: Option<u64>| value.filter(|value| *value > 0);
    Some(Sensors {
        energy: if_any(sensors.energy),
        milliwatts: if_any(sensors.milliwatts),
        ..sensors
    })
}

fn of_radeon_or_mi200(bytes: Bytes, content: u8) -> Sensors {
    Sensors {
        hotspot_millicelsius: times(bytes.short(6), 1000),
        memory_millicelsius: times(bytes.short(8), 1000),
        busy_percent: bytes.short(16),
        milliwatts: times(bytes.short(22), 1000),
        energy: bytes.number(24, 8),
        core_megahertz: bytes.short(54),
        memory_megahertz: bytes.short(58),
        throttle_status: match content {
            3 => bytes.number(112, 8),
            _ => bytes.number(68, 4),
        },
        throttling: None,
    }
}

/// `clocks` is the place of the eight dies' clocks, which the memory's follows by 40 bytes.
fn of_mi300(
    bytes: Bytes,
    [energy, clocks]: [usize; 2],
    status: Option<usize>,
    totals: Option<usize>,
) -> Sensors {
    Sensors {
        hotspot_millicelsius: times(bytes.short(4), 1000),
        memory_millicelsius: times(bytes.short(6), 1000),
        milliwatts: times(bytes.short(10), 1000),
        busy_percent: bytes.short(12),
        energy: bytes.number(energy, 8),
        core_megahertz: bytes.mean(clocks, 2, 8),
        memory_megahertz: bytes.short(clocks + 40),
        throttle_status: status.and_then(|offset| bytes.number(offset, 4)),
        throttling: totals.and_then(|first| ticks(|index| bytes.number(first + 4 * index, 4))),
    }
}

/// A count, and then for each field a tag with its id, type and number of values, and those values.
fn of_tagged_values(bytes: Bytes) -> Option<Sensors> {
    let mut fields = Vec::new();
    let mut offset = 8;
    for _ in 0..bytes.number(4, 4)? {
        let tag = bytes.number(offset, 8)? as usize;
        let width = *[1, 1, 2, 2, 4, 4, 8, 8].get(tag >> 20 & 15)?;
        let (id, count) = (tag >> 10 & 1023, tag & 1023);
        fields.push((id, offset + 8, width, count));
        offset += 8 + width * count;
    }
    let field = |wanted| {
        fields
            .iter()
            .find(|(id, .., count)| *id == wanted && *count > 0)
    };
    let first = |id| field(id).and_then(|(_, offset, width, _)| bytes.number(*offset, *width));
    Some(Sensors {
        hotspot_millicelsius: times(first(0), 1000),
        memory_millicelsius: times(first(1), 1000),
        milliwatts: times(first(3), 1000),
        busy_percent: first(4),
        energy: first(7),
        core_megahertz: field(33).and_then(|(_, at, width, count)| bytes.mean(*at, *width, *count)),
        memory_megahertz: first(37),
        throttle_status: None,
        throttling: ticks(|index| first(9 + index)),
    })
}

/// How busy it is has no one unit in these tables.
fn of_older_apu(bytes: Bytes, content: u8) -> Sensors {
    let in_milliwatts = |power| {
        if power < FEWEST_MILLIWATTS {
            1000 * power
        } else {
            power
        }
    };
    Sensors {
        hotspot_millicelsius: times(bytes.short(4), 10),
        milliwatts: bytes.short(40).map(in_milliwatts),
        core_megahertz: bytes.short(64),
        memory_megahertz: bytes.short(68),
        throttle_status: match content {
            1 => bytes.number(108, 4),
            _ => bytes.number(120, 8),
        },
        ..Sensors::default()
    }
}

fn of_newer_apu(bytes: Bytes) -> Sensors {
    Sensors {
        hotspot_millicelsius: times(bytes.short(4), 10),
        busy_percent: bytes.short(42),
        milliwatts: bytes.number(112, 4),
        core_megahertz: bytes.short(174),
        memory_megahertz: bytes.short(186),
        ..Sensors::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_is_cut_short_or_damaged_gives_no_panic() {
        for version in [[1, 3], [1, 6], [1, 9], [2, 2], [3, 0]] {
            for (length, filler) in (4..400u16).zip([0, 0x55, 0xfe, 0xff].into_iter().cycle()) {
                let mut table = [length.to_le_bytes(), version].concat();
                table.resize(length.into(), filler);
                decode(&table);
                assert_eq!(decode(&table[..table.len() - 1]), None);
            }
        }
    }

    #[test]
    fn dies_that_are_absent_or_stopped_do_not_lower_the_clock() {
        let clocks = [2000u16, 1000, 0, 0xffff].map(u16::to_le_bytes).concat();
        assert_eq!(Bytes(&clocks).mean(0, 2, 4), Some(1500));
    }
}
