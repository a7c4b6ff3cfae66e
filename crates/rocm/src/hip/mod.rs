//! HIP: following its calls, and running a kernel without a compiler.

mod fill;
mod tracer;

pub use fill::fill_on_each_gpu;
pub use tracer::*;

pub const LIBRARY: &str = "libamdhip64";
pub const FILE_NAMES: [&str; 3] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"];
