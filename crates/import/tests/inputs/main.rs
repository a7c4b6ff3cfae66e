//! The items that each kind of file becomes. Every input here was written for its test.

mod chrome_traces;
mod csv_files;
mod json_files;
mod older_tools;
mod reading;
mod runs;
