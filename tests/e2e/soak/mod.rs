//! The soak: generated programs, run plain and profiled with random flags.

pub mod command;
mod counters;
mod flags;
mod generator;
mod history;
mod kit;
mod program;
mod rows;
mod seeds;
mod steps;
mod traces;
mod trial;
mod writer;
