//! Where the host's threads ran and waited, for a run's summary and for `report`.

use console::Term;
use recording::NamedTime;
use report::CpuMetrics;
use report::units::{duration, percent};

use crate::terminal::listing::{self, counted};

const FUNCTIONS: usize = 5;
const WAITS: usize = 3;

pub fn table(host: &CpuMetrics, terminal: &Term) -> String {
    let top = |all: &[NamedTime], count: usize, [time, what]: [&str; 2], whole: u64| {
        let row = |it: &NamedTime| {
            vec![
                duration(it.total_ns as f64),
                percent(it.total_ns as f64, whole as f64),
            ]
        };
        let name = |index: usize, width| {
            console::truncate_str(&all[index].name, width, "...").into_owned()
        };
        let table = listing::with_names(
            &[time, "Share", what],
            all.iter().take(count).map(row).collect(),
            terminal,
            name,
        );
        if all.is_empty() {
            String::new()
        } else {
            format!("\n{table}")
        }
    };
    format!(
        "{} of {}: {} on CPUs, {} off them. {}, {} truncated; {} lost\n{}{}",
        counted(host.threads, "thread", "threads"),
        counted(host.processes, "process", "processes"),
        duration(host.on_cpu_ns as f64),
        duration(host.off_cpu_ns as f64),
        counted(host.tally.stacks, "stack", "stacks"),
        host.tally.truncated,
        host.tally.lost,
        top(
            &host.functions,
            FUNCTIONS,
            ["On CPU", "Function"],
            host.on_cpu_ns
        ),
        top(
            &host.waits,
            WAITS,
            ["Off CPU", "Waiting in"],
            host.off_cpu_ns
        ),
    )
}
