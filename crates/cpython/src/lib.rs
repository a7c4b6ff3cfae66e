//! Reading the frames of a CPython thread from memory, in this process or in another.
//!
//! Nothing here calls Python or takes its lock. The offsets are those of CPython's headers for
//! x86-64, from 3.9 to 3.14.
#![forbid(unsafe_code)]

mod code;
mod frames;
mod interleaving;
mod layout;
mod lines;
mod memory;

pub use code::Source;
pub use frames::Frame;
pub use interleaving::{NativeFrame, Place, interleave};
pub use layout::{Interpreter, VERSIONS};
pub use memory::Memory;
