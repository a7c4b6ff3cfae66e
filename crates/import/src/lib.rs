//! Finding what a path holds, and reading it as a stream of [`recording::Item`]s: shards, rocpd
//! files, and the CSV files of rocprof-rs, of rocprofv3 from ROCm 6.2 on, and of the first rocprof.
//!
//! A rocpd file becomes temporary shards, so it can also be merged into any format. A CSV file may
//! lack too much for that, and its rows become items directly.
#![forbid(unsafe_code)]

mod agents;
mod csv;
mod error;
mod find;
mod flaws;
mod input;
mod names;
mod reruns;
mod rocpd;
mod stream;
mod text;

pub use error::{ImportError, RocpdError};
pub use find::find;
pub use input::Input;
pub use rocpd::{NoticeCode, RocpdShards};
