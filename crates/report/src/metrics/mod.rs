//! The figures of a profile. Their fields are keys of `report --format json`, and times are in
//! nanoseconds.

mod all;
mod cpu;
mod gpus;
mod kernels;

pub use all::Metrics;
pub use cpu::CpuMetrics;
pub(crate) use gpus::SHORT_GAP;
pub use kernels::KernelMetrics;
