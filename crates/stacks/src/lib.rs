//! Unwinding the stacks of any x86-64 Linux process, and naming their frames.
//!
//! The two halves are independent, so frames can be named on another thread, or in another process
//! after the run:
//!
//! - [`Unwinder`] turns registers and [`Memory`] into [`CodeLocation`]s. A location in a file has
//!   the file's own address, which is the same in every process.
//! - [`FileSymbols`] names such an address from the file alone, and [`PerfMap`] names JIT code.
//!
//! Files are read and never mapped: a process that maps a file dies if the file is overwritten.

mod elf;
mod identity;
mod symbols;
mod unwind;

pub use identity::{build_id, exported};
pub use symbols::file::{DebugInfoBudget, FileSymbols};
pub use symbols::frame::{Frame, SourceLine};
pub use symbols::perf_map::PerfMap;
pub use unwind::address_space::{AddressSpace, Mapping};
pub use unwind::memory::{Memory, Registers, StackCopy};
pub use unwind::modules::{Module, ModuleId};
pub use unwind::walk::{CodeLocation, Stack, Unwinder};
