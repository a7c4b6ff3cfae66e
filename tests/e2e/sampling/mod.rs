//! `--cpu-sample`. The truth is what the programs time themselves, and what Linux's perf finds.

mod idle_gpu;
mod obstacles;
mod python_and_regions;
mod sampler;
mod stacks;
mod times;
