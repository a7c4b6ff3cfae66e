//! `-f json`: rocprofv3's layout, with an element for each process.

mod cpu;
mod exporter;
mod pc_samples;
mod records;
mod tables;
mod waiting_lists;

pub use exporter::Json;
