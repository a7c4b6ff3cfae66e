//! `rocprof-rs report`.

mod other_tools;
mod page;
mod sources;
