//! The figures of a profile. Their fields are keys of `report --format json`, and times are in
//! nanoseconds.

mod all;
mod calls;
mod counters;
mod cpu;
mod energy;
mod gaps;
mod gpus;
mod grids;
mod kernels;
mod loops;
mod marked_steps;
mod median;
mod pc_samples;
mod ranks;
mod repeats;
mod sources;
mod stalls;
mod tiny_runs;

pub use all::Metrics;
pub use cpu::CpuMetrics;
pub use energy::{EnergyMetrics, GpuEnergy};
pub use gaps::{GAP_CLASSES, Gap};
pub(crate) use gaps::{GapCause, GapMetrics, GapTotal, SHORT_GAP};
pub use gpus::GpuMetrics;
pub use grids::GridMetrics;
pub use kernels::KernelMetrics;
pub use loops::LoopMetrics;
pub use pc_samples::{PcMetrics, SampledKernel, Waves};
pub(crate) use sources::longest;
pub use sources::{SiteMetrics, SourceMetrics};
pub(crate) use tiny_runs::TINY_KERNEL;
