//! Saying which PC samples are missing, and why there are none.

use shard::{PcDefinition, PcMethod};

use super::filter::Filter;
use crate::notices::{NoticeCode, Notices};
use crate::pc_samples::{PcTables, SampledDispatch};
use crate::shards::{OpenShard, Recording};

/// ROCr holds back up to 65,536 samples, and the GPU up to four fifths of half as many.
const MOST_HELD: &str = "about 92,000";
/// Kernels that ran for this many intervals should have had samples. A cycle is taken for a
/// nanosecond, which it exceeds on no GPU under load.
const FEWEST_INTERVALS: u64 = 50;

/// Of one process.
#[derive(Default)]
pub struct Counts {
    pub of_dispatches: u64,
    pub lost: u64,
    pub invalid: u64,
}

/// States what a process has lost, and adds its counts and settings to the tables.
pub fn check_process(
    open: &OpenShard,
    counts: &Counts,
    tables: &mut PcTables,
    notices: &mut Notices,
) {
    let process = open.shard.describe();
    let definitions = &open.definitions.pc_sampling;
    for definition in definitions {
        let PcDefinition::Started {
            node,
            method,
            interval,
        } = *definition
        else {
            continue;
        };
        tables.settings.insert((method, interval));
        if !definitions.contains(&PcDefinition::Flushed(node)) {
            let text = format!(
                "the last PC samples of {process} are missing, up to {MOST_HELD} on each GPU: ROCr \
                 hands those over only as a process ends in order"
            );
            notices.loss(NoticeCode::PcSamplesNotFlushed, text);
        }
    }
    tables.lost = tables.lost.saturating_add(counts.lost);
    tables.invalid = tables.invalid.saturating_add(counts.invalid);
    if let lost @ 1.. = counts.lost {
        let text = format!(
            "{process} lost at least {lost} PC samples, which came faster than ROCr could take \
             them; raise --pc-sampling-interval"
        );
        notices.loss(NoticeCode::PcSamplesLost, text);
    }
}

/// Of all processes.
#[derive(Default)]
pub struct Outcome {
    dispatches: u64,
    sampled_dispatches: u64,
    sampled_nanoseconds: u64,
    samples: u64,
}

impl Outcome {
    pub fn add(&mut self, dispatches: &[SampledDispatch], counts: &Counts) {
        self.dispatches += dispatches.len() as u64;
        self.samples += counts.of_dispatches;
        for dispatch in dispatches.iter().filter(|it| it.is_sampled) {
            self.sampled_dispatches += 1;
            self.sampled_nanoseconds = self
                .sampled_nanoseconds
                .saturating_add(dispatch.times.end - dispatch.times.start);
        }
    }

    pub fn add_notices(&self, recording: &Recording, tables: &PcTables, notices: &mut Notices) {
        let mut requests = recording.processes.iter().map(|shard| &shard.request);
        let request = requests.find(|request| request.pc_sampling.is_some());
        let is_explained = notices
            .losses
            .values()
            .any(|code| code.starts_with("pc_samples_"));
        let Some(request) =
            request.filter(|_| self.dispatches > 0 && self.samples == 0 && !is_explained)
        else {
            return;
        };
        let filters = Vec::from_iter(Filter::all(&request.selection).iter().map(Filter::spell));
        if self.sampled_dispatches == 0 && !filters.is_empty() {
            let text = format!(
                "there are no PC samples, since no dispatch passes {}",
                filters.join(" and ")
            );
            return notices.loss(NoticeCode::FilterMatchedNothing, text);
        }
        let in_nanoseconds = |&(method, interval): &(PcMethod, u64)| match method {
            PcMethod::HostTrap => interval.saturating_mul(1000),
            PcMethod::Stochastic => interval,
        };
        let interval = tables
            .settings
            .iter()
            .map(in_nanoseconds)
            .max()
            .unwrap_or(0);
        let cause = match self.sampled_nanoseconds / FEWEST_INTERVALS >= interval {
            true => "that is long enough, so the driver or the firmware delivers none",
            false => "run them for longer, or lower --pc-sampling-interval",
        };
        let text = format!(
            "no PC sample fell in the kernels, which ran for {} us; {cause}",
            self.sampled_nanoseconds / 1000
        );
        notices.loss(NoticeCode::NoPcSamples, text);
    }
}
