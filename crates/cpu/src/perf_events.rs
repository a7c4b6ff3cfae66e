//! The perf events that `--cpu-event` takes, by the names that `perf list` gives them.

use perf_event_open_sys::bindings as sys;
use strum::VariantNames;

const RAW_EVENT_PERIOD: u64 = 1_000_000;

#[derive(Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum NamedEvent {
    PageFaults,
    MinorFaults,
    MajorFaults,
    Cycles,
    Instructions,
    CacheReferences,
    CacheMisses,
    Branches,
    BranchMisses,
    StalledCyclesFrontend,
    StalledCyclesBackend,
}

/// What selects an event in `perf_event_attr`, and how many occurrences a sample stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PerfEvent {
    pub event_type: u32,
    pub config: u64,
    pub period: u64,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EventError {
    #[error("the events are {}, and raw ones such as r01c2", NamedEvent::VARIANTS.join(", "))]
    UnknownName,
    #[error("after the / comes the number of events for each sample")]
    BadPeriod,
}

impl PerfEvent {
    pub fn cpu_clock(period_ns: u64) -> Self {
        Self::software(sys::PERF_COUNT_SW_CPU_CLOCK, period_ns)
    }

    /// A named event, or a raw one such as `r01c2`. The period gives at most about a thousand
    /// samples a second.
    pub fn find(name: &str) -> Option<Self> {
        use NamedEvent::*;
        let Ok(named) = name.parse() else {
            return Some(Self {
                event_type: sys::PERF_TYPE_RAW,
                config: u64::from_str_radix(name.strip_prefix('r')?, 16).ok()?,
                period: RAW_EVENT_PERIOD,
            });
        };
        Some(match named {
            PageFaults => Self::software(sys::PERF_COUNT_SW_PAGE_FAULTS, 1000),
            MinorFaults => Self::software(sys::PERF_COUNT_SW_PAGE_FAULTS_MIN, 1000),
            MajorFaults => Self::software(sys::PERF_COUNT_SW_PAGE_FAULTS_MAJ, 10),
            Cycles => Self::hardware(sys::PERF_COUNT_HW_CPU_CYCLES, 15_000_000),
            Instructions => Self::hardware(sys::PERF_COUNT_HW_INSTRUCTIONS, 20_000_000),
            CacheReferences => Self::hardware(sys::PERF_COUNT_HW_CACHE_REFERENCES, 1_000_000),
            CacheMisses => Self::hardware(sys::PERF_COUNT_HW_CACHE_MISSES, 200_000),
            Branches => Self::hardware(sys::PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 5_000_000),
            BranchMisses => Self::hardware(sys::PERF_COUNT_HW_BRANCH_MISSES, 200_000),
            StalledCyclesFrontend => {
                Self::hardware(sys::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, 5_000_000)
            }
            StalledCyclesBackend => {
                Self::hardware(sys::PERF_COUNT_HW_STALLED_CYCLES_BACKEND, 5_000_000)
            }
        })
    }

    fn software(config: u32, period: u64) -> Self {
        Self {
            event_type: sys::PERF_TYPE_SOFTWARE,
            config: config.into(),
            period,
        }
    }

    fn hardware(config: u32, period: u64) -> Self {
        Self {
            event_type: sys::PERF_TYPE_HARDWARE,
            config: config.into(),
            period,
        }
    }
}

/// Parses `NAME` or `NAME/PERIOD` into the name and the period.
pub fn parse_event(text: &str) -> Result<(String, u64), EventError> {
    let (name, period) = match text.split_once('/') {
        Some((name, period)) => (name, Some(period)),
        None => (text, None),
    };
    let event = PerfEvent::find(name).ok_or(EventError::UnknownName)?;
    let period = match period.map(str::parse::<u32>) {
        None => event.period,
        Some(Ok(period @ 1..)) => period.into(),
        Some(_) => return Err(EventError::BadPeriod),
    };
    Ok((name.to_owned(), period))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers are those of Linux's `perf_event.h`.
    #[test]
    fn names_select_the_kernels_events() {
        for (name, expected) in [
            ("page-faults", (1, 2)),
            ("major-faults", (1, 6)),
            ("cycles", (0, 0)),
            ("branches", (0, 4)),
            ("stalled-cycles-backend", (0, 8)),
            ("r01c2", (4, 0x1c2)),
        ] {
            let event = PerfEvent::find(name).unwrap();
            assert_eq!((event.event_type, event.config), expected, "{name}");
        }
    }

    #[test]
    fn a_period_is_a_positive_number() {
        assert_eq!(parse_event("cycles/500"), Ok(("cycles".into(), 500)));
        for text in ["cycles/0", "cycles/", "cycles/-1", "cycles/1k"] {
            assert_eq!(parse_event(text), Err(EventError::BadPeriod), "{text}");
        }
    }

    #[test]
    fn a_wrong_name_lists_the_right_ones() {
        insta::assert_snapshot!(parse_event("rest/5").unwrap_err());
    }
}
