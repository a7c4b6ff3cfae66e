//! What stands out in a profile, and what to try. docs/reports.md gives each rule.

use serde::Serialize;

use crate::profile::KernelUse;
use crate::report::{GpuReport, SHORT_GAP};
use crate::units::{duration, figure, percent};
use crate::{KernelReport, Profile, Report};

/// A finding must have this share of all kernel time at stake.
const LEAST_SHARE: f64 = 0.02;
/// Instructions can name no more, except on gfx1250.
const MOST_VGPRS: u32 = 256;
const NAME_WIDTH: usize = 60;

#[derive(Serialize)]
pub struct Finding {
    pub kind: &'static str,
    /// Its place among the report's kernels, if it is about one.
    pub kernel: Option<usize>,
    pub title: String,
    /// The most that could be gained, summed over all GPUs.
    pub at_stake_ns: u64,
    pub evidence: String,
    pub advice: String,
}

fn finding(
    kind: &'static str,
    title: &str,
    at_stake: f64,
    evidence: String,
    advice: &str,
) -> Option<Finding> {
    Some(Finding {
        kind,
        kernel: None,
        title: title.to_owned(),
        at_stake_ns: at_stake as u64,
        evidence,
        advice: advice.to_owned(),
    })
}

pub fn all(profile: &Profile, report: &Report) -> Vec<Finding> {
    // Where kernels run side by side, others fill what a small grid leaves.
    let busy: f64 = report.gpus.iter().map(|gpu| gpu.busy_ns as f64).sum();
    let overlaps = report.kernel_time_ns as f64 > 1.25 * busy;
    let of_kernels = report
        .kernels
        .iter()
        .enumerate()
        .flat_map(|(index, kernel)| {
            let used = &profile.kernels[kernel.index];
            let found = [
                spills(kernel),
                low_occupancy(kernel, used),
                small_grid(used).filter(|_| !overlaps),
                bank_conflicts(kernel),
                cache_misses(kernel),
            ];
            found.into_iter().flatten().map(move |it| Finding {
                kernel: Some(index),
                title: format!("{}: {}", it.title, kernel.short_name(NAME_WIDTH)),
                ..it
            })
        });
    let mut all: Vec<Finding> = of_kernels
        .chain(launch_bound(&report.gpus))
        .chain(imbalance(report))
        .chain(crate::idle::finding(profile, report))
        .collect();
    all.retain(|finding| {
        finding.at_stake_ns > 0
            && finding.at_stake_ns as f64 >= LEAST_SHARE * report.kernel_time_ns as f64
    });
    all.sort_by_key(|finding| std::cmp::Reverse(finding.at_stake_ns));
    all
}

fn spills(kernel: &KernelReport) -> Option<Finding> {
    // SGPRs spill into VGPRs, which costs little, and VGPRs may go to free AGPRs.
    let (count, bytes) = kernel
        .vgpr_spills
        .zip(kernel.scratch_bytes)
        .filter(|(count, bytes)| *count.min(bytes) > 0)?;
    let evidence = format!(
        "{count} VGPRs are spilled, and each work-item has {bytes} bytes of scratch memory."
    );
    let advice = match kernel.vgprs == Some(MOST_VGPRS) {
        true => {
            "It has all the VGPRs that a wave can have, so keep fewer values live: less unrolling, smaller tiles."
        }
        false => {
            "Give it more registers with a smaller __launch_bounds__, or keep fewer values live: less unrolling, smaller tiles."
        }
    };
    finding(
        "spills",
        "Register spills",
        kernel.total_ns as f64,
        evidence,
        advice,
    )
}

fn low_occupancy(kernel: &KernelReport, used: &KernelUse) -> Option<Finding> {
    let (waves, most) = kernel
        .occupancy
        .zip(kernel.max_occupancy)
        .filter(|(waves, most)| 4 * waves <= *most)?;
    let time = used
        .shapes
        .get(&(kernel.workgroup_size?, kernel.lds_bytes?))?
        .crowded_nanoseconds as f64;
    let evidence = format!(
        "Only {waves} of {most} waves fit on a SIMD, limited by {}, and the grid has more.",
        kernel.limiter.as_ref()?
    );
    let step = kernel
        .next_step
        .as_deref()
        .unwrap_or("Another workgroup size may fit better");
    let advice = format!(
        "{step}. That helps if it waits for memory (--preset waves shows it); matrix kernels often do not."
    );
    finding(
        "low_occupancy",
        "Low occupancy",
        time * (1.0 - f64::from(waves) / f64::from(most)),
        evidence,
        &advice,
    )
}

fn small_grid(used: &KernelUse) -> Option<Finding> {
    // A kernel this short would not end sooner on more compute units.
    const SHORTEST: f64 = 10_000.0;
    let small = Some(used.small_grids).filter(|small| {
        small.calls > 0 && small.unused_nanoseconds / small.calls as f64 >= SHORTEST
    })?;
    let evidence = format!(
        "{} of {} calls have fewer workgroups ({} on average) than the GPU's {} compute units.",
        small.calls,
        used.stat.calls,
        figure(small.workgroups as f64 / small.calls as f64),
        small.compute_units
    );
    finding(
        "small_grid",
        "Grid too small",
        small.unused_nanoseconds,
        evidence,
        "Use smaller workgroups, batch the work, or run such kernels on several streams.",
    )
}

fn counter(kernel: &KernelReport, name: &str) -> Option<f64> {
    kernel
        .counters
        .get(name)
        .or_else(|| kernel.counters.get(&format!("{name}_sum")))
        .copied()
}

fn bank_conflicts(kernel: &KernelReport) -> Option<Finding> {
    let counted = counter(kernel, "SQ_LDS_BANK_CONFLICT")
        .zip(counter(kernel, "SQ_LDS_IDX_ACTIVE"))
        .map(|(lost, active)| lost / active);
    let share = counted
        .or_else(|| counter(kernel, "LdsBankConflict").map(|ratio| ratio / (1.0 + ratio)))
        .filter(|share| (0.1..=1.0).contains(share))?;
    let evidence = format!(
        "{} of its LDS cycles are lost to bank conflicts.",
        percent(share, 1.0)
    );
    let advice =
        "Pad or swizzle its LDS arrays, so that the lanes of a wave reach different banks.";
    finding(
        "lds_conflicts",
        "LDS bank conflicts",
        kernel.total_ns as f64 * share,
        evidence,
        advice,
    )
}

fn cache_misses(kernel: &KernelReport) -> Option<Finding> {
    // Fewer requests than this say nothing, and data that is read once in whole lines already hits half the time.
    const FEWEST: f64 = 10_000.0;
    let rate = match counter(kernel, "TCC_HIT").zip(counter(kernel, "TCC_MISS")) {
        Some((hits, misses)) => (hits + misses >= FEWEST).then(|| hits / (hits + misses)),
        None => counter(kernel, "L2CacheHit").map(|percent| percent / 100.0),
    };
    let rate = rate.filter(|rate| *rate < 0.4)?;
    let evidence = format!(
        "Only {} of its requests hit in the L2 cache.",
        percent(rate, 1.0)
    );
    let advice = "If it uses data more than once, tile it to fit the cache; let neighbouring lanes read neighbouring addresses.";
    finding(
        "cache_misses",
        "Poor cache hit rate",
        kernel.total_ns as f64 * (1.0 - rate),
        evidence,
        advice,
    )
}

fn launch_bound(gpus: &[GpuReport]) -> Option<Finding> {
    let judged = gpus.iter().filter_map(|gpu| {
        Some([gpu.short_gaps?, gpu.short_gaps_ns?, gpu.busy_ns].map(|figure| figure as f64))
    });
    let bound = judged.filter(|[gaps, time, busy]| *gaps >= 100.0 && *time >= 0.25 * (time + busy));
    let [gaps, time, busy] =
        bound.reduce(|sum, more| std::array::from_fn(|index| sum[index] + more[index]))?;
    let evidence = format!(
        "{gaps} gaps of under {} between kernels add up to {}, beside {} of work. Tracing adds a little to each.",
        duration(SHORT_GAP as f64),
        duration(time),
        duration(busy)
    );
    finding(
        "launch_bound",
        "The GPU waits for launches",
        time,
        evidence,
        "Fuse small kernels, replay them as a HIP graph, or synchronise less often.",
    )
}

fn imbalance(report: &Report) -> Option<Finding> {
    let (slowest, count) = (
        report.ranks.iter().max_by_key(|rank| rank.kernel_time_ns)?,
        report.ranks.len() as f64,
    );
    let mean = report
        .ranks
        .iter()
        .map(|rank| rank.kernel_time_ns as f64)
        .sum::<f64>()
        / count;
    let excess =
        Some(slowest.kernel_time_ns as f64 - mean).filter(|excess| *excess > 0.1 * mean)?;
    let evidence = format!(
        "Rank {} has {} of kernels, {} above the mean of {count} ranks.",
        slowest.rank,
        duration(slowest.kernel_time_ns as f64),
        percent(excess, mean)
    );
    let advice = "Spread the work more evenly. If the difference is in collectives, it is that rank which waits for the others.";
    finding(
        "imbalance",
        "Ranks are out of balance",
        excess * count,
        evidence,
        advice,
    )
}
