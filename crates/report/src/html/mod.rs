//! `report --html`: one page that needs nothing else.

mod charts;
mod series;
mod thread_boxes;
mod threads;
mod timeline;

use serde_json::{Value, json};
use threads::Threads;
use timeline::Timeline;

use crate::{Profile, Report};

/// With these limits and those of the other parts, a page stays under 20 MB.
const MOST_KERNEL_BYTES: usize = 3 << 20;
const CHARTED_KERNELS: usize = 300;
const LONGEST_NAME: usize = 8192;
const MOST_NOTES: usize = 50;
const SHORT_NAME: usize = 56;

const SCRIPTS: [&str; 6] = [
    include_str!("common.js"),
    include_str!("kernels.js"),
    include_str!("threads.js"),
    include_str!("timeline.js"),
    include_str!("flames.js"),
    include_str!("overview.js"),
];

/// The most that each may have for all to fit. What short ones do not need goes to the long ones.
fn fair_share(sizes: impl Iterator<Item = usize>, most: usize) -> usize {
    let mut sizes: Vec<usize> = sizes.collect();
    sizes.sort_unstable();
    let (mut left, mut allowed) = (most, most);
    for (index, size) in sizes.iter().enumerate() {
        allowed = left / (sizes.len() - index);
        left -= allowed.min(*size);
    }
    allowed
}

/// Of JSON, once its `<` are escaped.
fn bytes_in_page(text: &str) -> usize {
    text.len() + 5 * text.matches('<').count()
}

pub fn page(profile: &Profile, report: &Report) -> String {
    let mut bytes = 0;
    let kernels = report.kernels.iter().enumerate().map(|(index, kernel)| {
        let mut entry = json!(kernel);
        entry["name"] = kernel
            .name
            .chars()
            .take(LONGEST_NAME)
            .collect::<String>()
            .into();
        entry["short"] = kernel.short_name(SHORT_NAME).into();
        entry["histogram"] = Value::Null;
        let size = bytes_in_page(&entry.to_string());
        entry["charts"] = if index < CHARTED_KERNELS {
            charts::of_kernel(kernel)
        } else {
            Vec::new()
        }
        .into();
        (size, entry)
    });
    let kernels = kernels.take_while(|(size, _)| {
        bytes += size;
        bytes <= MOST_KERNEL_BYTES
    });
    let timeline = Timeline::new(profile);
    let data = json!({
        // Arguments may hold secrets, and a page is what people send around.
        "command": launch::without_arguments(&report.command).concat().chars().take(LONGEST_NAME).collect::<String>(),
        "dispatches": report.dispatches,
        "kernel_time_ns": report.kernel_time_ns,
        "kernel_count": report.kernels.len(),
        "kernels": kernels.map(|(_, entry)| entry).collect::<Value>(),
        "gpus": report.gpus,
        "copies": report.copies,
        "ranks": report.ranks,
        "findings": report.findings,
        "notes": report.notes.iter().take(MOST_NOTES).collect::<Vec<_>>(),
        "counted": series::Charts::new(profile, timeline.origin),
        "host": report.host,
        "sampled": Threads::new(&profile.hosts, timeline.origin, profile.has_pauses),
        "timeline": timeline,
    });
    // Inside a script element, only `<` can begin anything. The data goes in last, so nothing in it is replaced.
    let page = include_str!("page.html")
        .replace("/*STYLE*/", include_str!("page.css"))
        .replace("/*SCRIPT*/", &SCRIPTS.concat());
    page.replacen("\"DATA\"", &data.to_string().replace('<', "\\u003c"), 1)
}
