//! The items that each kind of file becomes. Every input here was written for its test.

mod csv_files;
mod older_tools;
mod reading;
