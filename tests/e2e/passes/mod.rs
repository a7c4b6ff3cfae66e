//! Many counters: planned passes and spelt-out ones.

mod planned;
pub mod spelt_out;
