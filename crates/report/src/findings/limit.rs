//! The main limit of a counted kernel, with its evidence and what to try.

use super::finding::{Finding, KernelFacts};
use super::{lds_conflicts, small_grid};
use crate::limits::{Figures, Limit, NEAR_PEAK_PERCENT};
use crate::metrics::KernelMetrics;
use crate::units::{listed, percent, rate};

/// Benchmarks reach this share of the memory's nominal peak, and no more.
const FULL_MEMORY_PERCENT: f64 = 85.0;

fn share(value: f64) -> String {
    percent(value, 100.0)
}

pub fn find(&KernelFacts { kernel, total, .. }: &KernelFacts) -> Option<Finding> {
    let limits = &kernel.limits;
    let figures = limits.trusted()?;
    let main = limits.main()?;
    let mut at_stake = kernel.total_ns as f64;
    let (kind, (mut evidence, advice)) = match main {
        Limit::Memory => ("memory_bound", memory(limits.percent.memory?, figures)?),
        Limit::Valu => ("valu_bound", valu(limits.percent.valu?, figures)),
        Limit::Mfma => {
            at_stake *= (1.0 - limits.percent.mfma? / 100.0).max(0.01);
            ("mfma_bound", mfma(limits.percent.mfma?, figures))
        }
        Limit::Lds if limits.has_conflicts() => return lds_conflicts::describe(kernel),
        Limit::SmallGrid if total.small_grids.calls > 0 => return small_grid::describe(total),
        Limit::Lds => ("lds_bound", lds(limits.percent.lds?)),
        Limit::VectorMemory => {
            let busy = limits.percent.vector_memory?;
            ("vector_memory_bound", vector_memory(busy, figures))
        }
        Limit::Latency => ("latency_bound", latency(kernel, figures)?),
        Limit::SmallGrid => {
            at_stake *= 1.0 - figures.compute_units_percent? / 100.0;
            ("tail", tail(figures.compute_units_percent?))
        }
        Limit::TooShort => return None,
    };
    let units = limits.percent.each().into_iter();
    let also = units.filter(|(limit, _)| *limit != main && *limit != Limit::VectorMemory);
    let also = Vec::from_iter(also.filter_map(|(limit, busy)| {
        let busy = busy.filter(|busy| *busy >= NEAR_PEAK_PERCENT)?;
        Some(format!("{} is at {}", limit.label(), share(busy)))
    }));
    if !also.is_empty() {
        evidence += &format!(" Close behind, {}.", listed(&also));
    }
    let title = format!("Limited by {}", main.phrase());
    Some(Finding::new(kind, &title, at_stake, evidence, &advice))
}

fn memory(busy: f64, figures: &Figures) -> Option<(String, String)> {
    let traffic = &figures.traffic;
    let writes = traffic.memory_written.gb_per_s? / traffic.memory.gb_per_s?;
    let mut evidence = format!(
        "It moves {}, {} of the memory's peak",
        rate(traffic.memory.gb_per_s?, "B"),
        share(busy)
    );
    if writes > 0.5 {
        evidence += &format!(", and {} of that is writes", percent(writes, 1.0));
    }
    evidence += ".";
    if let Some(hits) = traffic.l2.hit_percent {
        evidence += &format!(" {} of its L2 requests hit.", share(hits));
    }
    if busy > 100.0 {
        evidence += " The Infinity Cache serves some of it.";
    }
    let lead = if busy >= FULL_MEMORY_PERCENT {
        "No kernel gets more out of this memory, so move fewer bytes"
    } else {
        "Move fewer bytes"
    };
    let advice =
        format!("{lead}: fuse it with its neighbours, use smaller types, or reuse data in tiles.");
    Some((evidence, advice))
}

fn valu(busy: f64, figures: &Figures) -> (String, String) {
    let mut evidence = format!("The vector units are busy for {} of the time", share(busy));
    if let Some(roofline) = &figures.roofline
        && let Some(reached) = roofline.gflops_per_s
    {
        evidence += &format!(
            ", at {} (a packed instruction counts once)",
            rate(reached, "FLOP")
        );
    }
    let advice = "Issue fewer instructions: packed or lower-precision arithmetic, fast \
                  intrinsics for division and functions, less index arithmetic.";
    (evidence + ".", advice.to_owned())
}

fn mfma(busy: f64, figures: &Figures) -> (String, String) {
    let mut evidence = format!("The matrix units are busy for {} of the time", share(busy));
    if let Some((clock, top)) = figures.clock_mhz.zip(figures.top_clock_mhz) {
        evidence += &format!(
            ", which at {clock:.0} of {top:.0} MHz is {} of their nominal peak",
            share(busy * clock / top)
        );
    }
    let advice = "It is near what the hardware gives. A narrower format, or less padding in its \
                  tiles, would give more.";
    (evidence + ".", advice.to_owned())
}

fn lds(busy: f64) -> (String, String) {
    let evidence = format!("The LDS is busy for {} of the time.", share(busy));
    let advice =
        "Keep values that are used again in registers, and read the LDS 16 bytes at a time.";
    (evidence, advice.to_owned())
}

fn vector_memory(busy: f64, figures: &Figures) -> (String, String) {
    let mut evidence = format!(
        "The path of loads and stores is busy for {} of the time, while memory is not at its peak.",
        share(busy)
    );
    if let Some(hits) = figures.traffic.l1.hit_percent {
        evidence += &format!(" {} of its L1 accesses hit.", share(hits));
    }
    let advice = "Make fewer and wider accesses: let neighbouring lanes use neighbouring \
                  addresses, load 16 bytes for each lane, and keep shared data in the LDS.";
    (evidence, advice.to_owned())
}

fn latency(kernel: &KernelMetrics, figures: &Figures) -> Option<(String, String)> {
    let units = kernel.limits.percent.each().into_iter();
    let known = units.filter_map(|(limit, busy)| Some((limit, busy?)));
    let (busiest, busy) = known.max_by(|one, other| one.1.total_cmp(&other.1))?;
    let mut evidence = format!(
        "No unit is near its peak: {} leads with {}.",
        busiest.label(),
        share(busy)
    );
    if let Some((waiting, waves)) = figures.waiting_percent.zip(figures.waves_per_simd()) {
        let possible = kernel.occupancy.map(|most| format!(" of {most} possible"));
        evidence += &format!(
            " Its waves wait for {} of their lives, and a SIMD holds {waves:.1}{}.",
            share(waiting),
            possible.unwrap_or_default()
        );
    }
    let more_in_flight = "issue several independent loads before using any, and use fewer barriers";
    let advice = match (&kernel.limiter, &kernel.next_step) {
        (Some(limiter), Some(step)) => {
            format!(
                "More waves would hide it, and {limiter} keep them out: {step}. Or {more_in_flight}."
            )
        }
        _ => format!("Keep more in flight: {more_in_flight}."),
    };
    Some((evidence, advice))
}

fn tail(busy: f64) -> (String, String) {
    let evidence = format!(
        "A compute unit has a wave for only {} of the time.",
        share(busy)
    );
    let advice = "A few workgroups run on after the others, or there are too few. Even out their \
                  work, or split it into more of them.";
    (evidence, advice.to_owned())
}
