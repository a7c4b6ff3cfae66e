//! JSON files that are too large to hold, and whose parts may be damaged.

mod lenient;
mod walker;

pub use lenient::{Loose, parse_mended};
pub use walker::Walker;
