//! Programs and libraries that others wrote. None of their control flow depends on what a kernel
//! computes.

mod amd_smi;
mod program;
mod runs;
