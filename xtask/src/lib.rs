//! What the demo, the checks and the end-to-end tests run on: a ROCm, a HIP compiler, the virtual
//! GPU and other people's tools.
#![forbid(unsafe_code)]

mod cache;
pub mod conda;
pub mod debian;
pub mod dist;
pub mod large_run;
pub mod node;
pub mod process;
pub mod python;
pub mod rocm;
pub mod soak;
mod toolchain;
pub mod workspace;
