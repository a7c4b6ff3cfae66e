//! The table of kernels, with a row for each grid where one row would mislead.

use report::units::{counted, duration, percent};
use report::{GridMetrics, KernelMetrics, Metrics};

use super::unshown;
use crate::terminal::table::{self, or_dash};

pub const SHOWN_KERNELS: usize = 10;
const SHOWN_FAMILIES: usize = 5;
const SHOWN_GRIDS: usize = 3;
const SHOWN_GRIDS_CLOSE_UP: usize = 20;
/// Grids get rows of their own if each has this share of the kernel's time or calls, and their
/// means differ by this factor.
const LEAST_GRID_SHARE: f64 = 0.05;
const LEAST_GRID_FACTOR: f64 = 2.0;

const HEADER: [&str; 13] = [
    "Time",
    "Share",
    "Calls",
    "Mean",
    "Grid",
    "VGPR",
    "AGPR",
    "SGPR",
    "Spills V/S",
    "LDS",
    "Scratch",
    "Waves",
    "Kernel",
];

/// The grids of a kernel that get rows.
pub fn grids_shown(kernel: &KernelMetrics, is_close_up: bool) -> Vec<&GridMetrics> {
    if kernel.grids.len() < 2 {
        return Vec::new();
    }
    if is_close_up {
        return kernel.grids.iter().take(SHOWN_GRIDS_CLOSE_UP).collect();
    }
    let is_notable = |grid: &&GridMetrics| {
        grid.total_ns as f64 >= LEAST_GRID_SHARE * kernel.total_ns as f64
            || 2 * grid.calls >= kernel.calls
    };
    let notable = Vec::from_iter(kernel.grids.iter().filter(is_notable).take(SHOWN_GRIDS));
    let means = || notable.iter().map(|grid| grid.mean_ns);
    let differ = means().fold(0.0, f64::max) > LEAST_GRID_FACTOR * means().fold(f64::MAX, f64::min);
    if differ && kernel.percent >= 100.0 * LEAST_GRID_SHARE {
        notable
    } else {
        Vec::new()
    }
}

/// Its workgroups, and their size.
pub fn grid_label(grid: &GridMetrics) -> String {
    let known = grid.workgroups.zip(grid.workgroup_size);
    or_dash(known.map(|(workgroups, size)| format!("{workgroups}x{size}")))
}

pub fn table(metrics: &Metrics, width: usize, is_close_up: bool) -> String {
    let all = &metrics.kernels;
    if all.is_empty() {
        return String::new();
    }
    let mut rows = Vec::new();
    let mut names = Vec::new();
    let mut unshown = unshown::more(all.len(), SHOWN_KERNELS, "kernels");
    for kernel in all.iter().take(SHOWN_KERNELS) {
        rows.push(kernel_cells(kernel));
        names.push(kernel.short_name.clone());
        for grid in grids_shown(kernel, is_close_up) {
            rows.push(grid_cells(grid, metrics.kernel_time_ns));
            names.push("  with this grid".to_owned());
        }
        if is_close_up {
            unshown += &unshown::more(kernel.grids.len(), SHOWN_GRIDS_CLOSE_UP, "grids");
        }
    }
    let table = table::with_names(&HEADER, rows, width, |index, _| names[index].clone());
    format!("{}\n{table}{unshown}", heading(metrics))
}

fn heading(metrics: &Metrics) -> String {
    let mut text = format!(
        "{} of {}",
        counted(metrics.dispatches, "dispatch", "dispatches"),
        counted(metrics.kernels.len() as u64, "kernel", "kernels"),
    );
    let time = metrics.kernel_time_ns as f64;
    if time > 0.0 {
        text += &format!(", {} in all", duration(time));
        let families = metrics.families.iter().take(SHOWN_FAMILIES);
        let shares = families.map(|it| {
            format!(
                "{} {}",
                it.family.label(),
                percent(it.total_ns as f64, time)
            )
        });
        if metrics.families.len() > 1 {
            text += &format!(": {}", Vec::from_iter(shares).join(", "));
        }
    }
    text
}

/// Some files of counters have no times.
fn time_cells(total_ns: u64, whole_ns: f64, calls: u64, mean_ns: f64) -> Vec<String> {
    let if_timed = |cell: String| or_dash((total_ns > 0).then_some(cell));
    vec![
        if_timed(duration(total_ns as f64)),
        if_timed(percent(total_ns as f64, whole_ns)),
        calls.to_string(),
        if_timed(duration(mean_ns)),
    ]
}

fn kernel_cells(kernel: &KernelMetrics) -> Vec<String> {
    let whole_ns = 100.0 * kernel.total_ns as f64 / kernel.percent;
    let mut cells = time_cells(kernel.total_ns, whole_ns, kernel.calls, kernel.mean_ns);
    cells.extend([
        match &kernel.grids[..] {
            [] => or_dash(None::<u64>),
            [only] => grid_label(only),
            several => format!("{} grids", several.len()),
        },
        or_dash(kernel.vgprs),
        or_dash(kernel.agprs),
        or_dash(kernel.sgprs),
        table::pair(kernel.vgpr_spills, kernel.sgpr_spills),
        or_dash(kernel.lds_bytes),
        or_dash(kernel.scratch_bytes),
        table::pair(kernel.occupancy, kernel.max_occupancy),
    ]);
    cells
}

fn grid_cells(grid: &GridMetrics, whole_ns: u64) -> Vec<String> {
    let mut cells = time_cells(grid.total_ns, whole_ns as f64, grid.calls, grid.mean_ns);
    cells.push(grid_label(grid));
    cells.resize(HEADER.len() - 1, String::new());
    cells
}
