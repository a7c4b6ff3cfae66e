//! `rocprof-rs kernels`: the registers, memory and occupancy of the kernels in files. It needs no
//! GPU and no ROCm.

pub mod command;
mod disassembly;
mod files;
mod rows;
mod screen;
