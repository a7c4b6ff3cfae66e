//! AMD GPU code objects: which kernels they hold, and what each takes of a compute unit.
#![forbid(unsafe_code)]

mod arch;
mod descriptor;
mod image;
mod names;

pub use arch::Arch;
pub use descriptor::{Descriptor, Registers};
pub use image::LoadedImage;
pub use names::{NameStyle, abbreviate};
