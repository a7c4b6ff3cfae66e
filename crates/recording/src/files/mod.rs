//! What both the writers and the readers of a recording's output files must know of them.

pub mod formulas;
mod kinds;
mod published;

pub use kinds::FileKind;
pub use published::Published;
