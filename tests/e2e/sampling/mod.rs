//! `--cpu-sample`. The truth is what the programs time themselves, and what Linux's perf finds.

mod idle_gpu;
mod obstacles;
mod sampler;
mod stacks;
mod times;
