//! How each library names its kernels.

mod any;
mod choice;
mod composable_kernel;
mod generated;
mod loops;
mod nvidia;
mod primitives;
mod pytorch;
mod tensile;

pub use choice::outline;
