//! `--cpu-sample`: the launcher samples the application's threads from outside, into a shard of its
//! own.
//!
//! Three threads form a pipeline, so that nothing slow keeps the kernel's buffers from being
//! emptied: `reader` puts events in order, `tracker` follows the application's threads and unwinds
//! their stacks, and `naming` names addresses.

mod blocked;
mod decode;
mod error;
mod event;
mod naming;
mod notices;
mod perf;
mod perf_events;
mod profile_writer;
mod python;
mod reader;
mod regions;
mod ring;
mod sampler;
mod sink;
mod thread_time;
mod tool_socket;
mod tracker;

pub use error::{Refusal, SamplerError};
pub use notices::NoticeCode;
pub use perf::paranoid_level;
pub use perf_events::{EventError, parse_event};
pub use sampler::Sampler;
