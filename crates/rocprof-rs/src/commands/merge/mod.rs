//! `rocprof-rs merge`: files from the shards under some paths. It needs no ROCm and no GPU.

pub mod command;
mod targets;
