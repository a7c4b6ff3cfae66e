//! AMD GPU code objects: which kernels they hold, and what each kernel takes of a compute unit.
#![forbid(unsafe_code)]

mod bundle;
mod bytes;
mod descriptor;
mod error;
mod file;
mod functions;
mod image;
mod metadata;
mod names;
mod needs;
mod next_step;
mod note;
mod occupancy;
mod offloading;
mod vgpr_file;

pub use descriptor::{Descriptor, Registers};
pub use error::FileError;
pub use file::{FileKernel, LARGEST_FILE, kernels_in, visit_code_objects};
pub use functions::{Function, functions_in};
pub use image::LoadedImage;
pub use metadata::Metadata;
pub use names::{NameStyle, abbreviate};
pub use needs::Needs;
pub use occupancy::{Limiter, Occupancy};
