//! `report --html`: one page that needs nothing else.

mod charts;
mod timeline;

use serde_json::{Value, json};

use crate::{Profile, Report};
use timeline::Timeline;

/// With these limits and the timeline's, a page stays under 20 MB.
const MOST_KERNEL_BYTES: usize = 6 << 20;
const CHARTED_KERNELS: usize = 300;
const LONGEST_NAME: usize = 8192;
const MOST_NOTES: usize = 50;
const SHORT_NAME: usize = 56;

const SCRIPTS: [&str; 4] = [
    include_str!("common.js"),
    include_str!("kernels.js"),
    include_str!("timeline.js"),
    include_str!("overview.js"),
];

pub fn page(profile: &Profile, report: &Report) -> String {
    let mut bytes = 0;
    let kernels = report.kernels.iter().enumerate().map(|(index, kernel)| {
        let mut entry = json!(kernel);
        entry["name"] = kernel.name.chars().take(LONGEST_NAME).collect::<String>().into();
        entry["short"] = kernel.short_name(SHORT_NAME).into();
        entry["histogram"] = Value::Null;
        let size = entry.to_string().len();
        entry["charts"] =
            if index < CHARTED_KERNELS { charts::of_kernel(kernel) } else { Vec::new() }.into();
        (size, entry)
    });
    let kernels = kernels.take_while(|(size, _)| {
        bytes += size;
        bytes <= MOST_KERNEL_BYTES
    });
    let data = json!({
        "command": report.command.join(" ").chars().take(LONGEST_NAME).collect::<String>(),
        "dispatches": report.dispatches,
        "kernel_time_ns": report.kernel_time_ns,
        "kernel_count": report.kernels.len(),
        "kernels": kernels.map(|(_, entry)| entry).collect::<Value>(),
        "gpus": report.gpus,
        "copies": report.copies,
        "ranks": report.ranks,
        "findings": report.findings,
        "notes": report.notes.iter().take(MOST_NOTES).collect::<Vec<_>>(),
        "timeline": Timeline::new(profile),
    });
    // Inside a script element, only `<` can begin anything. The data goes in last, so nothing in it is replaced.
    let page = include_str!("page.html")
        .replace("/*STYLE*/", include_str!("page.css"))
        .replace("/*SCRIPT*/", &SCRIPTS.concat());
    page.replacen("\"DATA\"", &data.to_string().replace('<', "\\u003c"), 1)
}
