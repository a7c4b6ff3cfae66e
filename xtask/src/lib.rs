//! What the demo and the end-to-end tests run on: a ROCm, a HIP compiler and the virtual GPU.
#![forbid(unsafe_code)]

mod cache;
pub mod conda;
pub mod debian;
pub mod dist;
pub mod node;
pub mod process;
pub mod python;
pub mod rocm;
pub mod soak;
pub mod workspace;
