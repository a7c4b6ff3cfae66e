//! ROCTx ranges, from either of AMD's two libraries.
//!
//! A program that links such a library reaches our functions of the same names, which pass each
//! call on. A program that looks a function up in a library is given one of ours that passes calls
//! on to that very function. What reaches the SDK's library in any other way comes through its
//! table.

mod functions;
mod kokkos;
mod message;
mod target;

pub use functions::{hook_tables, in_front_of};
