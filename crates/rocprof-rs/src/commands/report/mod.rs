//! `rocprof-rs report`: where a run's time went, and what to try.

pub mod command;
mod csv_table;
mod screen;
