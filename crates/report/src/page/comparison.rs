//! The page of two runs.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::budget::Budget;
use super::document::document;
use super::run::ShownRun;
use crate::diff::{Change, Diff};
use crate::metrics::KernelMetrics;

/// The place in the page's list of each kernel that is in it, by its index in the profile.
fn places(run: ShownRun, data: &Value) -> HashMap<usize, usize> {
    let shown = data["kernels"].as_array().map_or(0, Vec::len);
    let kernels = run.report.metrics.kernels.iter().take(shown);
    kernels
        .enumerate()
        .map(|(place, kernel)| (kernel.index, place))
        .collect()
}

pub fn diff_page(before: ShownRun, after: ShownRun, diff: &Diff) -> String {
    let [old, new] = [before, after].map(|run| run.data(Budget::HALF_PAGE));
    let [old_places, new_places] = [places(before, &old), places(after, &new)];
    // A change is left out if the page has no room for a side that it has.
    let place = |places: &HashMap<usize, usize>, side: Option<&KernelMetrics>| {
        side.map_or(Some(None), |kernel| {
            places.get(&kernel.index).copied().map(Some)
        })
    };
    let entry = |change: &Change| {
        Some(json!({
            "before": place(&old_places, change.before)?,
            "after": place(&new_places, change.after)?,
            "verdict": change.verdict,
            "percent": change.percent,
            "total_ns": change.total_change() as f64,
            "is_renamed": change.is_renamed,
        }))
    };
    let changes = Vec::from_iter(diff.kernels.iter().filter_map(entry));
    let of_kernels = json!({
        "label": "Kernel time",
        "before_ns": diff.before_ns,
        "after_ns": diff.after_ns,
        "change_percent": diff.percent,
    });
    let others = diff.times.iter().map(|time| {
        let mut entry = json!(time);
        entry["label"] = time.label.into();
        entry
    });
    let mut names = [before.name(), after.name()];
    if names[0] == names[1] {
        names = [before, after].map(|run| run.path.display().to_string());
    }
    document(&json!({
        "title": format!("From {} to {}", names[0], names[1]),
        "about": "A comparison of two runs by rocprof-rs",
        "verdict": diff.sentence(),
        "notes": diff.notes,
        "energy": diff.energy,
        "times": Vec::from_iter([of_kernels].into_iter().chain(others)),
        "changes_left_out": diff.kernels.len() - changes.len(),
        "changes": changes,
        "before": old,
        "after": new,
    }))
}
