//! A point of a time series: the values that a GPU had in one stretch of time.

use shard::NodeId;

use super::process::ProcessContext;
use crate::agents::Device;
use crate::counter_values::Measurement;
use crate::pc_samples::{PcSample, PcTables};

/// What was sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Series {
    /// `--pmc-interval`: what a whole GPU counted.
    Counters,
    /// `--power`: the [`Sensor`](crate::Sensor)s of a GPU, which its partitions share.
    Power,
}

impl Series {
    /// The series' category in rocpd. In lower case, it is the key of its list in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Counters => "COUNTER_SAMPLES",
            Self::Power => "POWER_SAMPLES",
        }
    }
}

pub struct Sample<'a> {
    /// The process that took the sample, which need not be the one whose kernels ran.
    pub process: &'a ProcessContext<'a>,
    pub series: Series,
    pub node: NodeId,
    pub start: u64,
    pub end: u64,
    /// Counters are sorted by name, and sensors by column.
    pub values: &'a [Measurement<'a>],
}

impl<'a> Sample<'a> {
    /// Each value that is defined, as a number.
    pub fn reals(&self) -> impl Iterator<Item = (&'a Measurement<'a>, f64)> + use<'a> {
        self.values
            .iter()
            .filter_map(|measured| Some((measured, measured.value.real()?)))
    }
}

/// Some PC samples of one GPU, all taken by one method. There is at least one.
#[derive(Clone, Copy)]
pub struct PcSamples<'a> {
    pub process: &'a ProcessContext<'a>,
    pub gpu: Option<&'a Device>,
    pub tables: &'a PcTables,
    pub samples: &'a [PcSample],
}

impl PcSamples<'_> {
    pub fn are_stochastic(&self) -> bool {
        self.samples
            .first()
            .is_some_and(|sample| sample.state.is_some())
    }
}
