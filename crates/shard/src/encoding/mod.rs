//! Records as bytes.

pub mod checksum;
pub mod format;
pub mod payload;
