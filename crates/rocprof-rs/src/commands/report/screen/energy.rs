//! The energy of each GPU, and of the long ranges.

use report::units::{duration, energy};
use report::{EnergyMetrics, GpuEnergy};

use super::unshown;
use crate::terminal::table::{self, or_dash};

const SHOWN_GPUS: usize = 8;
const SHOWN_RANGES: usize = 5;
const HEADER: [&str; 8] = [
    "Energy",
    "Over",
    "Mean",
    "Most",
    "Clock in kernels",
    "Hottest",
    "Throttled",
    "GPU",
];

fn cells(gpu: &GpuEnergy) -> Vec<String> {
    let whole = |value: Option<f64>, unit: &str| or_dash(value.map(|it| format!("{it:.0} {unit}")));
    let throttled = Some(gpu.throttling.throttled_ns).filter(|time| *time > 0);
    vec![
        or_dash(gpu.joules.map(energy)),
        duration(gpu.sampled_ns as f64),
        whole(gpu.mean_watts, "W"),
        whole(gpu.max_watts, "W"),
        whole(gpu.clock_mhz, "MHz"),
        whole(gpu.max_celsius, "C"),
        or_dash(throttled.map(|time| duration(time as f64))),
    ]
}

pub fn tables(all: &EnergyMetrics, width: usize) -> String {
    let rows = all.gpus.iter().take(SHOWN_GPUS).map(cells).collect();
    let mut text = table::with_names(&HEADER, rows, width, |index, _| {
        all.gpus[index].name.clone()
    });
    text += &unshown::more(all.gpus.len(), SHOWN_GPUS, "GPUs");
    if let Some(joules) = all.joules.filter(|_| all.gpus.len() > 1) {
        text += &format!(
            "Energy of all {} GPUs: {}\n",
            all.gpus.len(),
            energy(joules)
        );
    }
    for range in all.ranges.iter().take(SHOWN_RANGES) {
        text += &format!(
            "Energy in the range {}: {} in {} ({})\n",
            range.name.replace(char::is_control, " "),
            energy(range.joules),
            duration(range.total_ns as f64),
            range.calls
        );
    }
    text + &unshown::more(all.ranges.len(), SHOWN_RANGES, "ranges")
}
