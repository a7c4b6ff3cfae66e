//! `--power`: the launcher reads each GPU's sensors through sysfs, into a shard of its own.
#![forbid(unsafe_code)]

mod hwmon;
mod notices;
mod sampler;
mod socket;
mod table;

pub use notices::NoticeCode;
pub use sampler::Sampler;
