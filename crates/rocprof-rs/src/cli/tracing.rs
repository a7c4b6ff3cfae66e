//! The flags that choose what to trace, and when.

use std::collections::BTreeSet;

use clap::{Args, ValueEnum};
use launch::{Period, Window};
use shard::Domain;

#[derive(Args)]
#[command(next_help_heading = "Tracing")]
pub struct Tracing {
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
    #[arg(short = 'P', long, value_name = "DELAY:TIME:REPEATS", num_args = 1.., value_parser = period)]
    collection_period: Vec<([f64; 2], u64)>,
    /// The unit of those periods
    #[arg(long, value_name = "UNIT", default_value = "sec")]
    collection_period_unit: Unit,
    /// Record nothing until `rocprof-rs control start`
    #[arg(long)]
    start_paused: bool,
    /// The switches that were given `no`, which keeps a wider one from turning them on.
    #[arg(skip)]
    pub switched_off: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Unit {
    Hour,
    Min,
    Sec,
    Msec,
    Usec,
    Nsec,
}

impl Unit {
    /// Its name, and the nanoseconds in one.
    pub fn about(self) -> (&'static str, u64) {
        match self {
            Self::Hour => ("hour", 3_600_000_000_000),
            Self::Min => ("min", 60_000_000_000),
            Self::Sec => ("sec", 1_000_000_000),
            Self::Msec => ("msec", 1_000_000),
            Self::Usec => ("usec", 1_000),
            Self::Nsec => ("nsec", 1),
        }
    }
}

fn period(text: &str) -> Result<([f64; 2], u64), &'static str> {
    let time = |text: &str| {
        text.trim()
            .parse::<f64>()
            .ok()
            .filter(|time| time.is_finite() && *time >= 0.0)
    };
    let parsed = match text.split(':').collect::<Vec<_>>()[..] {
        [delay, duration, repeats] => time(delay)
            .zip(time(duration).filter(|time| *time > 0.0))
            .map(<[f64; 2]>::from)
            .zip(repeats.trim().parse().ok()),
        _ => None,
    };
    parsed.ok_or("a period is a delay, a time above 0 and a number of repeats, as in 10:0.5:3")
}

impl Tracing {
    fn is_on(&self, id: &str, own: bool, wider: bool) -> bool {
        own || wider && !self.switched_off.iter().any(|off| off == id)
    }

    pub fn kernels(&self) -> bool {
        self.is_on(
            "kernel_trace",
            self.kernel_trace,
            self.sys_trace || self.runtime_trace,
        )
    }

    pub fn kokkos(&self) -> bool {
        self.kokkos_trace
    }

    pub fn renames_kernels(&self) -> bool {
        self.is_on("kernel_rename", self.kernel_rename, self.kokkos_trace)
    }

    pub fn domains(&self) -> BTreeSet<Domain> {
        macro_rules! on {
            ($flag:ident, $wider:expr) => {
                self.is_on(stringify!($flag), self.$flag, $wider)
            };
        }
        let (hip, hsa, either) = (
            on!(hip_trace, self.sys_trace),
            on!(hsa_trace, self.sys_trace),
            self.sys_trace || self.runtime_trace,
        );
        let all = [
            (
                Domain::HipRuntime,
                on!(hip_runtime_trace, hip || self.runtime_trace),
            ),
            (Domain::HipCompiler, on!(hip_compiler_trace, hip)),
            (Domain::HsaCore, on!(hsa_core_trace, hsa)),
            (Domain::HsaAmd, on!(hsa_amd_trace, hsa)),
            (Domain::HsaImage, on!(hsa_image_trace, hsa)),
            (Domain::HsaFinalizer, on!(hsa_finalizer_trace, hsa)),
            (
                Domain::Marker,
                on!(marker_trace, either || self.kokkos_trace),
            ),
            (Domain::Copy, on!(memory_copy_trace, either)),
            (Domain::Allocation, on!(memory_allocation_trace, either)),
            (Domain::Scratch, on!(scratch_memory_trace, either)),
            (Domain::Rccl, on!(rccl_trace, either)),
            (Domain::RocDecode, on!(rocdecode_trace, either)),
            (Domain::RocJpeg, on!(rocjpeg_trace, either)),
        ];
        all.into_iter()
            .filter(|(_, is_on)| *is_on)
            .map(|(domain, _)| domain)
            .collect()
    }

    pub fn window(&self) -> Window {
        let nanoseconds = |time: f64| (time * self.collection_period_unit.about().1 as f64) as u64;
        let period = |([delay, duration], repeats): &([f64; 2], u64)| Period {
            delay: nanoseconds(*delay),
            duration: nanoseconds(*duration),
            repeats: *repeats,
        };
        Window {
            selected_regions: self.selected_regions,
            counts_regions: self.selected_regions_ref_count,
            periods: self.collection_period.iter().map(period).collect(),
            starts_paused: self.start_paused,
        }
    }
}
