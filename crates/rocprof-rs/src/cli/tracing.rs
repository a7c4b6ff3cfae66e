//! The flags that choose what to trace, and when.

use std::collections::BTreeSet;

use clap::Args;
use launch::{Period, Window};
use shard::Domain;

use super::values::{TimeUnit, UnitlessPeriod, period, power_interval};
use crate::options::run::TracingOptions;

#[derive(Args, Clone)]
#[command(next_help_heading = "Tracing")]
pub struct TracingFlags {
    /// Kernel dispatches (the default if nothing is asked for)
    #[arg(long)]
    kernel_trace: bool,
    /// As --sys-trace, without HSA calls and the compiler's HIP calls
    #[arg(short = 'r', long)]
    runtime_trace: bool,
    /// Kernels, every API's calls, markers, copies, allocations and scratch memory
    #[arg(short = 's', long)]
    sys_trace: bool,
    /// HIP calls: both of the next two
    #[arg(long)]
    hip_trace: bool,
    /// The calls of HIP's runtime API
    #[arg(long)]
    hip_runtime_trace: bool,
    /// The HIP calls that the compiler generates
    #[arg(long)]
    hip_compiler_trace: bool,
    /// HSA calls: all of the next four
    #[arg(long)]
    hsa_trace: bool,
    /// The calls of HSA's core API
    #[arg(long)]
    hsa_core_trace: bool,
    /// The calls of AMD's HSA extensions
    #[arg(long)]
    hsa_amd_trace: bool,
    /// The calls of HSA's image extension
    #[arg(long)]
    hsa_image_trace: bool,
    /// The calls of HSA's finalizer extension
    #[arg(long)]
    hsa_finalizer_trace: bool,
    /// ROCTx marks and ranges
    #[arg(long)]
    marker_trace: bool,
    /// Kokkos's kernels and regions, as ROCTx ranges that rename kernels
    #[arg(long)]
    kokkos_trace: bool,
    /// Copies by the DMA engines
    #[arg(long)]
    memory_copy_trace: bool,
    /// Allocations and frees
    #[arg(long)]
    memory_allocation_trace: bool,
    /// The scratch memory of queues
    #[arg(long)]
    scratch_memory_trace: bool,
    /// RCCL calls (sdk backend)
    #[arg(long)]
    rccl_trace: bool,
    /// rocDecode calls (sdk backend)
    #[arg(long)]
    rocdecode_trace: bool,
    /// rocJPEG calls (sdk backend)
    #[arg(long)]
    rocjpeg_trace: bool,
    /// The native and Python stack that launches each kernel and copy; traces both
    #[arg(long)]
    launch_stacks: bool,
    /// Each GPU's power, energy, clocks, temperatures and throttling, every MS milliseconds
    /// [default: 20]
    #[arg(long, value_name = "MS", num_args = 0..=1, default_missing_value = "20")]
    #[arg(value_parser = power_interval)]
    power: Option<u64>,
    /// Name each kernel for the ROCTx range that it is launched in
    #[arg(long)]
    kernel_rename: bool,
    /// Record only from roctxProfilerResume to roctxProfilerPause
    #[arg(long)]
    selected_regions: bool,
    /// Let those calls nest
    #[arg(long)]
    selected_regions_ref_count: bool,
    /// Record only in these periods, one after another; 0 repeats is without end
    #[arg(short = 'P', long, value_name = "DELAY:TIME:REPEATS", num_args = 1..)]
    #[arg(value_parser = period)]
    collection_period: Vec<UnitlessPeriod>,
    /// The unit of those periods
    #[arg(long, value_name = "UNIT", default_value = "sec")]
    collection_period_unit: TimeUnit,
    /// Record nothing until `rocprof-rs control start`
    #[arg(long)]
    start_paused: bool,
    /// The ids of the switches that were given `no`. A wider switch does not turn them on.
    #[arg(skip)]
    pub switched_off: Vec<String>,
    /// Turns on the traces that a report reads. `--runtime-trace` has more, and some of those would
    /// bring in the SDK, whose cost for each launch would pass for the application's.
    #[arg(skip)]
    pub is_for_explain: bool,
}

/// Whether a switch is on: by itself, or because a wider switch is on and this one was not given
/// `no`.
macro_rules! is_on {
    ($flags:ident . $switch:ident, $wider:expr) => {
        $flags.$switch
            || $wider
                && !$flags
                    .switched_off
                    .iter()
                    .any(|id| id == stringify!($switch))
    };
}

impl TracingFlags {
    pub fn into_options(self) -> TracingOptions {
        TracingOptions {
            kernels: is_on!(
                self.kernel_trace,
                self.sys_trace || self.runtime_trace || self.is_for_explain || self.launch_stacks
            ),
            domains: self.domains(),
            kokkos: self.kokkos_trace,
            renames_kernels: is_on!(self.kernel_rename, self.kokkos_trace),
            window: self.window(),
            launch_stacks: is_on!(self.launch_stacks, self.is_for_explain),
            power_interval: self.power,
        }
    }

    fn domains(&self) -> BTreeSet<Domain> {
        let hip = is_on!(self.hip_trace, self.sys_trace);
        let hsa = is_on!(self.hsa_trace, self.sys_trace);
        let runtime = self.sys_trace || self.runtime_trace;
        let all = [
            (
                Domain::HipRuntime,
                is_on!(
                    self.hip_runtime_trace,
                    hip || self.runtime_trace || self.is_for_explain
                ),
            ),
            (Domain::HipCompiler, is_on!(self.hip_compiler_trace, hip)),
            (Domain::HsaCore, is_on!(self.hsa_core_trace, hsa)),
            (Domain::HsaAmd, is_on!(self.hsa_amd_trace, hsa)),
            (Domain::HsaImage, is_on!(self.hsa_image_trace, hsa)),
            (Domain::HsaFinalizer, is_on!(self.hsa_finalizer_trace, hsa)),
            (
                Domain::Marker,
                is_on!(
                    self.marker_trace,
                    runtime || self.kokkos_trace || self.is_for_explain
                ),
            ),
            (
                Domain::Copy,
                is_on!(
                    self.memory_copy_trace,
                    runtime || self.is_for_explain || self.launch_stacks
                ),
            ),
            (
                Domain::Allocation,
                is_on!(self.memory_allocation_trace, runtime),
            ),
            (Domain::Scratch, is_on!(self.scratch_memory_trace, runtime)),
            (Domain::Rccl, is_on!(self.rccl_trace, runtime)),
            (Domain::RocDecode, is_on!(self.rocdecode_trace, runtime)),
            (Domain::RocJpeg, is_on!(self.rocjpeg_trace, runtime)),
        ];
        all.into_iter()
            .filter_map(|(domain, is_on)| is_on.then_some(domain))
            .collect()
    }

    fn window(&self) -> Window {
        let unit = self.collection_period_unit.nanoseconds() as f64;
        let in_nanoseconds = |period: &UnitlessPeriod| Period {
            delay: (period.delay * unit) as u64,
            duration: (period.duration * unit) as u64,
            repeats: period.repeats,
        };
        Window {
            selected_regions: self.selected_regions,
            counts_regions: self.selected_regions_ref_count,
            periods: self.collection_period.iter().map(in_nanoseconds).collect(),
            starts_paused: self.start_paused,
        }
    }
}
