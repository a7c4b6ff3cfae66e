//! From addresses to functions, files and lines.

pub mod file;
pub mod frame;
pub mod perf_map;
