//! The kernels, from the longest down, as many as a page can hold.

use serde_json::{Value, json};

use super::budget::{Budget, bytes_in_page};
use super::occupancy_curves::OccupancyCurves;
use crate::metrics::{GridMetrics, KernelMetrics};

const MOST_BYTES: usize = 8 << 20;
const MOST_SITES: usize = 8;
const MOST_GRIDS: usize = 16;
/// The characters of a full name: for the longest kernels, and for the others.
const NAMED_IN_FULL: usize = 300;
const LONGEST_NAMES: [usize; 2] = [8192, 256];
/// The keys of the report's JSON that the page does not show.
const UNSHOWN: [&str; 7] = [
    "variant",
    "code_hash",
    "min_ns",
    "max_ns",
    "stddev_ns",
    "family",
    "workgroup_size",
];

#[derive(Default)]
pub struct Kernels {
    pub entries: Vec<Value>,
    pub curves: OccupancyCurves,
}

impl Kernels {
    pub fn new(all: &[KernelMetrics], budget: Budget) -> Self {
        let mut kernels = Self::default();
        let mut bytes = 0;
        for (place, kernel) in all.iter().enumerate() {
            let mut entry = entry(kernel, LONGEST_NAMES[usize::from(place >= NAMED_IN_FULL)]);
            entry["curves"] = json!(
                kernel
                    .needs
                    .and_then(|needs| kernels.curves.index_of(needs))
            );
            drop_unknowns(&mut entry);
            bytes += bytes_in_page(&entry.to_string());
            if bytes > budget.of(MOST_BYTES) {
                break;
            }
            kernels.entries.push(entry);
        }
        kernels
    }
}

fn entry(kernel: &KernelMetrics, longest_name: usize) -> Value {
    let mut entry = json!(kernel);
    UNSHOWN.into_iter().for_each(|key| entry[key] = Value::Null);
    if let Some((end, _)) = kernel.name.char_indices().nth(longest_name) {
        entry["name"] = format!("{}…", &kernel.name[..end]).into();
    }
    entry["family_label"] = kernel.family.label().into();
    entry["limit_label"] = kernel.limits.label().into();
    entry["limit_phrase"] = kernel.limits.main_phrase().into();
    entry["grid_count"] = kernel.grids.len().into();
    entry["site_count"] = kernel.launch_sites.len().into();
    entry["launch_sites"] = json!(kernel.launch_sites[..kernel.launch_sites.len().min(MOST_SITES)]);
    entry["grids"] = kernel.grids.iter().take(MOST_GRIDS).map(grid).collect();
    entry
}

fn grid(grid: &GridMetrics) -> Value {
    json!({
        "workgroups": grid.workgroups,
        "workgroup_size": grid.workgroup_size,
        "calls": grid.calls,
        "total_ns": grid.total_ns,
        "min_ns": grid.min_ns,
        "max_ns": grid.max_ns,
        "limit_label": grid.limits.as_ref().and_then(|limits| limits.label()),
    })
}

fn drop_unknowns(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_unknowns);
        }
        Value::Array(elements) => elements.iter_mut().for_each(drop_unknowns),
        _ => {}
    }
}
