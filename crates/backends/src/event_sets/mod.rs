//! What the library of event sets needs of a GPU's counters.

mod error;
mod gpu_counters;

pub use error::{Error, User};
pub use gpu_counters::{GpuCounters, Mode, devices};
