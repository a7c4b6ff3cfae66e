//! A virtual AMD GPU: one `LD_PRELOAD` library in place of the kernel driver and the silicon.
//!
//! HIP, ROCr and aqlprofile run on it unchanged. GPU addresses are process addresses and no shader
//! code runs; docs/virtual-gpu.md describes the model.

mod clock;
mod config;
mod driver;
mod interpose;
mod log;
mod model;
mod silicon;
mod sysfs;
// A real GPU does not wait for the dynamic loader either.
#[path = "../../backends/src/thread_exit.rs"]
mod thread_exit;
