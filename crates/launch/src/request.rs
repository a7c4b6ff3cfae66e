//! What each process is to record. Its shard holds a copy, so that it can be merged with nothing else at hand.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use codeobj::NameStyle;
use serde::{Deserialize, Serialize};
use shard::{Backend, CounterEvent, DispatchId, Domain};

use crate::periods::Period;
use crate::rank_variables::RankSet;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub kernel_trace: bool,
    pub domains: BTreeSet<Domain>,
    /// Whether a dispatch is named for the ROCTx range that it is launched in.
    pub renames_kernels: bool,
    pub window: Window,
    /// The names of the counters in files, in the order that they were asked for.
    pub counters: Vec<String>,
    /// The first that fits a GPU is its own.
    pub targets: Vec<Target>,
    /// How many of a kernel's dispatches each group of events has in its turn, if they take turns.
    pub turn: Option<u64>,
    pub selection: Selection,
    pub pass: Pass,
    /// `None` leaves the choice to each process.
    pub backend: Option<Backend>,
    /// The ranks to record. `None` is all.
    pub ranks: Option<RankSet>,
    /// The most bytes that a shard may have.
    pub max_size: Option<u64>,
    pub cpu: Option<CpuSampling>,
    pub device: Option<DeviceSampling>,
    /// Whether commands are recorded without their arguments.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hides_arguments: bool,
}

/// Counters that are read for the whole GPU at intervals, in place of those for each dispatch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceSampling {
    /// In nanoseconds.
    pub interval: u64,
    pub counters: Vec<String>,
    /// Each has at most one group.
    pub targets: Vec<Target>,
}

/// What the launcher samples of the application's threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CpuSampling {
    /// Samples in each second that a thread runs.
    pub frequency: u32,
    /// Other perf events, each with the number of them that one sample stands for.
    pub events: Vec<(String, u64)>,
}

impl CpuSampling {
    /// In nanoseconds.
    pub fn period(&self) -> u64 {
        1_000_000_000 / u64::from(self.frequency.max(1))
    }
}

/// When to record. All that are set must agree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    /// Only from `roctxProfilerResume` to `roctxProfilerPause`.
    pub selected_regions: bool,
    /// Whether those nest.
    pub counts_regions: bool,
    pub periods: Vec<Period>,
    /// Not until `rocprof-rs control start`.
    pub starts_paused: bool,
}

/// Which run of the application this is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pass {
    /// From 0, through all of the invocation's launches.
    pub index: usize,
    /// How many are to follow in this launch.
    pub later: usize,
    /// Whether the invocation has others, with whose dispatches this one's may be joined.
    pub has_others: bool,
}

/// The counters on one kind of GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub arch: String,
    /// The GPU's index, if it is only for that one.
    pub device: Option<u32>,
    /// Each fits the hardware at once. With none, the GPU is only traced.
    pub groups: Vec<Vec<CounterEvent>>,
    /// Each counter's expression in the names of events, those of other passes too, and of agent constants.
    pub formulas: BTreeMap<String, String>,
}

impl Target {
    /// The first that fits a GPU.
    pub fn find<'a>(all: &'a [Self], arch: &str, device: u32) -> Option<&'a Self> {
        all.iter()
            .find(|target| target.arch == arch && target.device.is_none_or(|only| only == device))
    }
}

/// Which dispatches are counted. One must pass every test that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// A kernel's name must match each of these, and none of those to `exclude`.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// It must have one of these in it.
    pub kernels: Vec<String>,
    pub names: NameStyle,
    /// Among the recorded dispatches of one loaded copy of a kernel, and so on one GPU, from 1.
    pub iterations: Vec<RangeInclusive<u64>>,
    /// Among all of a process's dispatches, from 1.
    pub dispatches: Option<RangeInclusive<u64>>,
    /// A ROCTx range that it is launched in must match this.
    pub range: Option<String>,
}

impl Selection {
    /// Whether any test goes by a kernel's name.
    pub fn tests_names(&self) -> bool {
        !(self.include.is_empty() && self.exclude.is_empty() && self.kernels.is_empty())
    }

    pub fn has_iteration(&self, iteration: u64) -> bool {
        self.iterations.is_empty() || self.iterations.iter().any(|it| it.contains(&iteration))
    }

    pub fn has_dispatch(&self, dispatch: DispatchId) -> bool {
        self.dispatches
            .as_ref()
            .is_none_or(|range| range.contains(&dispatch.0))
    }
}

impl Request {
    pub fn as_recorded(&self, command: Vec<String>) -> Vec<String> {
        if self.hides_arguments {
            crate::settings::without_arguments(&command)
        } else {
            command
        }
    }

    /// It is stored as JSON, to which later versions can add.
    pub fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn decode(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn records_dispatches(&self) -> bool {
        self.kernel_trace || !self.counters.is_empty() || self.domains.is_empty()
    }

    /// Whether anything is asked for that a queue which is not followed would keep from the recording.
    pub fn needs_queues(&self) -> bool {
        self.records_dispatches() || self.device.is_some()
    }

    /// Why the request calls for the `sdk` backend, if it does. A runtime that is newer than any known does too.
    pub fn reason_for_sdk(&self) -> Option<&'static str> {
        let only_in_sdk = [Domain::Rccl, Domain::RocDecode, Domain::RocJpeg];
        match self.backend {
            Some(Backend::Hsa) => None,
            Some(Backend::Sdk) => Some("--backend asked for it"),
            None if !self.counters.is_empty() => {
                Some("dispatches are counted, and there AMD's own code is the safer way")
            }
            None if only_in_sdk
                .iter()
                .any(|domain| self.domains.contains(domain)) =>
            {
                Some("only it can trace RCCL, rocDecode and rocJPEG")
            }
            None => None,
        }
    }

    pub fn target(&self, arch: &str, device: u32) -> Option<&Target> {
        Target::find(&self.targets, arch, device)
    }

    pub fn wants(&self, rank: u32) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank))
    }
}
