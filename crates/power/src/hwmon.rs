//! The driver's hwmon files, which every kernel has. They give no energy and no throttling.

use std::fs;
use std::path::Path;

use shard::Sensors;

/// `None` if the device has no such files, or none that can be read now.
pub fn read(device: &Path) -> Option<Sensors> {
    let hwmon = device.join("hwmon");
    let folder = hwmon.join(fs::read_dir(&hwmon).ok()?.next()?.ok()?.file_name());
    let number = |file: &str| {
        fs::read_to_string(folder.join(file))
            .ok()?
            .trim()
            .parse::<u64>()
            .ok()
    };
    let microwatts = number("power1_input").or_else(|| number("power1_average"));
    let sensors = Sensors {
        milliwatts: microwatts
            .map(|power| power / 1000)
            .filter(|power| *power > 0),
        core_megahertz: number("freq1_input").map(|hertz| hertz / 1_000_000),
        memory_megahertz: number("freq2_input").map(|hertz| hertz / 1_000_000),
        // An APU has only the first, which is the edge's.
        hotspot_millicelsius: number("temp2_input").or_else(|| number("temp1_input")),
        memory_millicelsius: number("temp3_input"),
        ..Sensors::default()
    };
    (sensors != Sensors::default()).then_some(sensors)
}
