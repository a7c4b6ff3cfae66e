//! The perf events that `--cpu-event` takes, by perf's own names.

use perf_event_open_sys::bindings as sys;

const HARDWARE: u32 = sys::PERF_TYPE_HARDWARE;
const SOFTWARE: u32 = sys::PERF_TYPE_SOFTWARE;
const RAW_PERIOD: u64 = 1_000_000;

/// Name, type, number, and a period that gives at most about a thousand samples a second.
const KNOWN: [(&str, u32, u32, u64); 11] = [
    (
        "page-faults",
        SOFTWARE,
        sys::PERF_COUNT_SW_PAGE_FAULTS,
        1000,
    ),
    (
        "minor-faults",
        SOFTWARE,
        sys::PERF_COUNT_SW_PAGE_FAULTS_MIN,
        1000,
    ),
    (
        "major-faults",
        SOFTWARE,
        sys::PERF_COUNT_SW_PAGE_FAULTS_MAJ,
        10,
    ),
    (
        "cycles",
        HARDWARE,
        sys::PERF_COUNT_HW_CPU_CYCLES,
        15_000_000,
    ),
    (
        "instructions",
        HARDWARE,
        sys::PERF_COUNT_HW_INSTRUCTIONS,
        20_000_000,
    ),
    (
        "cache-references",
        HARDWARE,
        sys::PERF_COUNT_HW_CACHE_REFERENCES,
        1_000_000,
    ),
    (
        "cache-misses",
        HARDWARE,
        sys::PERF_COUNT_HW_CACHE_MISSES,
        200_000,
    ),
    (
        "branches",
        HARDWARE,
        sys::PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
        5_000_000,
    ),
    (
        "branch-misses",
        HARDWARE,
        sys::PERF_COUNT_HW_BRANCH_MISSES,
        200_000,
    ),
    (
        "stalled-cycles-frontend",
        HARDWARE,
        sys::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
        5_000_000,
    ),
    (
        "stalled-cycles-backend",
        HARDWARE,
        sys::PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
        5_000_000,
    ),
];

/// An event's type, number and default period.
pub fn find(name: &str) -> Option<(u32, u64, u64)> {
    let known = KNOWN.iter().find(|(known, ..)| *known == name);
    let raw = || {
        Some((
            sys::PERF_TYPE_RAW,
            u64::from_str_radix(name.strip_prefix('r')?, 16).ok()?,
            RAW_PERIOD,
        ))
    };
    known
        .map(|(_, kind, number, period)| (*kind, u64::from(*number), *period))
        .or_else(raw)
}

/// Reads `NAME` or `NAME/PERIOD`.
pub fn parse_event(text: &str) -> Result<(String, u64), String> {
    let (name, period) = text
        .split_once('/')
        .map_or((text, None), |(name, period)| (name, Some(period)));
    let (.., default) = find(name).ok_or_else(|| {
        format!(
            "the events are {}, and raw ones such as r01c2",
            KNOWN.map(|(name, ..)| name).join(", ")
        )
    })?;
    let period = period.map_or(Some(default), |period| {
        period.parse::<u32>().ok().map(u64::from)
    });
    let period = period
        .filter(|period| *period > 0)
        .ok_or("after the / comes the number of events for each sample")?;
    Ok((name.to_owned(), period))
}
