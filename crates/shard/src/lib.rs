//! Shards: each one process's append-only record of what it ran on its GPUs.
//!
//! A committed record survives any death of the process. docs/shards.md specifies the format.

mod checksum;
mod chunk;
pub mod clock;
mod copier;
mod dispatches;
mod event;
mod events;
mod file;
mod format;
mod header;
pub mod host;
mod lane;
mod lane_reader;
mod payload;
mod reader;
mod record;
mod records_of_kind;
mod settling;
mod spool;
mod threads;
mod writer;

pub use copier::COPY_INTERVAL;
pub use dispatches::{Dispatch, Dispatches};
pub use event::*;
pub use events::Events;
pub use file::is_local;
pub use format::{EXTENSION, FORMAT_VERSION};
pub use lane::{Lane, LaneSupply};
pub use lane_reader::Unread;
pub use reader::{Definitions, ReadError, ShardReader, Status, Stop};
pub use record::*;
pub use records_of_kind::RecordsOfKind;
pub use settling::settle;
pub use spool::{SPOOL_VARIABLE, Spools};
pub use threads::{BlockedSignals, Uncancellable, has_main_thread_ended};
pub use writer::ShardWriter;
