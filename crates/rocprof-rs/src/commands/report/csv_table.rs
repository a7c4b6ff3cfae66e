//! `report --format csv`: rocprofv3's statistics by name, then what else is known of each name's
//! longest variant.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use export::{Cell, Lines, STATS_COLUMNS, stats_figures};
use recording::Durations;
use report::{KernelMetrics, Metrics};

/// The columns between rocprofv3's and the counters.
const OUR_COLUMNS: [&str; 11] = [
    "Variants",
    "VGPRs",
    "AGPRs",
    "SGPRs",
    "VGPR_Spills",
    "Workgroup_Size",
    "LDS_Bytes",
    "Scratch_Bytes",
    "Occupancy",
    "Max_Occupancy",
    "Limiter",
];

/// The columns after the counters.
const LATE_COLUMNS: [&str; 4] = ["SGPR_Spills", "Short_Name", "Family", "Limited_By"];

/// The kernels of one name, from the longest down.
struct Name<'a> {
    variants: Vec<&'a KernelMetrics>,
    durations: Durations,
}

pub fn lines(metrics: &Metrics, is_raw: bool) -> Lines {
    let mut by_name: BTreeMap<&str, Vec<&KernelMetrics>> = BTreeMap::new();
    for kernel in &metrics.kernels {
        by_name.entry(&kernel.name).or_default().push(kernel);
    }
    let mut names = Vec::from_iter(by_name.into_values().map(|variants| Name {
        durations: Durations::of_all(variants.iter().map(|kernel| &kernel.durations)),
        variants,
    }));
    names.sort_by_key(|name| Reverse(name.durations.sum));
    let all = Durations::of_all(names.iter().map(|name| &name.durations));
    let counters = metrics
        .kernels
        .iter()
        .flat_map(|kernel| kernel.counters.keys());
    let counters: BTreeSet<&str> = counters.map(String::as_str).collect();

    let mut lines = Lines::new(is_raw);
    let columns = STATS_COLUMNS
        .into_iter()
        .chain(OUR_COLUMNS)
        .chain(counters.iter().copied());
    lines.row(columns.chain(LATE_COLUMNS).map(Cell::Text));
    for name in &names {
        write_row(&mut lines, name, &all, &counters);
    }
    lines
}

fn write_row(lines: &mut Lines, name: &Name, all: &Durations, counters: &BTreeSet<&str>) {
    let kernel = name.variants[0];
    lines.cell(kernel.name.as_str().into());
    lines.cell(
        name.variants
            .iter()
            .map(|kernel| kernel.calls)
            .sum::<u64>()
            .into(),
    );
    for figure in &stats_figures(&name.durations, all) {
        lines.cell(
            (name.durations.calls > 0)
                .then_some(Cell::Number(figure))
                .into(),
        );
    }
    let resources = [
        Some(name.variants.len() as u32),
        kernel.vgprs,
        kernel.agprs,
        kernel.sgprs,
        kernel.vgpr_spills,
        kernel.workgroup_size,
        kernel.lds_bytes,
        kernel.scratch_bytes,
        kernel.occupancy,
        kernel.max_occupancy,
    ];
    resources
        .into_iter()
        .for_each(|figure| lines.cell(figure.into()));
    lines.cell(kernel.limiter.as_deref().into());
    for counter in counters {
        lines.cell(
            kernel
                .counters
                .get(*counter)
                .copied()
                .map(Cell::Real)
                .into(),
        );
    }
    lines.cell(kernel.sgpr_spills.into());
    lines.cell(kernel.short_name.as_str().into());
    lines.cell(Cell::Text(kernel.family.into()));
    lines.cell(kernel.limits.main().map(<&str>::from).into());
    lines.end_row();
}
