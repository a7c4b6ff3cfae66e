//! The figures of each kernel.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use codeobj::Needs;
use recording::{BUCKETS_PER_DOUBLING, Durations, KernelTotal};
use serde::Serialize;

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
    #[serde(skip)]
    pub(crate) most_workgroups: u64,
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
    #[serde(skip)]
    pub durations: Durations,
    #[serde(skip)]
    pub(crate) needs: Option<Needs>,
    /// The kernel's place in the profile.
    #[serde(skip)]
    pub(crate) index: usize,
}

impl KernelMetrics {
    /// From the longest total down. `counters` has the counters' names by column.
    pub(super) fn of_all(totals: &[KernelTotal], counters: &[String]) -> Vec<Self> {
        let all = Durations::of_all(totals.iter().map(|total| &total.durations));
        let each = totals
            .iter()
            .enumerate()
            .map(|(index, total)| Self::new(index, total, &all, counters));
        let mut kernels: Vec<Self> = each.collect();
        kernels.sort_by_key(|kernel| Reverse(kernel.total_ns));

        let mut places_by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        for (place, kernel) in kernels.iter().enumerate() {
            places_by_name
                .entry(&totals[kernel.index].kernel.name)
                .or_default()
                .push(place);
        }
        for places in places_by_name.values().filter(|places| places.len() > 1) {
            for (variant, place) in (1..).zip(places) {
                kernels[*place].variant = Some(variant);
            }
        }
        kernels
    }

    fn new(index: usize, total: &KernelTotal, all: &Durations, counters: &[String]) -> Self {
        let kernel = &total.kernel;
        let durations = total.durations;
        let shape = total.main_shape();
        let (workgroup_size, lds_bytes) = shape.unzip();
        let registers = kernel.exact_registers();
        let needs = shape.and_then(|(workgroup, lds_bytes)| kernel.needs(workgroup, lds_bytes));
        let occupancy = needs.and_then(|needs| needs.occupancy());
        let means = total.counters.all().into_iter();
        let least_time = |bucket: u32| (f64::from(bucket) / BUCKETS_PER_DOUBLING).exp2() as u64;
        let buckets = total.histogram.iter();
        Self {
            name: kernel.name.clone(),
            variant: None,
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
            most_workgroups: total.most_workgroups,
            workgroup_size,
            lds_bytes,
            scratch_bytes: total.scratch_bytes(),
            occupancy: occupancy.as_ref().map(|occupancy| occupancy.waves),
            max_occupancy: occupancy.as_ref().map(|occupancy| occupancy.most),
            limiter: occupancy.as_ref().map(|occupancy| occupancy.limiter()),
            next_step: occupancy.and_then(|occupancy| occupancy.next_step),
            counters: means
                .map(|(column, mean)| (counters[column].clone(), mean))
                .collect(),
            histogram: buckets
                .map(|(bucket, calls)| (least_time(*bucket), *calls))
                .collect(),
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

    /// The kernel's name in at most about this many characters, with its variant.
    pub fn short_name(&self, width: usize) -> String {
        let variant = self
            .variant
            .map(|variant| format!(" #{variant}"))
            .unwrap_or_default();
        codeobj::abbreviate(&self.name, width.saturating_sub(variant.len()).max(8))
            .replace(char::is_control, " ")
            + &variant
    }
}
