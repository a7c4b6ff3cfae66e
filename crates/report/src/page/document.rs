//! The page's data, put together with its style and scripts.

use serde_json::{Value, json};

use super::budget::bytes_in_page;
use super::threads::Threads;
use super::timeline::Timeline;
use super::{charts, series};
use crate::profile::Profile;
use crate::report::Report;

/// With these limits and those of the other parts, a page stays under 20 MB.
const MOST_KERNEL_BYTES: usize = 3 << 20;
const CHARTED_KERNELS: usize = 300;
const LONGEST_NAME: usize = 8192;
const MOST_NOTES: usize = 50;

const SCRIPTS: [&str; 6] = [
    include_str!("common.js"),
    include_str!("kernels.js"),
    include_str!("threads.js"),
    include_str!("timeline.js"),
    include_str!("flames.js"),
    include_str!("overview.js"),
];

pub fn page(profile: &Profile, report: &Report) -> String {
    let mut bytes = 0;
    let kernels = report
        .metrics
        .kernels
        .iter()
        .enumerate()
        .map(|(index, kernel)| {
            let mut entry = json!(kernel);
            entry["name"] = kernel
                .name
                .chars()
                .take(LONGEST_NAME)
                .collect::<String>()
                .into();
            entry["short"] = kernel.short_name.clone().into();
            entry["grids"] = Value::Null;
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
    // Arguments may hold secrets, and a page is what people send around.
    let program = launch::without_arguments(&report.command).concat();
    let data = json!({
        "command": program.chars().take(LONGEST_NAME).collect::<String>(),
        "verdict": report.verdict,
        "dispatches": report.metrics.dispatches,
        "kernel_time_ns": report.metrics.kernel_time_ns,
        "kernel_count": report.metrics.kernels.len(),
        "kernels": kernels.map(|(_, entry)| entry).collect::<Value>(),
        "gpus": report.metrics.gpus,
        "copies": report.metrics.copies,
        "ranks": report.metrics.ranks,
        "findings": report.findings,
        "notes": report.notes.iter().take(MOST_NOTES).collect::<Vec<_>>(),
        "counted": series::Charts::new(profile, timeline.origin),
        "host": report.metrics.host,
        "sampled": Threads::new(&profile.sampled, timeline.origin, profile.summary.has_pauses),
        "timeline": timeline,
    });
    // Inside a script element, only `<` can begin anything. The data goes in last, so nothing in it
    // is replaced.
    let page = include_str!("page.html")
        .replace("/*STYLE*/", include_str!("page.css"))
        .replace("/*SCRIPT*/", &SCRIPTS.concat());
    page.replacen("\"DATA\"", &data.to_string().replace('<', "\\u003c"), 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::made_up::{DISPATCH, MadeUpDispatch, profile};

    #[test]
    fn a_kernel_s_name_stays_text_and_the_arguments_stay_out() {
        let profile = profile(&[MadeUpDispatch {
            name: "</script><img src=x>/*SCRIPT*/",
            ..DISPATCH
        }]);
        let page = page(&profile, &Report::new(&profile));
        assert!(page.contains(r"\u003c/script>\u003cimg src=x>/*SCRIPT*/"));
        assert!(!page.contains("<img src=x>"));
        assert!(page.contains("./app") && !page.contains("secret"));
    }
}
