//! The flags that sample the host's threads.

use clap::Args;
use launch::CpuSampling;

/// A prime, so as not to keep step with timers.
const DEFAULT_FREQUENCY: u32 = 199;

#[derive(Args)]
#[command(next_help_heading = "The host's CPUs")]
pub struct Sampling {
    /// Sample where every thread runs and waits, for flame graphs
    #[arg(long)]
    cpu_sample: bool,
    /// Samples in each second that a thread runs [default: 199]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    cpu_frequency: Option<u32>,
    /// Also sample perf events such as page-faults, cycles or cache-misses, once in each PERIOD of them
    #[arg(long, value_name = "NAME[/PERIOD]", num_args = 1.., value_delimiter = ',', value_parser = cpu::parse_event)]
    cpu_event: Vec<(String, u64)>,
}

impl Sampling {
    /// Each of the flags implies the first.
    pub fn request(&self) -> Option<CpuSampling> {
        let is_wanted =
            self.cpu_sample || self.cpu_frequency.is_some() || !self.cpu_event.is_empty();
        let mut seen = std::collections::HashSet::new();
        let events = self
            .cpu_event
            .iter()
            .filter(|(name, _)| seen.insert(name))
            .cloned()
            .collect();
        is_wanted.then_some(CpuSampling {
            frequency: self.cpu_frequency.unwrap_or(DEFAULT_FREQUENCY),
            events,
        })
    }
}
