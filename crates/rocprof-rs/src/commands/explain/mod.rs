//! `rocprof-rs explain`: a run that traces, a run that counts, and one report of both.

mod choice;
pub mod command;
mod wording;
