//! The figures of each kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use codeobj::Needs;
use names::Family;
use recording::{BUCKETS_PER_DOUBLING, Durations};
use serde::Serialize;

use super::counters::CounterSource;
use super::grids::{self, GridMetrics, Spreads};
use super::sources::SiteMetrics;
use crate::limits::Limits;
use crate::profile::Profile;

/// A kernel: one name with one code. Its shape is the one that took the most time.
#[derive(Clone, Serialize)]
pub struct KernelMetrics {
    pub name: String,
    /// From 1, if several kernels have this name.
    pub variant: Option<usize>,
    pub code_hash: Option<String>,
    pub calls: u64,
    pub total_ns: u64,
    pub mean_ns: f64,
    pub min_ns: u64,
    pub max_ns: u64,
    pub stddev_ns: f64,
    pub percent: f64,
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub sgprs: Option<u32>,
    /// If not, the registers are those that were allocated.
    pub registers_are_exact: bool,
    pub vgpr_spills: Option<u32>,
    pub sgpr_spills: Option<u32>,
    /// These three are not known from statistics alone.
    pub workgroup_size: Option<u32>,
    pub lds_bytes: Option<u32>,
    pub scratch_bytes: Option<u32>,
    pub occupancy: Option<u32>,
    pub max_occupancy: Option<u32>,
    pub limiter: Option<String>,
    pub next_step: Option<String>,
    /// Means per counted call.
    pub counters: BTreeMap<String, f64>,
    /// Each bucket's least time, and its calls.
    pub histogram: Vec<(u64, u64)>,
    /// No two kernels have the same.
    pub short_name: String,
    pub family: Family,
    pub limits: Limits,
    /// From the longest total down.
    pub grids: Vec<GridMetrics>,
    /// Likewise. It is empty without launch stacks.
    pub launch_sites: Vec<SiteMetrics>,
    #[serde(skip)]
    pub durations: Durations,
    #[serde(skip)]
    pub(crate) needs: Option<Needs>,
    /// The kernel's place in the profile.
    #[serde(skip)]
    pub(crate) index: usize,
}

impl KernelMetrics {
    /// From the longest total down.
    pub(super) fn of_all(profile: &Profile) -> Vec<Self> {
        let totals = profile.kernels();
        let all = Durations::of_all(totals.iter().map(|total| &total.durations));
        let counters = CounterSource::of(profile);
        let spreads = grids::spreads(profile);
        let new = |index| Self::new(profile, index, &all, &counters, &spreads);
        let mut kernels = Vec::from_iter((0..totals.len()).map(new));
        kernels.sort_by_key(|kernel| Reverse(kernel.total_ns));
        kernels
    }

    fn new<'a>(
        profile: &'a Profile,
        index: usize,
        all: &Durations,
        counters: &CounterSource<'a>,
        spreads: &Spreads,
    ) -> Self {
        let total = &profile.kernels()[index];
        let naming = &profile.naming[index];
        let called = total.grids.iter().filter(|(_, grid)| grid.calls() > 0);
        let mut grids = Vec::from_iter(called.map(|(shape, grid)| {
            let spread = spreads.get(&(index, *shape)).copied();
            GridMetrics::new(*shape, grid, spread.unwrap_or_default())
        }));
        GridMetrics::sort(&mut grids);
        let kernel = &total.kernel;
        let durations = total.durations;
        let shape = total.main_shape();
        let (workgroup_size, lds_bytes) = shape.unzip();
        let registers = kernel.exact_registers();
        let needs = shape.and_then(|(workgroup, lds_bytes)| kernel.needs(workgroup, lds_bytes));
        let occupancy = needs.and_then(|needs| needs.occupancy());
        let least_time = |bucket: u32| (f64::from(bucket) / BUCKETS_PER_DOUBLING).exp2() as u64;
        let buckets = total.histogram.iter();
        Self {
            name: kernel.name.clone(),
            variant: naming.variant,
            code_hash: (kernel.code_hash != 0).then(|| format!("{:016x}", kernel.code_hash)),
            calls: total.calls(),
            total_ns: durations.sum,
            mean_ns: durations.mean(),
            min_ns: durations.min,
            max_ns: durations.max,
            stddev_ns: durations.deviation(),
            percent: durations.percent_of(all),
            vgprs: registers.map(|registers| registers.vgprs),
            agprs: registers.map(|registers| registers.agprs),
            sgprs: registers.map(|registers| registers.sgprs),
            registers_are_exact: kernel.metadata.is_some(),
            vgpr_spills: kernel.metadata.map(|metadata| metadata.vgpr_spills),
            sgpr_spills: kernel.metadata.map(|metadata| metadata.sgpr_spills),
            workgroup_size,
            lds_bytes,
            scratch_bytes: total.scratch_bytes(),
            occupancy: occupancy.as_ref().map(|occupancy| occupancy.waves),
            max_occupancy: occupancy.as_ref().map(|occupancy| occupancy.most),
            limiter: occupancy.as_ref().map(|occupancy| occupancy.limiter()),
            next_step: occupancy.and_then(|occupancy| occupancy.next_step),
            counters: counters.means(total),
            histogram: buckets
                .map(|(bucket, calls)| (least_time(*bucket), *calls))
                .collect(),
            short_name: naming.short_name.clone(),
            family: naming.family,
            limits: counters.limits(total, &mut grids),
            grids,
            launch_sites: Vec::new(),
            durations,
            needs,
            index,
        }
    }

    /// A counter's mean, under its own name or that of its sum over all instances.
    pub(crate) fn counter(&self, name: &str) -> Option<f64> {
        self.counters
            .get(name)
            .or_else(|| self.counters.get(&format!("{name}_sum")))
            .copied()
    }

    /// The workgroups of its largest grid.
    pub(crate) fn most_workgroups(&self) -> Option<u64> {
        self.grids.iter().filter_map(|grid| grid.workgroups).max()
    }

    /// Whether it is likely built on matrix instructions, and so meant to have few, large waves.
    pub(crate) fn is_matrix_kernel(&self) -> bool {
        match self.limits.percent.mfma {
            Some(busy) => busy > 0.0,
            None => {
                self.agprs > Some(0) && self.family != Family::Other
                    || matches!(
                        self.family,
                        Family::Gemm | Family::Attention | Family::Convolution
                    )
            }
        }
    }
}
