//! `rocprof-rs report`.

mod page;
mod sources;
