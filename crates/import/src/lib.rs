//! Finding what a path holds, and reading it as a stream of [`recording::Item`]s: shards; the
//! rocpd, CSV and JSON files of rocprof-rs and rocprofv3; the results of rocprof, rocprofv2 and
//! rocprof-compute; and the traces of PyTorch's profiler.
//!
//! A rocpd file becomes temporary shards, so it can also be merged into any format. The others may
//! lack too much for that, and become items directly.
#![forbid(unsafe_code)]

mod agents;
mod chrome_trace;
mod csv;
mod error;
mod find;
mod flaws;
mod input;
mod json;
mod lifetime;
mod names;
mod reruns;
mod rocpd;
mod rocprofv3_json;
mod runs;
mod stream;
mod text;

pub use error::{ImportError, RocpdError, for_shell};
pub use find::find;
pub use input::Input;
pub use rocpd::{NoticeCode, RocpdShards};
