//! `--pc-sample`, and what reads its samples.

mod llvm;
mod reports;
mod runs;
mod sampled;
