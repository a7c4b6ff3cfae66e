//! `rocprof-rs report`.

mod counted;
mod other_tools;
mod page;
mod sources;
mod timelines;
