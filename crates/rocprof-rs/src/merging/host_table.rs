//! Where the host's threads ran and waited, for a run's summary and for `report`.

use recording::NamedTime;
use report::CpuMetrics;
use report::units::{duration, percent};

use crate::terminal::table::{self, counted};

const SHOWN_FUNCTIONS: usize = 5;
const SHOWN_WAITS: usize = 3;

pub fn render(host: &CpuMetrics, width: usize) -> String {
    let mut text = format!(
        "{} of {}: {} on CPUs, {} off them. {}, {} truncated; {} lost\n",
        counted(host.threads, "thread", "threads"),
        counted(host.processes, "process", "processes"),
        duration(host.on_cpu_ns as f64),
        duration(host.off_cpu_ns as f64),
        counted(host.tally.stacks, "stack", "stacks"),
        host.tally.truncated,
        host.tally.lost,
    );
    let functions = &host.functions[..host.functions.len().min(SHOWN_FUNCTIONS)];
    let waits = &host.waits[..host.waits.len().min(SHOWN_WAITS)];
    text += &shares(
        ["On CPU", "Share", "Function"],
        functions,
        host.on_cpu_ns,
        width,
    );
    text += &shares(
        ["Off CPU", "Share", "Waiting in"],
        waits,
        host.off_cpu_ns,
        width,
    );
    text
}

/// A table of times with their shares of `whole_ns`, or nothing if there are none.
fn shares(header: [&str; 3], times: &[NamedTime], whole_ns: u64, width: usize) -> String {
    if times.is_empty() {
        return String::new();
    }
    let row = |time: &NamedTime| {
        let nanoseconds = time.total_ns as f64;
        vec![duration(nanoseconds), percent(nanoseconds, whole_ns as f64)]
    };
    let name =
        |index: usize, room| console::truncate_str(&times[index].name, room, "...").into_owned();
    let rows = times.iter().map(row).collect();
    format!("\n{}", table::with_names(&header, rows, width, name))
}
