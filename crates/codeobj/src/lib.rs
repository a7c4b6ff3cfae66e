//! AMD GPU code objects: which kernels they hold, and what each takes of a compute unit.
#![forbid(unsafe_code)]

mod bundle;
mod descriptor;
mod file;
mod image;
mod metadata;
mod names;
mod next_step;
mod occupancy;
mod offloading;

pub use descriptor::{Descriptor, Registers};
pub use file::{FileKernel, LARGEST_FILE, kernels_in};
pub use gpus::Arch; // SHIM
pub use image::LoadedImage;
pub use metadata::Metadata;
pub use names::{NameStyle, abbreviate};
pub use occupancy::{Limiter, Needs, Occupancy};
