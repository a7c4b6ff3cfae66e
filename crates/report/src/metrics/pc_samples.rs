//! Where each kernel's waves are, by source line and by instruction.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use recording::PcTally;
use recording::assembly::SourcePlace;
use recording::pc_samples::{PcTables, StallReason};
use serde::Serialize;

use super::kernels::KernelMetrics;
use super::stalls;
use crate::profile::Profile;

const UNNAMED: &str = "kernels that the input does not name";

#[derive(Serialize)]
pub struct PcMetrics {
    #[serde(flatten)]
    pub all: Waves,
    /// These two are not among the samples.
    pub lost: u64,
    pub invalid: u64,
    /// From the most samples down, as are their lines and instructions.
    pub kernels: Vec<SampledKernel>,
}

/// Some samples.
#[derive(Serialize)]
pub struct Waves {
    pub samples: u64,
    /// Only stochastic samples tell this and the stalls.
    pub issued: Option<u64>,
    pub stalls: BTreeMap<String, u64>,
    /// The mean number of active lanes.
    pub lanes: Option<f64>,
    /// What the most of them do, as in `waits for the load on line 41`, and how many do that.
    pub mostly: Option<String>,
    pub mostly_samples: u64,
}

#[derive(Serialize)]
pub struct SampledKernel {
    /// Its place among the report's kernels.
    pub kernel: Option<usize>,
    pub name: String,
    #[serde(flatten)]
    pub waves: Waves,
    pub lines: Vec<SampledLine>,
    pub instructions: Vec<SampledInstruction>,
}

#[derive(Serialize)]
pub struct SampledLine {
    pub file: String,
    pub line: u32,
    pub source: Option<String>,
    #[serde(flatten)]
    pub waves: Waves,
    #[serde(skip)]
    pub short_place: String,
}

#[derive(Serialize)]
pub struct SampledInstruction {
    pub text: String,
    pub address: Option<u64>,
    /// Of the user's own frame.
    pub file: Option<String>,
    pub line: Option<u32>,
    #[serde(flatten)]
    pub waves: Waves,
    /// Its place in the tables.
    #[serde(skip)]
    pub(crate) index: usize,
}

#[derive(Default)]
struct Sum {
    tally: PcTally,
    activities: BTreeMap<String, u64>,
}

impl Sum {
    fn add(&mut self, more: &Self) {
        self.tally += &more.tally;
        for (words, samples) in &more.activities {
            *self.activities.entry(words.clone()).or_default() += samples;
        }
    }

    fn waves(&self) -> Waves {
        let tally = &self.tally;
        let stalls = StallReason::ALL
            .iter()
            .zip(tally.stalls)
            .filter(|(_, samples)| *samples > 0);
        let mostly = self.activities.iter().max_by_key(|(_, samples)| **samples);
        Waves {
            samples: tally.samples,
            issued: (tally.with_state() > 0).then_some(tally.issued),
            stalls: stalls
                .map(|(reason, samples)| (reason.name().to_lowercase(), samples))
                .collect(),
            lanes: (tally.with_lanes > 0).then(|| tally.lanes as f64 / tally.with_lanes as f64),
            mostly: mostly.map(|(words, _)| words.clone()),
            mostly_samples: mostly.map_or(0, |(_, samples)| *samples),
        }
    }
}

impl PcMetrics {
    /// `None` without samples.
    pub(super) fn new(profile: &Profile, kernels: &[KernelMetrics]) -> Option<Self> {
        let (tables, totals) = (&profile.summary.pc_tables, &profile.summary.totals);
        let mut by_kernel: BTreeMap<Option<u32>, BTreeMap<usize, &PcTally>> = BTreeMap::new();
        for ((kernel, instruction), tally) in &totals.pc.tallies {
            by_kernel
                .entry(*kernel)
                .or_default()
                .insert(*instruction as usize, tally);
        }
        let places = BTreeMap::from_iter(
            kernels
                .iter()
                .enumerate()
                .map(|(place, it)| (it.index, place)),
        );
        let mut all = Sum::default();
        let of_kernel = |(kernel, tallies): (Option<u32>, _)| {
            let named = kernel.map(|index| &tables.kernels[index as usize]);
            let index = named.and_then(|it| totals.kernels.index_of(it.id, it.label.as_deref()));
            let place = index.and_then(|index| places.get(&index).copied());
            let name = place
                .map(|place| &kernels[place].short_name)
                .or(named.map(|it| &it.name));
            SampledKernel::new(
                tables,
                place,
                name.map_or(UNNAMED, String::as_str),
                tallies,
                &mut all,
            )
        };
        let mut kernels = Vec::from_iter(by_kernel.into_iter().map(of_kernel));
        kernels.sort_by_key(|kernel| Reverse(kernel.waves.samples));
        (!kernels.is_empty()).then(|| Self {
            all: all.waves(),
            lost: tables.lost,
            invalid: tables.invalid,
            kernels,
        })
    }
}

impl SampledKernel {
    fn new(
        tables: &PcTables,
        kernel: Option<usize>,
        name: &str,
        tallies: BTreeMap<usize, &PcTally>,
        all: &mut Sum,
    ) -> Self {
        let mut whole = Sum::default();
        let mut by_line: BTreeMap<&SourcePlace, Sum> = BTreeMap::new();
        let mut instructions = Vec::new();
        for (index, tally) in tallies {
            let mut sum = Sum {
                tally: *tally,
                ..Sum::default()
            };
            for (words, samples) in stalls::activities(tables, index, tally) {
                *sum.activities.entry(words).or_default() += samples;
            }
            let instruction = &tables.instructions[index];
            let place = instruction.own_line.as_ref();
            whole.add(&sum);
            if let Some(place) = place {
                by_line.entry(place).or_default().add(&sum);
            }
            instructions.push(SampledInstruction {
                text: instruction.text.clone(),
                address: instruction.address,
                file: place.map(|it| it.file.to_string()),
                line: place.map(|it| it.line),
                waves: sum.waves(),
                index,
            });
        }
        all.add(&whole);
        let line = |(place, sum): (&SourcePlace, Sum)| SampledLine {
            file: place.file.to_string(),
            line: place.line,
            source: tables
                .sources
                .get(&*place.file)
                .and_then(|it| it.get(&place.line))
                .cloned(),
            waves: sum.waves(),
            short_place: place.short(),
        };
        let mut lines = Vec::from_iter(by_line.into_iter().map(line));
        lines.sort_by_key(|line| Reverse(line.waves.samples));
        instructions.sort_by_key(|instruction| Reverse(instruction.waves.samples));
        Self {
            kernel,
            name: name.to_owned(),
            waves: whole.waves(),
            lines,
            instructions,
        }
    }

    /// The line with the most samples, or else the instruction.
    pub fn hottest(&self) -> (&str, &Waves) {
        match self.lines.first() {
            Some(line) => (&line.short_place, &line.waves),
            None => (&self.instructions[0].text, &self.instructions[0].waves),
        }
    }
}
