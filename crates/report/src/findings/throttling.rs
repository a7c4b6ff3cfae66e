//! The GPU lowers its clock to stay within its limits of power or heat.

use super::finding::Finding;
use crate::metrics::Metrics;
use crate::profile::Profile;
use crate::units::duration;

pub fn find(_: &Profile, run: &Metrics) -> Option<Finding> {
    let gpus = &run.energy.as_ref()?.gpus;
    let worst = gpus.iter().max_by_key(|gpu| gpu.throttling.lost_ns)?;
    let throttling = worst.throttling;
    let (cause, advice) = match (throttling.by_power_ns, throttling.by_heat_ns) {
        (0, 0) => (
            "",
            "`amd-smi metric --throttle` says whether power or heat is the cause.",
        ),
        (power, heat) if power >= heat => (
            " by its power limit",
            "Move fewer bytes or use narrower formats, which draw less. `amd-smi static --limit` \
             shows whether the cap is below the GPU's own.",
        ),
        _ => (
            " by heat",
            "Check this GPU's cooling, and compare it with the node's others.",
        ),
    };
    let mut evidence = format!(
        "{} is throttled{cause} for {} of its kernels' time, and runs them at {:.0} MHz",
        worst.name,
        duration(throttling.throttled_ns as f64),
        worst.clock_mhz?
    );
    evidence.extend(worst.top_clock_mhz.map(|top| format!(" of {top:.0}")));
    evidence.extend(
        worst
            .max_watts
            .map(|watts| format!(", at up to {watts:.0} W")),
    );
    evidence.extend(
        worst
            .max_celsius
            .map(|celsius| format!(", up to {celsius:.0} °C")),
    );
    let lost: u64 = gpus.iter().map(|gpu| gpu.throttling.lost_ns).sum();
    Some(Finding::new(
        "throttling",
        "The GPU is throttled",
        lost as f64,
        evidence + ".",
        advice,
    ))
}
