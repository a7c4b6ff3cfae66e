//! Using a GPU's counters other than for the launch's dispatches: for the whole GPU, or for event
//! sets.
//!
//! A whole GPU is counted from a queue of our own, while its kernels run as they would.

pub mod active_sets;
pub mod claim;
pub mod error;
pub mod run;
pub mod sampler;
pub mod users;
pub mod whole_gpu;
