//! From registers and memory to the addresses of a stack's frames.

pub mod address_space;
mod calls;
pub mod memory;
pub mod modules;
mod tables;
#[cfg(test)]
mod tests;
pub mod walk;
