//! What a kernel's name says: a short name that people can read, and the family of its work.
//!
//! Names may be demangled by any tool, still mangled, or cut short.
#![forbid(unsafe_code)]

mod distinct;
mod family;
mod kernel;
mod libraries;
mod mangled;
mod outline;
mod pieces;
mod syntax;
mod types;
mod words;

pub use distinct::{LONGEST_SHORT_NAME, short_names};
pub use family::Family;

impl Family {
    /// The family of the kernel with this name. Its parameters play no part.
    pub fn of(full_name: &str) -> Self {
        let text = kernel::readable(full_name);
        let kernel = kernel::Kernel::parse(&text);
        libraries::outline(&kernel)
            .family
            .unwrap_or_else(|| Self::of_function(kernel.own.name, &kernel.namespaces()))
    }
}
