//! rocprofv3's input files, and how their jobs combine with the command line.

mod entry;
mod error;
mod file;
pub mod jobs;
mod structured;
mod text;
