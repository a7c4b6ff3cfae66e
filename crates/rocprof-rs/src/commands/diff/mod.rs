//! `rocprof-rs diff`: two runs side by side, kernel by kernel.

pub mod command;
mod csv_table;
mod properties;
mod screen;
