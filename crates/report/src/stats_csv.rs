//! `report --format csv`: rocprofv3's statistics by name, then what else is known of each name's longest variant.

use std::collections::{BTreeMap, BTreeSet};

use export::{Cell, Lines, STATS_COLUMNS, Stat};

use crate::{KernelReport, Report};

#[rustfmt::skip]
const OURS: [&str; 11] =
    ["Variants", "VGPRs", "AGPRs", "SGPRs", "VGPR_Spills", "Workgroup_Size", "LDS_Bytes", "Scratch_Bytes", "Occupancy", "Max_Occupancy", "Limiter"];

pub fn stats_csv(report: &Report, is_raw: bool) -> Lines {
    let mut by_name: BTreeMap<&str, Vec<&KernelReport>> = BTreeMap::new();
    report
        .kernels
        .iter()
        .for_each(|kernel| by_name.entry(&kernel.name).or_default().push(kernel));
    let mut names: Vec<(Stat, Vec<&KernelReport>)> = by_name
        .into_values()
        .map(|variants| (Stat::of_all(variants.iter().map(|it| &it.stat)), variants))
        .collect();
    names.sort_by_key(|(stat, _)| std::cmp::Reverse(stat.sum));
    let all = Stat::of_all(names.iter().map(|(stat, _)| stat));
    let counters: BTreeSet<&str> = report
        .kernels
        .iter()
        .flat_map(|kernel| kernel.counters.keys())
        .map(String::as_str)
        .collect();
    let mut lines = Lines::new(is_raw);
    let columns = STATS_COLUMNS
        .into_iter()
        .chain(OURS)
        .chain(counters.iter().copied());
    lines.row(columns.chain(["SGPR_Spills"]).map(Cell::Text));
    for (stat, variants) in &names {
        let (kernel, times) = (variants[0], stat.figures(&all));
        let first = [
            kernel.name.as_str().into(),
            variants.iter().map(|it| it.calls).sum::<u64>().into(),
        ];
        let figures = [
            Some(variants.len() as u32),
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
        let means = counters.iter().map(|name| {
            kernel
                .counters
                .get(*name)
                .map_or(Cell::Empty, |mean| Cell::Real(*mean))
        });
        let times = times.iter().map(|time| {
            if stat.calls > 0 {
                Cell::Number(time)
            } else {
                Cell::Empty
            }
        });
        lines.row(
            first
                .into_iter()
                .chain(times)
                .chain(figures.map(Cell::from))
                .chain([kernel.limiter.as_deref().into()])
                .chain(means)
                .chain([kernel.sgpr_spills.into()]),
        );
    }
    lines
}
