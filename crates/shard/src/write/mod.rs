//! Writing a shard, inside the process that it is of.

pub mod chunk;
pub mod copier;
pub mod copy_thread;
pub mod creation;
pub mod file;
pub mod header;
pub mod lane;
pub mod settling;
pub mod spool;
pub mod writer;
