//! The wrappers in HIP's and HSA's function tables. They trace calls, and HIP's also give each
//! dispatch its stream.
//!
//! AMD's builds of HIP offer their tables before the first call. In other builds the tables are
//! searched for when ROCr starts.

mod hip_call;
mod hip_callback;
pub mod hip_discovery;
mod hip_first_calls;
pub mod hip_tables;
mod stack;
pub mod wrappers;
